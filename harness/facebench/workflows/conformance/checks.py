"""The contract of each kind of plugin, tried on synthetic faces."""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.datasets import Faces
from facebench.contracts.detectors import Scenes
from facebench.contracts.draws import Draws
from facebench.contracts.recognizers import Gallery
from facebench.errors import InputError, PluginError, blame
from facebench.images import to_unit
from facebench.linalg import flatten
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, resolve_one
from facebench.samples.loading import load
from facebench.samples.splits import make_split, trainings
from facebench.samples.spot_checks import DEPENDS_ON_BATCH, agree
from facebench.samples.table import Samples
from facebench.tasks.fitting import match
from facebench.views.exporting import render
from facebench.workflows.compare import run
from facebench.workflows.options import InMemory

PEOPLE = 5


def insist(condition: Any, advice: str) -> None:
    if not condition:
        raise PluginError(advice)


@cache
def sample() -> Faces:
    return resolve_one(Registry(), "dataset", f"dome:people={PEOPLE}").plugin.load()


def faces_in(group: int, colour: bool = False, step: int = 1) -> tuple[Array, Array]:
    """Images and labels from a lighting subset, as the engine would hand them over."""
    chosen = np.flatnonzero(np.asarray(sample().groups) == group)[::step]
    images = to_unit(np.asarray(sample().images)[chosen])
    if colour:
        images = images[..., None] * np.array([1, 0.8, 0.7], np.float32)
    labels = np.unique(np.asarray(sample().subjects)[chosen], return_inverse=True)[1]
    return images, labels


def untouched(call: Callable[..., Any], *arrays: Array) -> Any:
    """Call with read-only copies, and see that even a forced write did not happen."""
    copies = [array.copy() for array in arrays]
    result = call(*map(read_only, copies))
    insist(
        all(map(np.array_equal, copies, arrays)),
        "It changed its input. Work on a copy, as in images = images.copy().",
    )
    return result


def check_batches(compute: Callable[[Array], Array], count: int, randomness: str) -> Array:
    """`compute` takes the indices of a batch. Each row must depend on its own image alone."""
    everything = np.arange(count)
    whole = compute(everything)
    insist(
        agree(whole, compute(everything)),
        f"The same input gave different results. Keep no state between calls, and {randomness}.",
    )
    order = np.random.default_rng(0).permutation(count)
    insist(
        agree(whole[order], compute(order)),
        "An image's result depends on its place in the batch. Treat each image on its own, "
        f"and {randomness}.",
    )
    pieces = [compute(part) for part in np.split(everything, [1, 3])]
    insist(
        all(piece.shape[1:] == whole.shape[1:] for piece in pieces)
        and agree(whole, np.concatenate(pieces)),
        DEPENDS_ON_BATCH,
    )
    return whole


_SEEDED = "seed any randomness from a parameter"


def check_recognizer(spec: Spec) -> None:
    images, labels = faces_in(1, spec.plugin.colour)
    probes, truth = faces_in(2, spec.plugin.colour, step=4)
    gallery = _gallery(spec, images, labels)

    distances = check_batches(
        lambda at: _distances(spec, gallery, probes[at]), len(probes), _SEEDED
    )
    insist(
        agree(distances, _distances(spec, _gallery(spec, images, labels), probes)),
        f"Two fits on the same images gave different distances: {_SEEDED}.",
    )
    insist(np.ptp(distances, axis=1).any(), "Everyone is at the same distance from each probe.")

    # These probes are easy, so the true person must come out nearer than most.
    mated = distances[np.arange(len(truth)), truth, None]
    insist(
        (mated < distances).sum() >= (mated > distances).sum(),
        "The true person gets the larger values, so these look like similarities. "
        "Return distances, where lower is closer: negate them.",
    )
    flat = np.stack([np.zeros_like(probes[0]), np.ones_like(probes[0])])
    try:
        _distances(spec, gallery, flat)
    except PluginError as error:
        raise PluginError(
            f"{error}, for a black or a white probe. Real sets have them: guard each division."
        ) from error
    if spec.plugin.gram_only:
        _check_gram_claim(spec, images, labels, probes, distances)


def _check_gram_claim(
    spec: Spec, images: Array, labels: Array, probes: Array, expected: Array
) -> None:
    rows = flatten(np.concatenate([images, probes])).astype(np.float64)
    rotated = np.linalg.qr(rows.T).R.T[:, None]
    gallery = _gallery(spec, rotated[: len(images)], labels)
    insist(
        agree(expected, _distances(spec, gallery, rotated[len(images) :])),
        "It sets gram_only, but its distances depend on more than inner products. Remove that.",
    )


def _gallery(spec: Spec, images: Array, labels: Array) -> Gallery:
    with blame(spec.label, "fit"):
        model: Any = untouched(copy(spec.plugin).fit, images, labels)
    insist(hasattr(model, "enroll"), "fit() must return a model, which has an enroll() method.")
    with blame(spec.label, "enroll"):
        gallery = untouched(model.enroll, images, labels)
    insist(hasattr(gallery, "distances"), "enroll() must return a gallery, with distances().")
    return gallery


def _distances(spec: Spec, gallery: Gallery, probes: Array) -> Array:
    with blame(spec.label, "distances"), np.errstate(all="ignore"):
        found = np.array(untouched(lambda batch: match(gallery, batch, PEOPLE), probes).distances)
        if not np.isfinite(found).all():  # A run would count these as failures to acquire.
            raise ValueError("the distances hold NaN or infinity")
    return found


def check_preprocessor(spec: Spec) -> None:
    _check(spec, lambda batch, at: spec.plugin.apply(batch), "use no randomness")


def check_perturbation(spec: Spec) -> None:
    images, result = _check(
        spec,
        lambda batch, at: spec.plugin.apply(batch, Draws(at, step=spec.name)),
        "take all randomness from `draws`",
    )
    insist(result.shape == images.shape, f"It must keep the shape {images.shape[1:]}.")
    insist(
        result.min() >= 0 and result.max() <= 1,
        f"It gave pixels from {result.min():g} to {result.max():g}. End with np.clip(..., 0, 1).",
    )


def _check(
    spec: Spec, apply: Callable[[Array, Array], Array], randomness: str
) -> tuple[Array, Array]:
    faces = faces_in(4, step=9)[0]
    images = np.stack([*faces, np.zeros_like(faces[0]), np.ones_like(faces[0])])

    def compute(at: Array) -> Array:
        with blame(spec.label, "apply"), np.errstate(all="ignore"):
            result = np.array(untouched(lambda batch: apply(batch, at), images[at]), np.float32)
        insist(
            result.ndim in (3, 4) and len(result) == len(at),
            f"For {len(at)} images it must return (n, h, w) or (n, h, w, c), not {result.shape}.",
        )
        insist(
            np.isfinite(result).all(),
            "It gave NaN or infinity. Images may be black or flat: guard each division and log.",
        )
        return result

    return images, check_batches(compute, len(images), randomness)


def check_dataset(spec: Spec) -> None:
    with blame(spec.label, "load"):
        first, second = spec.plugin.load(), spec.plugin.load()
    insist(isinstance(first, Faces | Scenes), "load() must return facebench.Faces or Scenes.")
    if isinstance(first, Scenes):
        insist(len(first.images) == len(first.faces), "It needs one array of faces an image.")
        same = all(
            map(np.array_equal, [*first.images, *first.faces], [*second.images, *second.faces])
        )
    else:
        try:
            one, other = (load(Samples(_named(spec, each))) for each in (first, second))
        except InputError as error:
            raise PluginError(str(error)) from error
        same = one.census.digest == other.census.digest
    insist(same, "Two loads differ. Sort any listing of files, and seed any randomness.")


def _named(spec: Spec, faces: Faces) -> Spec:
    return Spec(spec.name, spec.label, InMemory(faces))


def check_protocol(spec: Spec) -> None:
    # Enough people for protocols that set some aside.
    people, each = 24, 10
    images = np.random.default_rng(0).integers(0, 256, (people * each, 4, 4), np.uint8)
    labels, groups = np.repeat(np.arange(people), each), np.tile(np.arange(each) // 4 + 1, people)
    data = load(Samples(_named(spec, Faces(images, labels, groups))))
    training = trainings(None, data, spec)[0][1]

    def folds() -> list[list[list[int]]]:
        rounds = make_split(data.census, spec, training, None, 0, 1).rounds
        return [
            [x.tolist() for x in (r.fold.train, r.fold.enrolled, r.fold.probes)] for r in rounds
        ]

    insist(folds() == folds(), "One seed gave different folds. Take all randomness from `rng`.")


def check_detector(spec: Spec) -> None:
    crops = faces_in(1, spec.plugin.colour)[0]
    face = faces_in(2, spec.plugin.colour)[0][0]
    height, width = face.shape[:2]
    scene = np.random.default_rng(0).uniform(0.3, 0.36, (3 * height, 4 * width, *face.shape[2:]))
    scene = scene.astype(np.float32)
    scene[height : 2 * height, 2 * width : 3 * width] = face

    def boxes() -> np.ndarray:
        with blame(spec.label, "fit"):
            finder = untouched(lambda batch: spec.plugin.fit(list(batch)), crops)
        for name in ("find", "window", "threshold"):
            insist(hasattr(finder, name), f"fit() must return a finder, which has `{name}`.")
        with blame(spec.label, "find"):
            insist(not len(untouched(finder.find, scene[:3, :3])), "It found a face in 3x3 pixels.")
            return np.asarray(untouched(finder.find, scene), float)

    found = boxes()
    insist(
        found.shape[1:] == (5,), f"find() must give rows of x, y, w, h, score, not {found.shape}."
    )
    insist(np.isfinite(found).all(), "find() gave NaN or infinity: guard each division.")
    insist((found[:, 2:4] > 0).all(), "Each box needs a width and a height above 0.")
    insist((np.diff(found[:, 4]) <= 0).all(), "Put the best box first. A higher score is better.")
    insist(not len(found) or agree(found, boxes()), "Two fits differ: seed any randomness.")


def check_exporter(spec: Spec) -> None:
    recognizers = ["euclidean", "eigen:components=99"]  # One finishes, and one is skipped.
    results = run(recognizers, sample(), test="2,3", keep_scores=True, cache=False)
    before = results.rows()
    content = render(results, spec)
    insist(content, "export() returned nothing.")
    insist(results.rows() == before, "export() changed the results. Only read them.")
    insist(content == render(results, spec), "Two exports differ. Leave out dates and random ids.")
    insist(
        all(x.startswith(".") and x == x.lower() for x in getattr(spec.plugin, "extensions", ())),
        'Write extensions as a tuple, in lower case with the dot: extensions = (".txt",).',
    )
