"""No output takes the place of something that cannot be made again."""

import shutil

import numpy as np
import pytest
from PIL import Image

from facebench_datasets.dome import Dome
from support import ROOT

FIND = "find --detector facespace --mark 1"


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, face in zip(("a", "b"), Dome(people=2).load().images[::64], strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(np.pad(face, ((20, 20), (70, 70)))).save(tmp_path / name / "1.png")


@pytest.mark.parametrize(
    "line",
    [
        f"{FIND} --heatmap a/1.png b/1.png",
        f"{FIND} --crop -o a/1.png b/1.png",
        "run -d dome:people=2 -o a/1.png",
        "mistakes -d dome:people=2 -r euclidean -o a/1.png",
    ],
)
def test_a_photograph_is_kept_and_the_commands_own_picture_is_replaced(cli, tmp_path, line):
    photo = tmp_path / "a/1.png"
    before = photo.read_bytes()
    done = cli(line)
    assert (done.status, photo.read_bytes()) == (2, before)
    assert "is kept" in done.err
    photo.unlink()
    assert cli(line).status == 0
    first = photo.read_bytes()
    assert cli(line, "--faces=dome:seed=3" if "heatmap" in line else "--size=20x24").status == 0
    assert photo.read_bytes() != first


def test_a_crop_is_not_replaced_by_that_of_another_photograph(cli, tmp_path):
    assert cli(f"{FIND} --crop a -o crops").status == 0
    (crop,) = (tmp_path / "crops").rglob("*.png")
    before = crop.read_bytes()
    shutil.copy("b/1.png", "a/1.png")
    assert (cli(f"{FIND} --crop a -o crops").status, crop.read_bytes()) == (2, before)


def test_a_face_space_is_kept_from_an_output_and_from_a_whole_photograph(cli, tmp_path):
    space = tmp_path / "people.npz"
    shutil.copy(ROOT / "tests/space/dome-version-1.npz", space)
    before = space.read_bytes()
    assert "is a face space" in cli("basis -k 2 -o people.npz").err
    assert "find --crop" in cli("enroll people.npz a/1.png --name new").err
    assert space.read_bytes() == before


def test_a_bare_path_is_told_its_spec(cli):
    assert "Write folder:path=a." in cli("run -d a").err
