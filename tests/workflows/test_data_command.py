import hashlib
import os
import shutil
import threading
import time
from email.utils import formatdate
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from facebench.workflows.installing import fetch_data
from facebench_datasets.course import Course
from facebench_datasets.deck import Deck
from support import toy_faces


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_DATA", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def archive(write_set, tmp_path):
    root = write_set("set{n}/{p}.png", toy_faces(people=3, each=2)[0], each=2)
    return Path(shutil.make_archive(tmp_path / "served" / "faces", "zip", root))


@pytest.fixture
def mishaps():
    """What the server does to the next requests: (status, headers, body), or None to hang up."""
    return []


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("facebench.workflows.installing.time", SimpleNamespace(sleep=taken.append))
    return taken


@pytest.fixture
def server(archive, mishaps, pauses, monkeypatch):
    """The address of a loopback server, at which `course` is published for the test."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not mishaps:
                super().do_GET()
            elif reply := mishaps.pop(0):
                self.send_response(reply[0])
                for header in reply[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply[2])

    handler = partial(Handler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}"
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        origin = Deck.origin._replace(url=f"{address}/faces.zip", sha256=digest)
        monkeypatch.setattr(Course, "origin", origin)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield address
        http.shutdown()


def test_fetch_shows_the_terms_and_installs(cli, home, server):
    assert "data add course" in cli("run -d course").err
    done = cli("data fetch course")
    assert done.status == 0
    assert Deck.origin.terms in done.err and Deck.origin.citation in done.err
    assert [path.name for path in home.iterdir()] == ["course"]
    assert cli("run -r euclidean -d course --format csv").rows[-1]["probes"] == "3"
    assert "--replace" in cli("data fetch course").err
    steps = []
    fetch_data("course", overwrite=True, progress=lambda *step: steps.append(step))
    assert steps[-1][0] == steps[-1][1] > 0


@pytest.mark.parametrize(("file", "message"), [("gone.zip", "404"), ("", "SHA-256 is not")])
def test_a_failed_fetch_loses_nothing(cli, home, server, archive, pauses, file, message):
    assert cli("data add course", archive).status == 0
    before = set(home.rglob("*"))
    done = cli(f"data fetch course --replace --url {server}/{file}")
    assert (done.status, message in done.err) == (2, True)
    assert set(home.rglob("*")) == before
    assert not pauses


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([(200, {"Content-Length": "999"}, b"PK")], [1]),
        ([(200, {"Transfer-Encoding": "chunked"}, b"2\r\nPK\r\n")], [1]),
        ([(200, {}, b"PK")], [1]),
        ([None, (500, {}, b""), (503, {"Retry-After": "soon"}, b"")], [1, 2, 4]),
        ([(429, {"Retry-After": "7"}, b""), None], [7, 2]),
    ],
)
def test_fetch_tries_again(cli, home, server, mishaps, pauses, replies, expected):
    mishaps += replies
    assert cli("data fetch course").status == 0
    assert pauses == expected
    assert len(list(home.rglob("*.png"))) == 6


def test_fetch_waits_until_a_date(cli, home, server, mishaps, pauses):
    mishaps.append((429, {"Retry-After": formatdate(time.time() + 50, usegmt=True)}, b""))
    assert cli("data fetch course").status == 0
    assert pauses == [pytest.approx(45, abs=5)]


@pytest.mark.parametrize(
    ("replies", "expected", "message"),
    [
        ([(503, {}, b"")] * 4, [1, 2, 4], "503"),
        ([(429, {"Retry-After": "3600"}, b"")], [], "3,600"),
        ([(403, {}, b"")], [], "403"),
    ],
)
def test_fetch_gives_up(cli, home, server, mishaps, pauses, replies, expected, message):
    mishaps += replies
    done = cli("data fetch course")
    assert (done.status, message in done.err, pauses) == (2, True, expected)
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("home/course", 0),
        ("to-home", 0),
        ("home/course/faces.zip", 2),
        ("home/course/inner", 2),
        ("to-home/inner", 2),
        ("to-inner", 2),
        ("home/course/to-outer", 2),
        ("farm", 2),
        ("home", 2),
        ("outer", 0),
    ],
)
@pytest.mark.parametrize("linked", [False, True])
def test_add_never_deletes_its_source(cli, home, archive, tmp_path, source, status, linked):
    installed = home / "course"
    real = tmp_path / "mine" if linked else installed
    for folder in (real / "inner", tmp_path / "outer"):
        shutil.unpack_archive(archive, folder)
    if linked:
        home.mkdir()
        installed.symlink_to(real)
    (real / ".notes").write_text("mine")
    (tmp_path / "to-home").symlink_to(installed)
    (tmp_path / "to-inner").symlink_to(real / "inner")
    shutil.copytree(real / "inner", tmp_path / "farm", copy_function=os.symlink)
    if source.endswith("zip"):
        shutil.copy(archive, real)
    if source.endswith("to-outer"):
        (real / "to-outer").symlink_to(tmp_path / "outer")
    before = set(real.rglob("*"))
    done = cli("data add course --replace", tmp_path / source)
    assert (done.status, "would delete" in " ".join(done.err.split())) == (status, bool(status))
    assert (tmp_path / source).exists()
    assert (set(real.rglob("*")) == before) == (linked or source != "outer")


def test_list_and_missing_sets_say_what_to_do(cli, home, archive):
    assert "facebench data fetch deck" in cli("run -d deck").err
    assert "not published" in cli("data fetch course").err
    assert "folder:path=" in cli("data add mine", archive).err
    cli("data add course", archive)
    states = {line.split()[0]: line for line in cli("data list").out.splitlines() if line}
    assert "installed" in states["course"] and "fetch or add" in states["deck"]


def test_add_takes_only_the_real_deck(cli, loaded, data, deck, home):
    assert cli("data add deck", data("mat") / "ORL_XY.mat").status == 2
    assert not list(home.iterdir())
    for copy in (data("mat") / "ORL_cells.mat", data("deck"), home / "deck"):
        assert cli("data add deck --replace", copy).status == 0
        assert np.array_equal(loaded("deck").pixels, deck)


def test_check_reports_everything_at_once(cli, write_set, tmp_path):
    root = write_set()
    assert cli("data check", root).status == 0
    shutil.copy(root / "p1/1.png", root / "p1/4.png")
    shutil.copy(root / "p2/1.png", root / "p3/4.png")
    Image.new("L", (5, 7)).save(root / "p2/4.png")
    for name in ("p1/2.png", "p3/2.png"):
        (root / name).write_bytes(b"")
    done = cli("data check", root, "-o", tmp_path / "sheet.png")
    text = "".join(done.out.split())
    assert done.status == 2
    assert text.count("thefileisempty") == 2
    for expected in (
        "3 people, 12 images",
        "10x12 (9), 5x7 (1)",
        "p1/1.png = p1/4.png",
        "two people",
    ):
        assert expected.replace(" ", "") in text
    framed = (np.asarray(Image.open(tmp_path / "sheet.png")) == (0xD5, 0x5E, 0)).all(axis=2)
    assert framed[:120].any() and framed[270:].any() and not framed[:, 90:135].any()
