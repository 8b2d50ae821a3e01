import numpy as np
import pytest
from PIL import Image

from facebench.engine.loading import load
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from support import toy_faces


@pytest.fixture(scope="session")
def loaded():
    """Loads a dataset's spec as a run does."""
    registry = Registry()
    return lambda spec, size=None: load(resolve_one(registry, "dataset", spec), size)[0]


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
