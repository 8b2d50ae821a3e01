"""`facebench find`: the faces in photographs.

search = fit_finder()                  # or fit_finder("hog", faces="course")
photo = read_image(path)
for box in search.faces(photo):        # x, y, width, height, score; best first
    pixels = facebench.scanning.crop(photo, box)
"""

from typing import Any

from facebench.engine.detection.search import Search, fit, load_crops
from facebench.errors import InputError
from facebench.registry import Registry
from facebench.specs import Spec, resolve_one
from facebench.workflows.options import datasets

DEFAULT_DETECTOR = "hog"


def fit_finder(detector: Any = None, faces: Any = None, registry: Registry | None = None) -> Search:
    """One detector, fitted on the crops of `faces`: by default `hog`, on `dome`."""
    registry = registry or Registry()
    chosen = resolve_one(registry, "detector", DEFAULT_DETECTOR if detector is None else detector)
    return fit(chosen, load_crops(_one(datasets(registry, faces))))


def _one(faces: list[Spec]) -> Spec:
    if len(faces) > 1:
        raise InputError(f"--faces names {len(faces)} datasets, and this takes one.")
    return faces[0]
