"""The contracts of preprocessors and perturbations."""

from collections.abc import Callable

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.draws import Draws
from facebench.errors import blame
from facebench.specs import Spec
from facebench.workflows.conformance.common import check_batches, faces_in, require, untouched


def check_preprocessor(spec: Spec) -> None:
    _check(spec, lambda batch, at: spec.plugin.apply(batch), "use no randomness")


def check_perturbation(spec: Spec) -> None:
    images, result = _check(
        spec,
        lambda batch, at: spec.plugin.apply(batch, Draws(at, step=spec.name)),
        "take all randomness from `draws`",
    )
    require(result.shape == images.shape, f"It must keep the shape {images.shape[1:]}.")
    require(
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
        require(
            result.ndim in (3, 4) and len(result) == len(at),
            f"For {len(at)} images it must return (n, h, w) or (n, h, w, c), not {result.shape}.",
        )
        require(
            np.isfinite(result).all(),
            "It gave NaN or infinity. Images may be black or flat: guard each division and log.",
        )
        return result

    return images, check_batches(compute, len(images), randomness)
