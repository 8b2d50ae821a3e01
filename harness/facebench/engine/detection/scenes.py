"""A set of scenes, checked, with its photographs read on demand."""

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.detectors import Scenes
from facebench.engine.detection.perturbing import Scene, applied
from facebench.engine.detection.search import outside
from facebench.errors import InputError, blame
from facebench.images import fingerprint, stored_form
from facebench.metrics.detection import as_boxes
from facebench.registry.specs import Chain, Spec
from facebench.results.detection.comparison import Photos
from facebench.results.entries import POOLED
from facebench.samples.labels import checked_labels


class SceneSet:
    """Making one reads every photograph, so that a bad one is refused before any search."""

    def __init__(self, dataset: Spec, seed: int) -> None:
        self.label, self._seed = dataset.label, seed
        with blame(self.label, "load"):
            scenes = self._scenes = dataset.plugin.load()
            if not isinstance(scenes, Scenes):
                raise InputError(
                    f"{self.label} is not a set of photos with marked faces. Give those as "
                    "-d scenes:path=FILE, and crops to learn from as --faces."
                )
            count = len(scenes.images)
            for what in ("faces", "names", "groups", "ignored"):
                if (given := getattr(scenes, what)) is not None and len(given) != count:
                    raise InputError(
                        f"{self.label} has {count} images, and {what} for {len(given)}."
                    )
            self._names = tuple(scenes.names or (f"image {at + 1}" for at in range(count)))
            digest, faces = xxhash.xxh3_128(), 0
            for scene in map(self.scene, range(count)):
                digest.update(fingerprint(scene.pixels).encode() + scene.faces.tobytes())
                faces += len(scene.faces)
        if not faces:
            raise InputError(f"{self.label} marks no face, so there is no recall to measure.")
        groups = () if scenes.groups is None else scenes.groups
        groups = tuple(checked_labels(groups, "part", self.label, self._names))
        if POOLED in groups:
            raise InputError(f"{self.label} has a part named {POOLED!r}, which means every part.")
        title, notes = scenes.title or dataset.name, tuple(scenes.notes)
        self.photos = Photos(title, self._names, groups, faces, notes, digest.hexdigest())

    def scene(self, at: int) -> Scene:
        name, ignored = f"{self.label}: {self._names[at]}", self._scenes.ignored
        pixels = stored_form(np.asarray(self._scenes.images[at]), name)
        faces = _marks(self._scenes.faces[at], name)
        if outside(as_boxes(faces), pixels).any():
            raise InputError(
                f"{name} is {pixels.shape[1]}x{pixels.shape[0]}, and a face is marked outside it. "
                "Was it resized or turned after it was marked?"
            )
        return Scene(pixels, faces, _marks(() if ignored is None else ignored[at], name))

    def pixels(self, at: int, chain: Chain) -> Array:
        return applied(chain, self.scene(at).pixels, at, self._seed)


def _marks(given: object, name: str) -> Array:
    marks = np.asarray(given, float)
    if not marks.size:
        return np.empty((0, 4))
    boxes = marks.ndim == 2 and marks.shape[1] == 4
    landmarks = marks.ndim == 3 and marks.shape[1] >= 2 and marks.shape[2] == 2
    if not (
        (boxes or landmarks) and np.isfinite(marks).all() and (as_boxes(marks)[:, 2:] > 0).all()
    ):
        raise InputError(f"{name}: mark faces as rows of x, y, width, height, or as landmarks.")
    return marks
