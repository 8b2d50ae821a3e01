import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from facebench import InputError, limits
from facebench_datasets.folder.naming import Pattern
from support import toy_faces

TOYS = toy_faces(people=3, each=3)[0]


def text_pgm(image, path):
    path.write_text(f"P2\n92 112\n255\n{' '.join(map(str, image.tobytes()))}\n")


RESAVES = {
    "s{p}/{n}.PNG": Image.Image.save,
    "Zoë Ñ {p}/my photo {n}.png": lambda image, path: Image.fromarray(
        np.asarray(image) * np.uint16(257)
    ).save(path),
    "s{p}/{n}.bmp": lambda image, path: image.convert("RGB").save(path),
    "s{p}/{n}.tga": lambda image, path: image.save(path, orientation=-1),
    "s{p}/{n}.TGA": lambda image, path: image.save(path, orientation=1, rle=True),
    "s{p}/{n}": lambda image, path: image.save(path, "GIF"),
    "s{p}/{n}.pgm": text_pgm,
}


@pytest.mark.parametrize("name", RESAVES)
def test_deck_resaved_is_still_deck(loaded, write_set, deck, name):
    root = write_set(name, deck, each=10, save=RESAVES[name])
    for dataset in ("deck",) if name.endswith("pgm") else ("deck", "folder"):
        found = loaded(f"{dataset}:path={root}")
        assert np.array_equal(found.pixels, deck)
        assert found.census.labels.tolist() == [at // 10 for at in range(400)]


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "bztar", "xztar", None])
def test_junk_is_counted_and_archives_are_read_in_place(loaded, write_set, tmp_path, format):
    root = write_set("wrapper/p{p}/{n}.png")
    for junk in ("__MACOSX/p1/._1.png", "wrapper/p1/Thumbs.db", ".DS_Store", "wrapper/README"):
        (root / junk).parent.mkdir(parents=True, exist_ok=True)
        (root / junk).write_bytes(b"\0junk")
    path = shutil.make_archive(tmp_path / "set", format, root) if format else root
    before = set(tmp_path.rglob("*"))
    found = loaded(f"folder:path={path}")
    assert np.array_equal(found.pixels, TOYS)
    assert found.census.people == ("p1", "p2", "p3")
    assert found.census.names[0] == "p1/1.png"
    assert found.census.notes[0].startswith("Left out 4 files")
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("name", ["p{p}/{n}.png", "p{p}/{n}", "p{p}/me.shot{n}"])
def test_a_damaged_picture_is_never_passed_over(loaded, write_set, name):
    root = write_set(name, save=lambda image, path: image.save(path, "PNG"))
    (root / name.format(p=2, n=2)).write_bytes(b"")
    (root / name.format(p=3, n=1)).write_bytes(b"\0" * 50)
    with pytest.raises(InputError, match=r"p2/\S*2\S*: the file is empty.* Nor can p3/"):
        loaded(f"folder:path={root}")


def test_unequal_sizes_are_given(loaded, write_set):
    root = write_set(images=[*TOYS[:8], TOYS[8][:7]])
    with pytest.raises(InputError, match=r"10x12 \(8, .*10x7 \(1, such as p3/3.png.*--size 10x12"):
        loaded(f"folder:path={root}")
    assert loaded(f"folder:path={root}", (5, 6)).pixels.shape == (9, 6, 5)


@pytest.mark.parametrize(
    ("name", "stray", "message"),
    [
        ("{p}_{n}.png", None, "all in one folder"),
        ("p{p}/day/{n}.png", None, "folders within folders"),
        ("p{p}/{n}.png", "loose.png", "no person's folder: loose.png"),
        ("p{p}/{n}.png", "P01/9.png", "a person 'p1' and a person 'P01'"),
    ],
)
def test_an_unclear_layout_is_refused(loaded, write_set, name, stray, message):
    root = write_set(name)
    if stray:
        (root / stray).parent.mkdir(exist_ok=True)
        shutil.copy(root / "p1/1.png", root / stray)
    with pytest.raises(InputError, match=message):
        loaded(f"folder:path={root}")


def test_a_link_back_up_is_not_followed(loaded, write_set):
    root = write_set()
    (root / "p1" / "again").symlink_to(root)
    assert len(loaded(f"folder:path={root}").census) == 9


def test_a_pattern_gives_people_and_groups_and_counts_the_rest(loaded, write_set):
    root = write_set("set/Subset{n}/person{p}_x.PNG")
    Image.new("L", (5, 5)).save(root / "logo.png")
    census = loaded(
        f"folder:path={root},pattern=subset{{group}}/person{{subject}}_{{shot}}.png"
    ).census
    assert census.people == census.group_names == ("1", "2", "3")
    assert (census.labels.tolist(), census.groups.tolist()) == (
        [0, 1, 2] * 3,
        sorted([0, 1, 2] * 3),
    )
    assert census.notes == ("Left out 1 picture (unlike the pattern): logo.png",)


WORDS = st.text("abé1 (+[$", min_size=1, max_size=5)


@given(
    st.permutations(["subject", "group", "shot"]),
    st.lists(WORDS, min_size=4, max_size=4),
    st.data(),
)
def test_a_pattern_reads_back_what_it_would_write(fields, words, data):
    joints = [data.draw(st.sampled_from(["_", "/", ".", "-x-", "/^"])) for _ in fields]
    pattern = "".join(f"{{{field}}}{joint}" for field, joint in zip(fields, joints, strict=True))
    name = pattern.format(subject=words[0], group=words[1], shot=words[2]) + "png"
    for path in (name, f"{words[3]}/{name}"):
        assert Pattern(pattern + "PNG").match(path) == (path, words[0], words[1])
    assert Pattern(pattern + "png").match(name + "x") is None


@given(st.lists(st.text("ab1", min_size=1, max_size=3), min_size=3, max_size=5))
def test_a_name_with_two_readings_is_never_guessed(words):
    name = "_".join(words) + "_07.jpg"
    with pytest.raises(InputError, match="two ways"):
        Pattern("{subject}_{shot}.jpg").match(name)
    assert Pattern("{subject}_{shot:d}.jpg").match(name).subject == "_".join(words)
    assert Pattern("{subject:w}_{shot}.jpg").match(name).subject == words[0]
    person = "_".join(words)
    assert Pattern("{subject}/{subject}_{shot}.jpg").match(f"{person}/{name}").subject == person


@pytest.mark.parametrize(
    "pattern", ["{shot}.png", "{subjet}", "{subject", "{subject:x}", "{subject}" + "*a" * 9]
)
def test_a_bad_pattern_is_refused_before_any_reading(cli, pattern):
    done = cli(f"run -d folder:path=nowhere,pattern={pattern}")
    assert done.status == 2
    assert "nowhere." not in done.err


ROWS = [
    (f"p{p}/{n}.png", f"Zoë {p}", "test" if n == 1 else "train")
    for p in (1, 2, 3)
    for n in (1, 2, 3)
]
CLEAN = "path,subject,group\n" + "".join(",".join(row) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n").replace("/", "\\"),
        "Our split,,\n,,\n" + CLEAN.replace("\n", "\n,,\n"),
        "Split\tPerson\tFile name\n" + "".join("\t".join(row[::-1]) + "\n" for row in ROWS[::-1]),
    ],
)
def test_a_manifest_carries_a_split_however_it_was_saved(cli, loaded, write_set, tmp_path, text):
    root = write_set()
    (root / "split.csv").write_bytes(text.encode())
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "faces")
    for spec in (
        f"folder:path={root}/split.csv",
        f"folder:path={archive},manifest={root}/split.csv",
    ):
        found = loaded(spec)
        assert np.array_equal(found.pixels, TOYS)
        assert found.census.people == ("Zoë 1", "Zoë 2", "Zoë 3")
    row = cli("run -r euclidean --format csv -d", spec).rows[0]
    assert (row["train"], row["group"], row["probes"]) == ("train", "test", "3")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("p9/1.png,a,test", "line 11: there is no file p9/1.png"),
        ("p1/1.png,Zoë 1,test", "line 11: it repeats line 2"),
        ("p1/1.png,Bo,test", "line 11: p1/1.png shows 'Bo' here, and 'Zoë 1' on line 2"),
        ("p2/../p1/1.png,Zoë 1,train", "line 11: .* group 'train' here, and in 'test' on line 2"),
        ("{root}/p1/1.png,Bo,test", "line 11: .* shows 'Bo' here, and 'Zoë 1' on line 2"),
        ("../faces/p1\\1.png,Bo,test", "line 11: .* on line 2"),
        ("link/1.png,Bo,test", "line 11: .* on line 2"),
        ("p1/4.png,Zoë 1,", "line 11: group is empty"),
        ("p1/4.png,Zoë\u00a01,test", "spell them alike"),
    ],
)
def test_a_bad_manifest_is_refused(loaded, write_set, extra, message):
    root = write_set()
    (root / "link").symlink_to("p1")
    Image.fromarray(TOYS[0][::-1]).save(root / "p1/4.png")
    (path := root / "split.csv").write_bytes((CLEAN + extra.format(root=root)).encode())
    with pytest.raises(InputError, match=message):
        loaded(f"folder:path={path}")


@pytest.mark.parametrize("name", ["../out.png", "/out.png", "a/../../out.png", "C:\\out.png"])
def test_an_archive_may_not_reach_outside(loaded, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(name, b"")
    with tarfile.open(tmp_path / "set.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    for file in ("set.zip", "set.tar"):
        with pytest.raises(InputError, match="lies outside"):
            loaded(f"folder:path={tmp_path / file}")


def test_a_link_in_a_tar_stays_inside_it(loaded, write_set, tmp_path):
    root = write_set()
    (root / "p1/4.png").symlink_to("3.png")
    assert (
        len(loaded(f"folder:path={shutil.make_archive(tmp_path / 'a', 'tar', root)}").census) == 10
    )
    (root / "p1/5.png").symlink_to(root / "p1/3.png")
    with pytest.raises(InputError, match="leads to no file in the archive"):
        loaded(f"folder:path={shutil.make_archive(tmp_path / 'b', 'tar', root)}")


@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_half_an_archive_is_not_half_a_set(loaded, write_set, tmp_path, format):
    path = tmp_path / shutil.make_archive(tmp_path / "set", format, write_set())
    whole = path.read_bytes()
    used = len(whole.rstrip(b"\0"))
    for end in range(512, used, 512):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError):
            loaded(f"folder:path={path}")


@pytest.mark.parametrize(
    "limit", ["MOST_IMAGES", "MOST_FILES", "MOST_FILE_BYTES", "MOST_SET_BYTES"]
)
@pytest.mark.parametrize("format", ["zip", "gztar", None])
def test_limits(loaded, write_set, tmp_path, monkeypatch, limit, format):
    root = write_set()
    path = shutil.make_archive(tmp_path / "set", format, root) if format else root
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="the limit is 5"):
        loaded(f"folder:path={path}")


@pytest.mark.parametrize("title", ["", "Our faces\n", "Image list for class 7\n\n", "# 2020/21\n"])
@pytest.mark.parametrize(
    ("line", "person"),
    [
        ("{};{}", "{}"),
        ("{} {}", "{}"),
        ("{}\t{}", "Ada {}"),
        ("./{}, {}", "p{}"),
        ("{}  {}", "x{}"),
    ],
)
@pytest.mark.parametrize("name", ["p{p}/{n}.png", "s{p}.shot{n}"])
def test_a_list_needs_no_headings(loaded, write_set, title, line, person, name):
    root = write_set(name, save=lambda image, path: image.save(path, "PNG"))
    rows = [(name.format(p=p + 1, n=n + 1), person.format(p)) for p, n in np.ndindex(3, 3)]
    (root / "at.txt").write_text(title + "\n".join(line.format(*row) for row in rows))
    found = loaded(f"folder:path={root}/at.txt")
    assert np.array_equal(found.pixels, TOYS)
    assert [found.census.people[at] for at in found.census.labels] == [who for _, who in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p9/1.png;0\np1/1.png;0", "line 1: there is no file p9/1.png"),
        ("p9/1 0\np1/1.png 0", "line 1: there is no file p9/1"),
        ("p1/2.png\np1/1.png;0", "line 1: subject is empty"),
        ("p1/2.png Ada King\np1/1.png Bo", "line 1: it has 3 cells for 2"),
        ("p1/1.png p1/2.png\np2/1.png p2/2.png", "line 1: it names two pictures"),
        ("\np1/1.png;0;a\np1/2.png;0;b", "needs a header row with path, subject; line 2 has"),
        ("Title\nimg;sex\np1/1.png;F", "line 2 has 'img', 'sex'.* image=HEADING,subject=HEADING"),
        ("path sex\np1/1.png F", "no column named subject"),
        ("p1/1.png,a\npath,subject\np1/2.png,a", "line 1: it is a row above the header, on line 2"),
    ],
)
def test_no_row_of_a_list_is_taken_for_its_title(loaded, write_set, text, message):
    (path := write_set() / "at.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        loaded(f"folder:path={path}")


def test_of_two_columns_for_one_role_the_user_chooses(loaded, write_set):
    rows = [f"{path},{path},{who},7{'AB'[who[-1] > '2']},{part},F" for path, who, part in ROWS]
    path = write_set() / "m.csv"
    path.write_text("\n".join(["file,image,Name,class,split,group", *rows]), "utf-8")
    with pytest.raises(InputError, match=r"'Name' and 'class'.* subject=Name or subject=class"):
        loaded(f"folder:path={path}")
    with pytest.raises(InputError, match=r"'split' and 'group'.* group=split or group=group"):
        loaded(f"folder:path={path},subject=name")
    with pytest.raises(InputError, match="no column named part"):
        loaded(f"folder:path={path},subject=name,group=part")
    census = loaded(f"folder:path={path},subject=name,group=split").census
    assert (census.people, census.group_names) == (("Zoë 1", "Zoë 2", "Zoë 3"), ("test", "train"))
    census = loaded(f"folder:path={path},group=class").census
    assert (len(census.people), census.group_names) == (3, ("7A", "7B"))
