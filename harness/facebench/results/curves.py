"""The ROC of mated and non-mated distances.

A claim is accepted when its distance is at most the threshold.
"""

import math
from functools import cached_property

import numpy as np

from facebench.contracts.arrays import Array

FARTHEST = float(np.finfo(float).max)


class Unresolved(Exception):
    """There are too few pairs or people for a figure. The message says what it would take."""


def threshold_for(false_rate: float, strangers: Array, repeats: int = 1) -> float:
    """The highest threshold that accepts at most this share of the sorted non-mated distances."""
    if len(strangers) / repeats * false_rate < 1 - 1e-9:
        raise Unresolved(
            f"it takes {math.ceil(1 / false_rate - 1e-9):,} to choose the threshold, "
            f"and there are {len(strangers) // repeats:,}"
        )
    return float(np.nextafter(strangers[int(false_rate * len(strangers) + 1e-9)], -np.inf))


class Curve:
    """The ROC of mated and non-mated distances. There must be some of each.

    An infinite distance is a failure to acquire, which no threshold accepts.
    """

    def __init__(self, mated: Array, non_mated: Array) -> None:
        self.mated, self.non_mated = np.sort(mated), np.sort(non_mated)

    def errors(self, thresholds: Array | float) -> tuple[Array, Array]:
        """How many false accepts and false rejects each threshold gives."""
        thresholds = np.minimum(thresholds, FARTHEST)
        return (
            np.searchsorted(self.non_mated, thresholds, "right"),
            len(self.mated) - np.searchsorted(self.mated, thresholds, "right"),
        )

    def rates(self, thresholds: Array | float) -> tuple[Array, Array]:
        """FMR and FNMR."""
        accepts, rejects = self.errors(thresholds)
        return accepts / len(self.non_mated), rejects / len(self.mated)

    def polyline(self, most: int | None = None) -> tuple[Array, Array]:
        """FMR and FNMR at the corners, from (0, 1) to (1, 0). Ties make slanted segments.

        With `most`, corners are left out, fewest near the ends, until about that many remain.
        """
        corners = np.unique(self.mated)
        if most and len(corners) > most:
            places = np.geomspace(1, len(corners), most // 2).astype(int)
            corners = corners[np.union1d(places - 1, len(corners) - places)]
        fmr, fnmr = self.rates(np.column_stack([np.nextafter(corners, -np.inf), corners]).ravel())
        last_fmr, last_fnmr = self.rates(FARTHEST)
        return np.concatenate([[0], fmr, [last_fmr]]), np.concatenate([[1], fnmr, [last_fnmr]])

    @cached_property
    def eer_threshold(self) -> float:
        """The least distance at which FMR has reached FNMR."""

        def first_past(distances: Array) -> float:
            from bisect import bisect_left

            at = bisect_left(distances, True, key=lambda x: bool(np.greater_equal(*self.rates(x))))
            return float(distances[at]) if at < len(distances) else math.inf

        return min(first_past(self.mated), first_past(self.non_mated), FARTHEST)

    @property
    def eer(self) -> float:
        """Where FMR and FNMR cross on the polyline."""
        ends = np.array([np.nextafter(self.eer_threshold, -np.inf), self.eer_threshold])
        fmr, fnmr = self.rates(ends)
        before, after = fnmr - fmr
        if after > 0:  # So many failed that FNMR never comes down to FMR.
            return float(fnmr[1])
        return float(fmr[0] + (fmr[1] - fmr[0]) * before / (before - after))

    @property
    def wins(self) -> Array:
        """For each mated pair, the share of the non-mated that are farther."""
        return (1 - share_below(self.non_mated, self.mated)) * (self.mated < np.inf)

    @property
    def auc(self) -> float:
        """The chance that a mated pair is closer than a non-mated one. A tie counts half."""
        return float(self.wins.mean())

    def best_threshold(self, by_count: bool = False) -> float:
        """The one with the least FMR + FNMR, or the fewest errors: midway between two distances."""
        below_all = np.nextafter(min(self.mated[0], self.non_mated[0]), -np.inf)
        candidates = np.concatenate([[below_all], self.mated[self.mated < np.inf]])
        accepts, rejects = self.errors(candidates)
        if not by_count:  # In whole numbers, so that equal sums are equal.
            accepts *= len(self.mated)
            rejects *= len(self.non_mated)
        accepts += rejects
        best = candidates[accepts.argmin()]
        above = [
            each[at]
            for each in (self.mated, self.non_mated)
            if (at := np.searchsorted(each, best, "right")) < len(each)
        ]
        middle = (best + min(above, default=best)) / 2
        return float(middle if middle < min(above, default=best) else best)


def share_below(ordered: Array, values: Array) -> Array:
    """For each value, the share of the sorted distances that are less. A tie counts half."""
    below = np.searchsorted(ordered, values, "left")
    below += np.searchsorted(ordered, values, "right")
    return below / (2 * len(ordered))
