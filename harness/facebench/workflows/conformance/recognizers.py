"""The contract of a recognizer."""

from copy import copy
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.recognizers import Gallery
from facebench.engine.fitting import match
from facebench.engine.spot_checks import agree
from facebench.errors import PluginError, blame
from facebench.linalg import flatten
from facebench.specs import Spec
from facebench.workflows.conformance.common import (
    PEOPLE,
    check_batches,
    faces_in,
    require,
    untouched,
)

_SEEDED = "seed any randomness from a parameter"


def check_recognizer(spec: Spec) -> None:
    images, labels = faces_in(1, spec.plugin.colour)
    probes, truth = faces_in(2, spec.plugin.colour, step=4)
    gallery = _gallery(spec, images, labels)

    distances = check_batches(
        lambda at: _distances(spec, gallery, probes[at]), len(probes), _SEEDED
    )
    require(
        agree(distances, _distances(spec, _gallery(spec, images, labels), probes)),
        f"Two fits on the same images gave different distances: {_SEEDED}.",
    )
    require(np.ptp(distances, axis=1).any(), "Everyone is at the same distance from each probe.")

    # These probes are easy, so the true person must come out nearer than most.
    mated = distances[np.arange(len(truth)), truth, None]
    require(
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
    require(
        agree(expected, _distances(spec, gallery, rotated[len(images) :])),
        "It sets gram_only, but its distances depend on more than inner products. Remove that.",
    )


def _gallery(spec: Spec, images: Array, labels: Array) -> Gallery:
    with blame(spec.label, "fit"):
        model: Any = untouched(copy(spec.plugin).fit, images, labels)
    require(hasattr(model, "enroll"), "fit() must return a model, which has an enroll() method.")
    with blame(spec.label, "enroll"):
        gallery = untouched(model.enroll, images, labels)
    require(hasattr(gallery, "distances"), "enroll() must return a gallery, with distances().")
    return gallery


def _distances(spec: Spec, gallery: Gallery, probes: Array) -> Array:
    with blame(spec.label, "distances"), np.errstate(all="ignore"):
        return np.array(untouched(lambda batch: match(gallery, batch, PEOPLE), probes).distances)
