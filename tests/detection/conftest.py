import numpy as np
import pytest
from PIL import Image

from facebench_datasets.dome import Dome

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
