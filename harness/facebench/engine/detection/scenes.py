"""A set of scenes, checked, and each photograph as it is after perturbation."""

from dataclasses import dataclass, replace

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.detectors import Scenes
from facebench.engine.detection.search import outside
from facebench.engine.feed import Feed
from facebench.errors import InputError, blame
from facebench.images import fingerprint, stored_form
from facebench.metrics.detection import as_boxes
from facebench.results.detection.comparison import Photos
from facebench.results.entries import POOLED
from facebench.specs import Chain, Spec

# The value of a plane that only a change of brightness or colour would alter.
_CONSTANT = 0.3


@dataclass(frozen=True)
class Scene:
    pixels: Array
    faces: Array
    ignored: Array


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
        groups = tuple(map(str, () if scenes.groups is None else scenes.groups))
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

    def perturbed(self, scene: Scene, at: int, chain: Chain) -> Scene:
        """Marks follow the steps that shift, turn or flip the picture."""
        if not chain:
            return scene
        changed = replace(scene, pixels=self._applied(scene.pixels, at, chain))
        # A picture of its own coordinates shows where each pixel of the result came from.
        down, across = (np.indices(scene.pixels.shape[:2], np.float32) + 0.5) / self._span(scene)
        places = np.dstack([across, down, np.full_like(down, _CONSTANT)])
        moving: Chain = ()
        motion = None
        for step in chain:
            found = _rigid_motion(self._applied(places, at, (*moving, step)), places)
            if found is not None:
                moving, motion = (*moving, step), found
        if motion is None:
            return changed
        faces, ignored = (
            _moved(x, motion, self._span(scene)) for x in (scene.faces, scene.ignored)
        )
        # A face that has left the picture need not be found.
        boxes = as_boxes(faces)
        centres = boxes[:, :2] + boxes[:, 2:] / 2
        gone = ((centres < 0) | (centres > scene.pixels.shape[1::-1])).any(axis=1)
        return replace(changed, faces=faces[~gone], ignored=np.vstack([ignored, boxes[gone]]))

    def pixels(self, at: int, chain: Chain) -> Array:
        return self._applied(self.scene(at).pixels, at, chain)

    def _applied(self, pixels: Array, at: int, chain: Chain) -> Array:
        # The feed seeds an image's noise by its index.
        feed = Feed(np.broadcast_to(pixels, (at + 1, *pixels.shape)), (), self._seed)
        return feed.perturbed(np.array([at]), chain, 0)[0]

    @staticmethod
    def _span(scene: Scene) -> int:
        return max(scene.pixels.shape[:2])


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


def _rigid_motion(sources: Array, places: Array) -> Array | None:
    """The (3, 2) matrix that takes (x, y, 1) to its new place, if that is all that happened."""
    step = max(min(places.shape[:2]) // 16, 1)
    before, after = (
        each[::step, ::step].reshape(-1, 3).astype(float) for each in (sources, places)
    )
    # Where nothing came in from the picture, the edge is repeated or the gap is filled.
    inside = ((before > places[0, 0]) & (before < places[-1, -1]))[:, :2].all(axis=1)
    before, after = before[inside], after[inside, :2]
    if len(before) < 6 or not np.allclose(before[:, 2], _CONSTANT, atol=1e-5):
        return None
    before[:, 2] = 1
    motion = np.linalg.lstsq(before, after)[0]
    exact = np.allclose(before @ motion, after, atol=1e-5)
    return (
        motion if exact and np.allclose(motion[:2] @ motion[:2].T, np.eye(2), atol=1e-3) else None
    )


def _moved(marks: Array, motion: Array, span: int) -> Array:
    """Landmarks move with the picture. A box stays upright, and its centre moves."""
    turn, shift = motion[:2].round(6), (span * motion[2]).round(2)
    if marks.ndim == 3:
        return marks @ turn + shift
    halves = marks[:, 2:] / 2
    return np.hstack([(marks[:, :2] + halves) @ turn + shift - halves, marks[:, 2:]])
