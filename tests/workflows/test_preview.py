import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.images import to_unit
from facebench.workflows import preview as workflow
from support import toy_faces


@pytest.fixture
def tiles(monkeypatch):
    """The rows of tiles that a preview lays out."""
    monkeypatch.setattr(workflow, "sheet", lambda rows, title: rows)
    return workflow.preview


def test_it_shows_what_a_recognizer_gets_in_a_run(tiles):
    seen = []

    class Spy(facebench.Embedder):
        def embed(self, images):
            seen.extend(images)
            return images

    steps = {"perturb": "gaussian/occlude", "preprocess": "histeq/ellipse", "seed": 3}
    facebench.run(Spy(), toy_faces(), train=4, cache=False, **steps)
    ((original, changed),) = tiles("image 20", toy_faces(), **steps)
    assert np.array_equal(original.pixels, toy_faces()[0][-1])
    assert sum(np.array_equal(to_unit(changed.pixels), each) for each in seen) == 1
    assert changed.label == "gaussian\nocclude\nhisteq\nellipse"


def test_a_long_sweep_wraps_and_repeats_the_originals(tiles):
    rows = tiles(["3", "image 2"], toy_faces(), perturb="rotate:degrees=1..9")
    assert [len(row) for row in rows] == [8, 8, 3, 3]
    assert [row[0].label for row in rows] == ["image 16", "image 2"] * 2
    assert rows[-1][-1].label == "rotate:degrees=9"


def test_without_steps_it_shows_different_people(tiles):
    assert [tile.label for (tile,) in tiles(dataset=toy_faces(), count=2)] == [
        "image 1",
        "image 13",
    ]


def test_the_command_writes_a_picture(cli, tmp_path):
    done = cli("preview p01 -d dome:people=2 --preprocess gradient -o", tmp_path / "a.png")
    assert done.status == 0
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width > 2 * picture.height


@pytest.mark.parametrize(
    ("line", "name", "message"),
    [
        ("p1 -d dome:people=2", "a.png", "Did you mean 'p01'"),
        ("--perturb gausian", "a.png", "Did you mean 'gaussian'"),
        ("--perturb blur:sigma=0..9@500", "a.png", "a preview holds 1,000"),
        ("--count 0", "a.png", "--count at least 1"),
        ("", "a.csv", "Cannot write a picture"),
    ],
)
def test_bad_input_gets_a_message_and_no_file(cli, tmp_path, line, name, message):
    done = cli(f"preview {line} -o", tmp_path / name)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert message in done.err
