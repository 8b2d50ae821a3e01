"""A cheap check, during a run, that an image's result does not depend on its batch."""

from collections.abc import Callable

import numpy as np

from facebench.contracts.arrays import Array

DEPENDS_ON_BATCH = (
    "An image's result depends on the rest of its batch, or on chance. Take means, maxima and the "
    "like over each image, as in axis=(1, 2), or learn them in fit()."
)
# The share of a result's range by which float32 rounding may move it.
_ROUNDING = 1e-3


def agree(one: Array, other: Array, span: float | None = None) -> bool:
    """Equal beyond rounding, for results that vary over `span`, or else as `one` does."""
    slack = _ROUNDING * (np.ptp(one) if span is None else span) + 1e-5 * np.abs(one).max()
    return one.shape == other.shape and bool(np.abs(one - other).max() <= slack)


def check_batch(compute: Callable[[Array], Array], batch: Array, results: Array) -> None:
    """Compute two of a batch of three or more again, on their own and in the other order."""
    rows = batch.reshape(len(batch), -1)
    # Without the strongest image, a maximum over the batch would change too.
    weakest = np.sort(np.lexsort((rows.sum(axis=1), rows.max(axis=1)))[:2])[::-1]
    results, again = (
        np.nan_to_num(np.asarray(x, np.float64), posinf=0)
        for x in (results, compute(batch[weakest]))
    )
    if not agree(results[weakest], again, float(np.ptp(results))):
        raise ValueError(DEPENDS_ON_BATCH)
