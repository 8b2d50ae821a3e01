"""The built wheel and every scaffold, installed outside the checkout.

The environment borrows the dependencies of the one that runs the tests, so nothing is downloaded.
"""

import csv
import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facebench.registry.discovery import KINDS
from support import ROOT


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A function that runs `python -m ...` in a new environment that has the wheel."""
    folder = tmp_path_factory.mktemp("home")
    builder = venv.EnvBuilder()
    builder.create(folder / "env")
    python = builder.ensure_directories(folder / "env").env_exe
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder / "env"}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    places = {"FACEBENCH_DATA": str(folder / "none"), "FACEBENCH_CACHE": str(folder / "cache")}

    def run(line, *more):
        done = subprocess.run(
            [python, "-m", *line.split(), *more],
            cwd=folder,
            env=os.environ | places,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    run.folder, run.wheel = folder, next(folder.glob("*.whl"))
    run.install = "pip install --no-index --no-deps --no-build-isolation --ignore-installed"
    run(run.install, run.wheel)
    return run


def test_the_wheel_runs_with_no_data(home):
    assert "synthetic" in home("facebench run")
    assert "facebench/py.typed" in zipfile.ZipFile(home.wheel).namelist()


def test_each_scaffold_installs_passes_its_test_and_runs(home):
    names = [f"my-{kind}" for kind in KINDS]
    for kind, name in zip(KINDS, names, strict=True):
        home(f"facebench plugin new {name} --kind {kind}")
    home(home.install, *(f"./{name}" for name in names))
    assert "7 passed" in home("pytest -q", *names)
    assert "(facebench-recognizer-my-recognizer)" in home("facebench list my-recognizer")

    (line,) = home(
        "facebench run -d my-dataset -r my-recognizer --protocol my-protocol --format my-exporter "
        "--preprocess my-preprocessor --perturb my-perturbation"
    ).splitlines()
    assert (json.loads(line)["status"], json.loads(line)["probes"]) == ("ok", 24)
    assert len(list(home.folder.glob("cache/cells/*"))) >= 1

    from facebench_datasets.dome import Dome

    photo = np.full((200, 260), 90, np.uint8)
    photo[70:134, 100:156] = Dome(people=2, seed=9).load().images[0]
    Image.fromarray(photo).save(home.folder / "photo.png")
    found = home("facebench find photo.png --detector my-detector --mark 1 --format csv")
    (box,) = csv.DictReader(found.splitlines())
    assert float(box["x"]) + float(box["width"]) / 2 == pytest.approx(128, abs=6)


def test_a_scaffold_never_overwrites(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("plugin new fresh -o", tmp_path).status == 2
    assert cli("plugin new fisher -o", tmp_path / "new").status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
