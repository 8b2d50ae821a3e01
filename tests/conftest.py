import logging
import os
import textwrap
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from facebench.cli.main import invoke
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from facebench.samples.loading import load
from facebench.samples.table import Samples
from facebench_datasets.dome import Dome
from support import Finished, toy_faces

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # The slowest go first, so that parallel workers finish together.
    items.sort(key=lambda item: item.path.name != "test_reports.py")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FACEBENCH_CACHE", str(folder))
    monkeypatch.setenv("COLUMNS", "80")
    return folder


@pytest.fixture(scope="session")
def data():
    """`data("deck")` is that folder of real data. Without it a test skips, or in CI fails."""
    root = os.environ.get("FACEBENCH_DATA")

    def folder(name):
        if not root or not (Path(root) / name).exists():
            in_ci = os.environ.get("CI") and root and Path(root).is_dir()
            (pytest.fail if in_ci else pytest.skip)(
                f"needs the real data '{name}' in FACEBENCH_DATA"
            )
        return Path(root).resolve() / name

    return folder


@pytest.fixture(scope="session")
def dlib_models():
    """The folder of dlib's model files. Their package is not imported: it needs pkg_resources."""
    return Path(find_spec("face_recognition_models").origin).parent / "models"


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process: text is split at spaces, and paths are kept whole."""

    def run(line, *more):
        status = invoke([*line.split(), *map(str, more)])
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def loaded():
    """Loads a dataset's spec as a run does."""
    registry = Registry()

    def read(spec, size=None):
        data = load(Samples(resolve_one(registry, "dataset", spec)), size)
        return SimpleNamespace(**vars(data) | {"pixels": data.pixels[False].whole()})

    return read


@pytest.fixture(scope="session")
def deck(data):
    """The ORL set's pixels, read without facebench."""
    paths = [data("deck") / f"s{s}" / f"{n}.pgm" for s in range(1, 41) for n in range(1, 11)]
    return np.array([np.asarray(Image.open(path)) for path in paths])


@pytest.fixture
def write_set(tmp_path):
    """Writes images as `root/NAME`, where NAME has the fields p (person) and n (shot)."""

    def write(name="p{p}/{n}.png", images=None, each=3, root="faces", save=Image.Image.save):
        images = toy_faces(people=3, each=each)[0] if images is None else images
        for at, pixels in enumerate(images):
            path = tmp_path / root / name.format(p=at // each + 1, n=at % each + 1)
            path.parent.mkdir(parents=True, exist_ok=True)
            save(Image.fromarray(pixels), path)
        return tmp_path / root

    return write


BOXES = [(20, 30, 56, 64), (130, 50, 42, 48)]


@pytest.fixture(scope="session")
def crops():
    """Well-lit synthetic faces."""
    faces = Dome(people=6).load()
    return faces.images[np.array(faces.groups).astype(int) == 1]


@pytest.fixture(scope="session")
def scene(crops):
    """Two faces on a noisy wall, and their boxes."""
    wall = Image.fromarray(np.random.default_rng(0).integers(90, 110, (130, 200), np.uint8))
    for face, (x, y, *size) in zip(crops[::7], BOXES, strict=False):
        wall.paste(Image.fromarray(face).resize(size), (x, y))
    return np.asarray(wall), np.array(BOXES, float)


@pytest.fixture
def photo(scene, tmp_path, monkeypatch):
    """That scene as `photo.png` with `boxes.csv`, in the working folder."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(scene[0]).save("photo.png")
    rows = [f"photo.png,{x},{y},{width},{height}\n" for x, y, width, height in BOXES]
    (tmp_path / "boxes.csv").write_text("".join(["image,x,y,width,height\n", *rows]))
    return tmp_path / "photo.png"


HEADER = """\
import os, sys, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np
import facebench

def log(text):
    with open(os.environ["PLUGIN_LOG"], "a") as file:
        file.write(text + "\\n")

"""


@pytest.fixture
def write_plugin(tmp_path):
    """Writes a plugin file that offers these classes, each under its name in lower case."""

    def write(code, kind="recognizer", name="mine.py"):
        code = textwrap.dedent(code)
        lines = (line for line in code.splitlines() if line.startswith("class "))
        classes = [line[6:].split("(")[0] for line in lines if "(facebench." in line]
        offer = ", ".join(f"{each.lower()!r}: {each}" for each in classes)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        hook = f"\n@facebench.hookimpl\ndef facebench_{kind}s():\n    return {{{offer}}}\n"
        path.write_text(HEADER + code + hook)
        return path

    return write


@pytest.fixture
def logged(tmp_path_factory, monkeypatch):
    """`logged()` gives the lines that plugins have passed to `log` since the last call."""
    path = tmp_path_factory.mktemp("log") / "log.txt"
    path.touch()
    monkeypatch.setenv("PLUGIN_LOG", str(path))

    def lines():
        found = path.read_text().split()
        path.write_text("")
        return found

    return lines


@pytest.fixture(scope="session")
def dome():
    """`dome(people, shots)` is (images, subjects), at half size, under the mildest lights."""
    faces = Dome(people=24).load()
    mild = np.array(faces.groups) == 1
    images = faces.images[mild][:, ::2, ::2].reshape(24, 7, 32, 28)

    def chosen(people, shots=range(4)):
        subjects = [f"p{person}" for person in people for _ in shots]
        return images[np.ix_(people, shots)].reshape(-1, 32, 28), subjects

    return chosen


@pytest.fixture
def cluster(logged):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as started:
        yield started
