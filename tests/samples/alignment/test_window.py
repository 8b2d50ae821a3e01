"""The click window, driven with real mouse and key events on a private X server."""

import importlib.util
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from facebench.errors import InputError
from facebench.samples.alignment.eyes import EyeFile, read_eyes
from facebench.samples.alignment.warp import Eyes
from support import spawn

ZOOM = 4  # Four fifths of a 1000x750 screen, for a 200x150 picture.


@pytest.fixture(scope="module")
def display():
    missing = [tool for tool in ("Xvfb", "xdotool") if not shutil.which(tool)]
    missing += [] if importlib.util.find_spec("_tkinter") else ["tkinter"]
    if missing:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"needs {' and '.join(missing)}")
    # Xvfb picks a free display, and prints its number once it is ready.
    command = "Xvfb -displayfd 1 -screen 0 1000x750x24 -nolisten tcp -noreset"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        try:
            number = server.stdout.readline().strip()
            assert number, "Xvfb did not start"
            yield f":{number}"
        finally:
            server.terminate()


@pytest.fixture
def photos(tmp_path):
    for shade, name in enumerate(["a/1.png", "a/2.png", "b/1.png"]):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (200, 150), 60 * shade + 60).save(tmp_path / "photos" / name)
    return tmp_path


class User:
    def __init__(self, display, folder, line):
        self._environment = os.environ | {"DISPLAY": display}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "facebench", "align", *line.split()],
            cwd=folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def _xdotool(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True).stdout

    def sees(self, place):
        for _ in range(1200):
            assert self.process.poll() is None, self.process.stdout.read()
            if found := self._xdotool("search", "--onlyvisible", "--name", f"align: {place}$"):
                self._window = found.split()[0]
                return
            time.sleep(0.05)
        pytest.fail(f"the window never showed {place!r}")

    def clicks(self, *points):
        for x, y in points:
            place = (round(ZOOM * (value + 0.5)) for value in (x, y))
            self._xdotool("mousemove", "--window", self._window, *place, "click", 1)

    def presses(self, key):
        self._xdotool("mousemove", "--window", self._window, 5, 5, "key", key)

    def quits(self):
        self.presses("q")
        return self.process.communicate(timeout=120)[0]


def saved(path):
    return {row.key: np.round(row.eyes.coordinates).tolist() for row in read_eyes(path)}


def test_clicks_are_saved_at_once_and_can_be_undone(display, photos):
    table = photos / "out/eyes.csv"
    with User(display, photos, "photos -o out") as user:
        user.sees("1 of 3")
        user.clicks((10, 10), (50, 10))
        user.sees("2 of 3")
        assert saved(table) == {"photos/a/1.png": [10, 10, 50, 10]}
        user.presses("u")
        user.sees("1 of 3")
        assert saved(table) == {}
        user.clicks((5, 5))
        user.presses("BackSpace")
        user.clicks((120, 62), (80, 60))  # Either eye may come first.
        user.sees("2 of 3")
        user.presses("s")
        user.sees("3 of 3")
        user.clicks((70, 50), (70, 50), (110, 50))
        user.sees("done")
        output = user.quits()
    assert saved(table) == {
        "photos/a/1.png": [80, 60, 120, 62],
        "photos/b/1.png": [70, 50, 110, 50],
    }
    assert abs(read_eyes(table)[0].eyes.left - (80 + 60j)) < 1 / ZOOM
    assert "Aligned 2 pictures of 2 people" in output
    assert "for lack of eyes (1): photos/a/2.png" in output


def test_a_killed_window_resumes_with_the_next_person(display, photos):
    line = "photos --eyes eyes.csv --per-person -o out"
    with User(display, photos, line) as user:
        user.sees("1 of 2")
        user.clicks((80, 60), (120, 60))
        user.sees("2 of 2")
    with User(display, photos, line) as user:
        user.sees("1 of 1")
        user.clicks((70, 50), (110, 50))
        user.sees("done")
        assert "Aligned 3 pictures" in user.quits()
    assert saved(photos / "eyes.csv") == {"a": [80, 60, 120, 60], "b": [70, 50, 110, 50]}


def test_a_damaged_picture_closes_the_window_and_keeps_the_clicks(display, photos):
    (photos / "photos/a/2.png").write_bytes(b"\x89PNG broken")
    with User(display, photos, "photos -o out") as user:
        user.sees("1 of 3")
        user.clicks((80, 60), (120, 60))
        assert "2.png" in user.process.communicate(timeout=120)[0]
        assert user.process.returncode == 2
    assert list(saved(photos / "out/eyes.csv")) == ["photos/a/1.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="only X11 can lack a display")
def test_without_a_display_it_asks_for_a_csv(photos):
    done = spawn("align photos -o out", cwd=photos, DISPLAY="")
    assert done.status == 2
    assert "in a CSV instead: --eyes FILE" in done.err
    assert not (photos / "out").exists()


def test_clicks_follow_the_form_of_an_existing_file(tmp_path):
    text = "My eyes\nfile;x1;y1;x2;y2\n" + "".join(f"{name};90;5;30;5\n" for name in "abc")
    (table := tmp_path / "eyes.csv").write_text(text.rstrip())
    EyeFile(table).add("d;e", Eyes(10 + 2j, 40 + 3j))
    assert table.read_text().startswith(text)
    assert saved(table)["d;e"] == [10, 2, 40, 3]
    table.write_text("path,x1,x2,y1,y2\na,10,40,2,3\n")
    with pytest.raises(InputError, match="in that order"):
        EyeFile(table)
