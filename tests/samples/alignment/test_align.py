import csv
import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import transform

import facebench
from facebench.images import read_image
from facebench.samples.alignment.warp import Eyes, Warp, standard_frame
from facebench.workflows.align import align
from facebench_datasets.dome import Dome

STANDARD = standard_frame(facebench.Size(40, 50))
TARGETS = np.array([[9.5, 17], [29.5, 17]])
YALE = "folder:path={},pattern={{subject}}.{{group}}"


def spots(eyes, shape=(243, 320)):
    """A black picture with a soft spot on each eye."""
    y, x = np.indices(shape)
    spread = np.hypot(*np.subtract(*eyes)) / 15
    light = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / (2 * spread**2)) for a, b in eyes)
    return np.rint(250 * light).astype(np.uint8)


def spots_in(crop):
    left, right = (ndimage.center_of_mass(half)[::-1] for half in np.hsplit(crop.astype(float), 2))
    return np.array([left, np.add(right, (crop.shape[1] / 2, 0))])


def manifest(folder):
    with (folder / "manifest.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Two pictures each of two people, and `eyes.csv` for them."""
    monkeypatch.chdir(tmp_path)
    lines = []
    for at, name in enumerate(["a/1.png", "a/2.png", "b/1.png", "b/2.png"]):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(spots([(120, 90 + at), (180, 100)])).save(tmp_path / "photos" / name)
        lines.append(f"photos/{name},120,{90 + at},180,100\n")
    (tmp_path / "eyes.csv").write_text("".join(lines))
    return tmp_path


@given(st.floats(15, 120), st.floats(-0.7, 0.7), st.floats(-20, 20), st.floats(-20, 20))
def test_eyes_land_on_their_targets(apart, tilt, right, down):
    middle, half = complex(160 + right, 110 + down), apart / 2 * np.exp(1j * tilt)
    eyes = Eyes(middle - half, middle + half)
    crop = Warp.fitted(STANDARD, eyes.landmarks).crop(spots([(z.real, z.imag) for z in eyes]))
    assert np.abs(spots_in(crop) - TARGETS).max() < 0.05


def test_fine_stripes_turn_grey_rather_than_into_moire():
    stripes = np.tile(np.array([0, 255], np.uint8), (700, 350))
    crop = Warp.fitted(STANDARD, Eyes(250 + 250j, 433 + 260j).landmarks).crop(stripes)
    assert np.abs(crop - 0.5).max() < 0.02


def test_an_aligned_colour_face_is_left_as_it_is():
    face = np.random.default_rng(0).integers(0, 256, (50, 40, 3), np.uint8)
    assert np.array_equal(np.rint(255 * Warp.fitted(STANDARD, STANDARD.landmarks).crop(face)), face)


def test_yale_eyes_land_within_half_a_pixel(data, tmp_path):
    """Spots that are drawn at the CSV's positions go through the whole command."""
    text = (data("yale") / "eyes.txt").read_text()
    (tmp_path / "yalefaces").mkdir()
    for name, *numbers in csv.reader(text.split()):
        Image.fromarray(spots(np.array(numbers, float).reshape(2, 2))).save(tmp_path / name, "PNG")
    (tmp_path / "eyes.txt").write_text(text)
    align(eyes=tmp_path / "eyes.txt", output=tmp_path / "out")
    rows = manifest(tmp_path / "out")
    found = np.array([spots_in(read_image(tmp_path / "out" / row["path"])) for row in rows])
    assert len(found) == 164
    assert np.linalg.norm(found - TARGETS, axis=2).max() < 0.05


def test_yale_crops_agree_with_scikit_image(data, tmp_path):
    """And worse with its crops of half a pixel to any side."""
    align(eyes=data("yale") / "eyes.txt", output=tmp_path)
    rows = {name: row for name, *row in csv.reader((data("yale") / "eyes.txt").read_text().split())}
    for row in manifest(tmp_path)[::11]:
        eyes = np.array(rows[row["original"]], float).reshape(2, 2)
        blur = np.hypot(*(eyes[1] - eyes[0])) / 20 / np.sqrt(6)  # a triangle's, one pixel each way
        smooth = ndimage.gaussian_filter(read_image(data("yale") / row["original"]) / 1.0, blur)
        errors = []
        for shift in (0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5):
            to_picture = transform.estimate_transform("similarity", TARGETS + shift, eyes)
            theirs = transform.warp(smooth, to_picture, output_shape=(50, 40))
            errors.append(np.abs(read_image(tmp_path / row["path"]) - theirs).mean())
        assert errors[0] < 1
        assert 3 * errors[0] < min(errors[1:])


def test_yale_is_aligned_but_for_its_wrong_row(data, tmp_path, cli):
    yale = data("yale")
    raw = YALE.format(yale / "yalefaces")
    done = cli("align -d", raw, "--eyes", yale / "eyes.txt", "-o", tmp_path)
    assert "Aligned 164 pictures of 15 people" in done.out
    assert "subject13.glasses (eyes.txt, line 134" in done.err
    assert ("subject13", "glasses") not in {(x["subject"], x["group"]) for x in manifest(tmp_path)}


@pytest.mark.parametrize(
    ("eyes", "cause"),
    [
        ("180,100,120,90", "upside down"),
        ("120,90,130,150", "tilted by 81 degrees"),
        ("120,90,1800,100", "(1800, 100) is outside the 320x243 picture"),
        ("0.37,0.4,0.56,0.41", "only 0.19 pixels apart"),
        ("1,240,318,240", "most of the crop"),
    ],
)
def test_an_implausible_row_is_reported_and_not_cropped(photos, cli, eyes, cause):
    table = photos / "eyes.csv"
    table.write_text(table.read_text().replace("120,90,180,100", eyes))
    done = cli("align photos --eyes eyes.csv -o out")
    assert "photos/a/1.png (eyes.csv, line 1" in done.err
    assert cause in done.err
    assert [row["path"] for row in manifest(photos / "out")] == ["a/2.png", "b/1.png", "b/2.png"]
    assert not (photos / "out/a/1.png").exists()


@pytest.mark.parametrize(("distances", "refused"), [([60] * 5, 1), ([20, 45, 60, 30, 80], 0)])
def test_an_odd_distance_is_doubted_only_among_steady_ones(tmp_path, distances, refused):
    table = tmp_path / "eyes.csv"
    table.write_text("".join(f"{n},100,90,{100 + x},90\n" for n, x in enumerate([*distances, 96])))
    faces = facebench.Faces(np.zeros((6, 243, 320), np.uint8), ["a"] * 6, names=list("012345"))
    assert len(align(dataset=faces, eyes=table, output=tmp_path / "out").refused) == refused
    assert not align(dataset=faces, eyes=table, output=tmp_path / "out", trust_eyes=True).refused


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "Eyes\n\nImage;Left X;Left Y;Right X;Right Y\n" + text.replace(",", ";"),
        lambda text: text.replace("/", "\\").replace("photos", "C:\\work\\photos"),
        lambda text: text.replace("photos/", "").upper(),
        lambda text: "".join(
            f"{name},{c},{d},{a},{b}\n" for name, a, b, c, d in csv.reader(text.split())
        ),
    ],
)
def test_the_csv_may_be_written_in_other_ways(photos, change):
    (photos / "other.csv").write_text(change((photos / "eyes.csv").read_text()))
    align("photos", eyes="eyes.csv", output="one")
    assert len(align("photos", eyes="other.csv", output="two").aligned) == 4
    for row in manifest(photos / "one"):
        assert len({(photos / x / row["path"]).read_bytes() for x in ("one", "two")}) == 1


def test_a_persons_row_serves_pictures_without_their_own(photos):
    (photos / "eyes.csv").write_text("a,120,90,180,100\na/2.png,120,91,180,100\nc,1,2,30,4\n")
    done = align("photos", eyes="eyes.csv", output="out")
    for name in "a/1.png", "a/2.png":
        assert np.abs(spots_in(read_image(photos / "out" / name)) - TARGETS).max() < 0.05
    assert [each.name for each in done.without_eyes] == ["photos/b/1.png", "photos/b/2.png"]
    assert "not used (1): c" in done.notes[0]


def test_a_copy_stays_a_copy_though_its_clicks_differ(photos):
    """Or `run` could no longer tell that the one is a leak of the other."""
    (photos / "photos/a/2.png").write_bytes((photos / "photos/a/1.png").read_bytes())
    assert "photos/a/2.png" in align("photos", eyes="eyes.csv", output="out").notes[0]
    assert (photos / "out/a/1.png").read_bytes() == (photos / "out/a/2.png").read_bytes()


def test_raw_yale_b_goes_through_to_run_with_a_row_a_person(tmp_path, cli):
    dome = Dome(people=2).load()
    places = {"yaleB01": (200, 100), "yaleB02": (310, 160)}
    for at, (pixels, name) in enumerate(zip(dome.images, dome.names, strict=True)):
        person, picture = list(places)[at // 64], Image.new("L", (640, 480), 20)
        picture.paste(Image.fromarray(pixels).resize((224, 256)), places[person])
        (tmp_path / "raw" / person).mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "raw" / person / f"{person}_P00{name[4:]}.pgm")
    rows = [f"{who},{x + 60},{y + 74},{x + 163},{y + 74}\n" for who, (x, y) in places.items()]
    (table := tmp_path / "eyes.csv").write_text("".join(rows))
    done = align(dataset=f"yaleb:people=2,path={tmp_path}/raw", eyes=table, output=tmp_path / "out")
    rows = cli("run -r subspace --train 1 --format csv -d", done.dataset).rows
    assert [(row["group"], row["probes"]) for row in rows][:2] == [("2", "24"), ("3", "24")]
    assert (rows[0]["size"], rows[0]["errors"]) == ("40x50", "0")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("photos -o photos", "would mix crops"),
        ("photos -o photos/aligned", "would mix crops"),
        ("photos -o .", "would mix crops"),
        ("photos/a -o photos/b", "did not write"),
        ("-d folder:path=out -o out", "would mix crops"),
        ("-d folder:path=out/manifest.csv -o out", "would mix crops"),
        ("photos -o eyes.csv", "is a file"),
        ("photos -o new --targets 30,17,10,17", "the left first"),
        ("-d dome:people=2 -o new", "eyes for none of the pictures"),
    ],
)
def test_nothing_is_touched_by_a_bad_command(photos, cli, line, message):
    def contents():
        files = (file for file in photos.rglob("*") if file.is_file())
        return {file: hashlib.sha256(file.read_bytes()).digest() for file in files}

    align("photos", eyes="eyes.csv", output="out")
    before = contents()
    done = cli(f"align --eyes eyes.csv {line}")
    assert (done.status, contents()) == (2, before)
    assert message in done.err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.png,120,90,180,100", "could be any of photos/a/1.png, photos/b/1.png"),
        ("a,120,90,180,100\na,121,90,180,100", "line 1 has other eyes"),
        ("a/1.png,120,90,180,100\nphotos/a/1.png,1,90,180,100", "lines 1 and 2 have different"),
    ],
)
def test_ambiguous_rows_are_refused(photos, rows, message):
    (photos / "eyes.csv").write_text(rows)
    with pytest.raises(facebench.InputError, match=message):
        align("photos", eyes="eyes.csv", output="out")


def test_a_second_run_leaves_no_stale_crop(photos):
    align("photos", eyes="eyes.csv", output="out")
    done = align("photos/a", eyes="eyes.csv", output="out", size="20x20", targets="5,6,14,6")
    crops = sorted((photos / "out").rglob("*.png"))
    assert [file.parent.name for file in crops] == ["a", "a"]
    assert np.abs(spots_in(read_image(crops[0])) - [[5, 6], [14, 6]]).max() < 0.1
    assert "Removed 2 crops" in done.notes[-1]


def test_names_cannot_leave_the_folder_or_collide(tmp_path):
    images = np.arange(3, dtype=np.uint8)[:, None, None] * np.ones((99, 99), np.uint8)
    faces = facebench.Faces(images, ["../x"] * 3, names=["1.jpg", "1.png", "1.PNG"])
    (tmp_path / "eyes.csv").write_text("../x,40,40,60,40")
    align(dataset=faces, eyes=tmp_path / "eyes.csv", output=tmp_path / "out")
    paths = [row["path"] for row in manifest(tmp_path / "out")]
    assert paths == ["_._x/1.png", "_._x/1-2.png", "_._x/1-3.png"]
    assert [read_image(tmp_path / "out" / path)[9, 9] for path in paths] == [0, 1, 2]
