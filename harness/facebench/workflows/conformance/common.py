"""The faces that plugins are tried on, and the checks that several kinds share."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.datasets import Faces
from facebench.engine.spot_checks import DEPENDS_ON_BATCH, agree
from facebench.errors import PluginError
from facebench.images import to_unit
from facebench.registry import Registry
from facebench.specs import resolve_one

PEOPLE = 5


def require(condition: Any, advice: str) -> None:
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
    require(
        all(map(np.array_equal, copies, arrays)),
        "It changed its input. Work on a copy, as in images = images.copy().",
    )
    return result


def check_batches(compute: Callable[[Array], Array], count: int, randomness: str) -> Array:
    """`compute` takes the indices of a batch. Each row must depend on its own image alone."""
    everything = np.arange(count)
    whole = compute(everything)
    require(
        agree(whole, compute(everything)),
        f"The same input gave different results. Keep no state between calls, and {randomness}.",
    )
    order = np.random.default_rng(0).permutation(count)
    require(
        agree(whole[order], compute(order)),
        "An image's result depends on its place in the batch. Treat each image on its own, "
        f"and {randomness}.",
    )
    pieces = [compute(part) for part in np.split(everything, [1, 3])]
    require(
        all(piece.shape[1:] == whole.shape[1:] for piece in pieces)
        and agree(whole, np.concatenate(pieces)),
        DEPENDS_ON_BATCH,
    )
    return whole
