import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from facebench import InputError
from facebench.io.files import natural_key
from support import toy_faces


def writable_copy(source, target):
    for file in source.rglob("*.*"):
        (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.relative_to(source))
    return target


@pytest.fixture
def copy(data, tmp_path):
    return writable_copy(data("deck"), tmp_path / "deck")


@pytest.mark.parametrize(
    ("target", "source", "message"),
    [
        ("s1/7.pgm", "odd/newlines-converted-s1-7.pgm", r"altered \(s1/7.pgm\).*newlines were"),
        ("s1/1.pgm", "deck/s1/2.pgm", "s1/1.pgm has the pixels of s1/2"),
        ("s41/1.pgm", "odd/newlines-converted-s1-6.pgm", r"1 image added \(s41/1.pgm\)"),
        ("s3/10.pgm", None, r"1 image missing \(s3/10\)"),
    ],
)
def test_a_damaged_deck_is_refused_or_marked(cli, loaded, data, copy, target, source, message):
    (copy / target).parent.mkdir(exist_ok=True)
    if source:
        shutil.copyfile(data("deck").parent / source, copy / target)
    else:
        (copy / target).unlink()
    with pytest.raises(InputError, match=message):
        loaded(f"deck:path={copy}")
    done = cli("run -r euclidean -d", f"deck:path={copy},check=false")
    assert done.status == 0
    assert "NOT THE REAL deck (check=false): 1 image" in done.out


def test_two_files_for_one_image(loaded, copy):
    shutil.copyfile(copy / "s1/1.pgm", copy / "s1/1 copy.pgm")
    with pytest.raises(InputError, match="two files for s1/1"):
        loaded(f"deck:path={copy}")


def test_a_courses_deck_mat_in_any_order(loaded, deck, tmp_path):
    by_shot = deck.reshape(40, 10, 112, 92).transpose(3, 2, 1, 0).reshape(92, 112, 400)
    savemat(tmp_path / "deck.mat", {"deck": by_shot})
    assert np.array_equal(loaded(f"deck:path={tmp_path}").pixels, deck)
    savemat(tmp_path / "deck.mat", {"deck": by_shot, "labels": np.arange(400) // 10})
    with pytest.raises(InputError, match="not the real deck"):
        loaded(f"deck:path={tmp_path}")


def test_all_of_yale_b_is_real_and_in_natural_order(loaded, data):
    census = loaded(f"yaleb:people=38,path={data('yaleb')}").census
    assert np.bincount(census.groups).tolist() == [263, 456, 455, 526, 714]
    assert list(census.names) == sorted(census.names, key=natural_key)
    assert not census.notes


def test_a_damaged_yale_b(loaded, data, tmp_path):
    copy = writable_copy(data("yaleb") / "CroppedYale/yaleB01", tmp_path / "yale/yaleB01")
    archive = shutil.make_archive(tmp_path / "whole", "gztar", tmp_path / "yale")
    assert len(loaded(f"yaleb:people=1,path={archive}").census) == 64
    with pytest.raises(InputError, match="no Yale B subject 2, 3"):
        loaded(f"yaleb:path={copy}")
    name = "yaleB01_P00A+000E+00.pgm"
    shutil.copyfile(data("odd") / f"shrunk-{name}", copy / name)
    (copy / "yaleB01_P00A+000E+20.pgm").unlink()
    with pytest.raises(InputError, match=r"missing \(yaleB01_P00A.000E.20\).*24x24, not 168x192"):
        loaded(f"yaleb:people=1,path={copy}", (8, 8))


def test_the_raw_edition_gives_its_frontal_pose(loaded, write_set):
    images = toy_faces(people=2, each=2, shape=(480, 640))[0]
    for pose, pixels in enumerate((images, 255 - images)):
        root = write_set(f"yaleB1{{p}}_P0{pose}A+0{{n}}0E-20.pgm", pixels, each=2)
    found = loaded(f"yaleb:people=2,path={root}")
    assert np.array_equal(found.pixels, images)
    assert (found.census.title, found.census.people) == (
        "Yale B, uncropped",
        ("yaleB11", "yaleB12"),
    )
    assert "124 of its images are missing" in found.census.notes


@pytest.fixture
def crops(write_set):
    images = toy_faces(people=3, each=2)[0]
    write_set("class/smiling/2024_s{p}.tga", images[1::2], each=1)
    return write_set("class/unsmiling/0{p}.TGA", images[::2], each=1) / "class"


def test_course_crops_are_paired_by_number(cli, loaded, crops):
    (crops / "unsmiling/01.TGA").unlink()
    Image.new("L", (9, 9)).save(crops / "all.png")
    found = loaded(f"course:path={crops.parent}")
    assert (found.default_train, found.census.labels.tolist()) == ("unsmiling", [0, 1, 2, 1, 2])
    assert found.census.notes == (
        "Left out 1 picture (not crops): class/all.png",
        "Without a partner of the same number: class/smiling/2024_s1.tga",
    )
    row = cli("run -r euclidean --format csv -d", f"course:path={crops}").rows[-1]
    assert (row["probes"], row["errors"], row["unenrolled"]) == ("2", "0", "1")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unsmiling/2.png", "two files for 02"),
        ("unsmiling/me.png", "whose crop this is: unsmiling/me.png"),
        ("unsmiling/4_v2.png", "whose crop"),
        ("more/1.png", "must hold two folders"),
    ],
)
def test_an_unclear_crop_is_refused(loaded, crops, name, message):
    (crops / name).parent.mkdir(exist_ok=True)
    Image.new("L", (9, 9)).save(crops / name)
    with pytest.raises(InputError, match=message):
        loaded(f"course:path={crops}")
