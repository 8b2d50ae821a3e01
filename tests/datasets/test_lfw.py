import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facebench import InputError
from facebench.workflows.installing import add_data
from facebench_datasets.lfw import Lfw
from support import toy_faces

PAIRS = "1\t1\nAl_Gore\t1\t2\nAl_Gore\t1\tBo_2\t2\n"
NAMES = [f"{name}/{name}_{n:04}.png" for name in ("Al_Gore", "Bo_2") for n in (1, 2)]
IMAGES = toy_faces(people=2, each=2)[0]


def write(root, wrapper="lfw", pairs="pairs.txt"):
    for name, image in zip(NAMES, IMAGES, strict=True):
        (root / wrapper / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(root / wrapper / name)
    if pairs:
        (root / pairs).write_text(PAIRS)
    return root


def assert_whole(faces):
    assert list(faces.names) == NAMES
    assert list(faces.subjects) == ["Al_Gore", "Al_Gore", "Bo_2", "Bo_2"]
    np.testing.assert_array_equal(list(faces.images), IMAGES)
    assert faces.pairs.read_text() == PAIRS
    assert faces.notes == ["This copy has 4 of LFW's 13,233 photographs"]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_DATA", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
@pytest.mark.parametrize(
    ("wrapper", "pairs"),
    [
        ("", "pairs.txt"),
        ("lfw", "../pairs.txt"),
        ("lfw_funneled", "lfw_funneled/pairs.txt"),
        ("lfw-deepfunneled/lfw-deepfunneled", "pairs.csv"),
    ],
)
def test_every_layout_reads_and_installs_alike(tmp_path, home, wrapper, pairs, packing):
    copy = write(tmp_path / "copy", wrapper, pairs)
    (copy / "pairsDevTest.txt").write_text("another file")
    if packing:
        copy = Path(shutil.make_archive(copy, packing, copy))
    assert_whole(Lfw(copy).load())
    add_data("lfw", copy)
    assert_whole(installed := Lfw().load())
    assert installed.pairs.parent == home / "lfw"


def test_a_copy_without_pairs_says_where_they_are(tmp_path):
    faces = Lfw(write(tmp_path / "copy", pairs=None)).load()
    assert faces.pairs is None
    assert Lfw.origin.beside[0][1] in faces.notes[-1]


def test_bad_copies_are_explained(tmp_path, home, write_set):
    with pytest.raises(InputError, match="data fetch lfw"):
        Lfw().load()
    with pytest.raises(InputError, match="no pictures named like Al_Gore"):
        Lfw(write_set()).load()
    both = write(write(tmp_path / "both"), "lfw_funneled")
    with pytest.raises(InputError, match="two editions"):
        Lfw(both).load()
    assert_whole(Lfw(both / "lfw_funneled").load())
    (both / "pairs.txt").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    with pytest.raises(InputError, match=r"pairs\.txt.*LFS"):
        Lfw(both / "lfw").load()


def test_a_photo_under_two_names_is_no_fault_of_the_copy(cli, tmp_path, home):
    copy = write(tmp_path / "copy")
    shutil.copy(copy / "lfw" / NAMES[0], copy / "lfw/Bo_2/Bo_2_0003.png")
    assert cli("data add lfw", copy).status == 0
    done = cli("data check lfw")
    assert (done.status, "under two people" in " ".join(done.out.split())) == (0, True)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, at which `lfw` is published for the test, and its address."""
    (folder := tmp_path / "served").mkdir()
    archive = Path(shutil.make_archive(folder / "1", "gztar", write(tmp_path / "copy", pairs=None)))
    (folder / "2").write_bytes(PAIRS.encode())
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}"
        photos, pairs = (
            (f"{address}/{file.name}", hashlib.sha256(file.read_bytes()).hexdigest())
            for file in (archive, folder / "2")
        )
        origin = Lfw.origin._replace(
            url=photos[0], sha256=photos[1], beside=(("pairs.txt", *pairs),)
        )
        monkeypatch.setattr(Lfw, "origin", origin)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder, address
        http.shutdown()


def test_fetch_installs_both_files_or_neither(cli, home, served):
    (served[0] / "2").write_text("something else")
    assert "SHA-256 is not" in " ".join(cli("data fetch lfw").err.split())
    assert not list(home.iterdir())
    (served[0] / "2").write_bytes(PAIRS.encode())
    assert cli("data fetch lfw").status == 0
    assert_whole(Lfw().load())


def test_a_mirror_serves_both_files(cli, home, served):
    folder, address = served
    (folder / "mirror").mkdir()
    (folder / "1.tar.gz").rename(folder / "mirror/lfw.tgz")
    (folder / "2").rename(folder / "mirror/pairs.txt")
    assert cli(f"data fetch lfw --url {address}/mirror/lfw.tgz").status == 0
    assert_whole(Lfw().load())


def test_the_real_copy_has_every_photo_of_the_published_pairs(data):
    faces = Lfw(data("lfw")).load()
    assert hashlib.sha256(faces.pairs.read_bytes()).hexdigest() == Lfw.origin.beside[0][2]
    named = set()
    for row in map(str.split, faces.pairs.read_text().splitlines()[1:]):
        shots = [row[:2], row[::2] if len(row) == 3 else row[2:]]
        named |= {f"{name}/{name}_{int(number):04}.jpg" for name, number in shots}
    assert len(named) == 7701
    assert named <= set(faces.names)
