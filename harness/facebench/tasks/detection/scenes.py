"""A set of scenes, checked, and its marks as a perturbation moves them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.detectors import Scenes
from facebench.contracts.protocols import Census, Fold
from facebench.errors import InputError, PluginError, blame, counted
from facebench.images import fingerprint, stored_form, to_unit
from facebench.registry.discovery import BUILT_IN
from facebench.registry.specs import Spec
from facebench.results.entries import POOLED
from facebench.samples.labels import checked_labels, numbered
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Photos, Pixels
from facebench.samples.search import AUTOMATIC, FaceSizes, outside
from facebench.samples.splits import Round, Split
from facebench.tasks.detection.metrics import as_boxes
from facebench.tasks.inputs import Request

_BUMP_RADIUS = 2
_BUMPS = np.array([(0.35, 0.4), (0.62, 0.37), (0.55, 0.64)])  # as shares of the width and height


@dataclass(frozen=True, eq=False)
class SceneSplit(Split):
    """Every photo is probed, and is a cluster of its own for the statistics."""

    faces: Sequence[Array] = ()  # for each photo, boxes or landmarks
    ignored: Sequence[Array] = ()
    sizes: FaceSizes = AUTOMATIC

    @cached_property
    def digest(self) -> str:
        return repr((self.census.digest, self.sizes, self.rounds[0].repeats))


def photo_census(
    title: str, names: Sequence[str], parts: Sequence[str], notes: Sequence[str], digest: str
) -> Census:
    each = np.arange(len(names), dtype=np.int32)
    part_names, numbers = numbered(parts) if parts else ((), 0 * each)
    return Census(
        tuple(names),
        each,
        part_names,
        numbers,
        tuple(names),
        each,
        "",
        title,
        "part",
        tuple(notes),
        digest,
    )


def load_scenes(dataset: Spec, sizes: FaceSizes, repeats: int) -> tuple[SceneSplit, Photos]:
    """It reads every photograph, so that a bad one is refused before any search."""
    label = dataset.label
    with blame(label, "load"):
        scenes = dataset.plugin.load()
        if not isinstance(scenes, Scenes):
            raise InputError(
                f"{label} is not a set of photos with marked faces. Give those as "
                "-d scenes:path=FILE, and crops to learn from as --faces."
            )
        count = len(scenes.images)
        for what in ("faces", "names", "groups", "ignored"):
            if (given := getattr(scenes, what)) is not None and len(given) != count:
                raise InputError(f"{label} has {count} images, and {what} for {len(given)}.")
        names = tuple(scenes.names or (f"image {at + 1}" for at in range(count)))
        state, faces, ignored = xxhash.xxh3_128(), [], []
        for at, name in enumerate(f"{label}: {name}" for name in names):
            pixels = stored_form(np.asarray(scenes.images[at]), name)
            faces.append(_marks(scenes.faces[at], name))
            ignored.append(_marks(() if scenes.ignored is None else scenes.ignored[at], name))
            if outside(as_boxes(faces[-1]), pixels).any():
                raise InputError(
                    f"{name} is {pixels.shape[1]}x{pixels.shape[0]}, and a face is marked "
                    "outside it. "
                    "Was it resized or turned after it was marked?"
                )
            state.update(
                f"{fingerprint(pixels)} {faces[-1].tolist()} {ignored[-1].tolist()}".encode()
            )
    if not (marked := sum(map(len, faces))):
        raise InputError(f"{label} marks no face, so there is no recall to measure.")
    parts = checked_labels(() if scenes.groups is None else scenes.groups, "part", label, names)
    if POOLED in parts:
        raise InputError(f"{label} has a part named {POOLED!r}, which means every part.")
    census = photo_census(
        scenes.title or dataset.name, names, parts, scenes.notes, state.hexdigest()
    )
    every = Round(Fold(census.labels[:0], census.labels), 0, tuple(range(repeats)))
    split = SceneSplit(
        census,
        (every,),
        "",
        tuple(range(len(census.group_names))),
        (f"Over {repeats} repeats: faces are summed, and false alarms are per repeat",)
        * (repeats > 1),
        f"{census.title}: {counted(marked, 'face')} in {counted(count, 'photo')}",
        faces=faces,
        ignored=ignored,
        sizes=sizes,
    )
    return split, Photos(scenes.images, census.digest, dataset.source == BUILT_IN)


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


def moved_marks(
    split: SceneSplit, pipeline: Pipeline, request: Request, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """The faces and the ignored boxes of one perturbed photo.

    A face that has left it is ignored.
    """
    (photo,) = request.images.tolist()
    faces, ignored = split.faces[photo], split.ignored[photo]
    if not any(hasattr(step.plugin, "transform") for step in request.perturb):
        return faces, ignored
    for place, step in enumerate(request.perturb):
        if hasattr(step.plugin, "transform"):
            draws = pipeline.draws(request.images, request.perturb, place, request.repeat)
            with blame(step.label, "transform"):
                transform = np.asarray(step.plugin.transform((1, *shape), draws), float)
                if transform.shape != (1, 2, 3) or not np.isfinite(transform).all():
                    raise ValueError(
                        f"it must return finite numbers, (n, 2, 3), not {transform.shape}"
                    )
            faces, ignored = _moved(faces, transform[0]), _moved(ignored, transform[0])
    boxes = as_boxes(faces)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    gone = ((centres < 0) | (centres > shape[1::-1])).any(axis=1)
    return faces[~gone], np.vstack([ignored, boxes[gone]])


def _moved(marks: Array, transform: Array) -> Array:
    """Landmarks move with the picture.

    A box stays upright: its centre moves, and its sides scale.
    """
    linear, shift = transform[:, :2], transform[:, 2]
    if marks.ndim == 3:
        return marks @ linear.T + shift
    sides = marks[:, 2:] * np.linalg.norm(linear, axis=0)
    return np.hstack([(marks[:, :2] + marks[:, 2:] / 2) @ linear.T + shift - sides / 2, sides])


def check_stays_put(step: Spec, photo: Array) -> None:
    """Refuse a third party's perturbation that moves pixels without saying so.

    Three spots are changed in turn, under the same noise. The result must change where they are.
    """
    if not step.third_party or hasattr(step.plugin, "transform"):
        return

    def perturbed(image: Array) -> Array:
        made = Pipeline(Pixels(image[None])).perturbed(np.array([0]), (step,), 0)[0]
        return np.atleast_3d(to_unit(made))

    size, plain = np.array(photo.shape[1::-1]), perturbed(photo := to_unit(photo))
    for x, y in (_BUMPS * size).astype(int):
        bumped = photo.copy()
        spot = bumped[
            max(y - _BUMP_RADIUS, 0) : y + _BUMP_RADIUS + 1,
            max(x - _BUMP_RADIUS, 0) : x + _BUMP_RADIUS + 1,
        ]
        spot[...] = spot.mean() < 0.5
        change = np.abs(perturbed(bumped) - plain).sum(axis=2)
        rows, columns = np.nonzero(change > max(change.max() / 2, 0.05))
        # A change all over, as from scaling by the brightest pixel, tells nothing.
        if 0 < len(rows) < change.size / 20 and np.hypot(columns - x, rows - y).min() > max(
            3, size.max() / 200
        ):
            raise PluginError(
                f"{step.label} moves pixels, so the marked faces would be in the wrong "
                "place. Give it "
                "a transform(shape, draws) that returns each image's 2x3 matrix."
            )
