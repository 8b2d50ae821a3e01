"""The ROC of mated and non-mated distances.

A claim is accepted when its distance is at most the threshold.
"""

import math
from functools import cached_property
from typing import Literal

import numpy as np

from facebench.contracts.arrays import Array

FARTHEST = float(np.finfo(float).max)


class Unresolved(Exception):
    """There are too few pairs or people for a figure. The message says what it would take."""


class Curve:
    """The ROC of mated and non-mated distances. There must be some of each.

    An infinite distance is a failure to acquire, which no threshold accepts.

    Where there are too many non-mated pairs to hold, `others` is their number, and `non_mated` has
    only the nearest. `counted` has thresholds beyond those, and how many pairs each accepts. If
    they are the `cuts` of the mated distances, the ROC is still exact.
    """

    def __init__(
        self,
        mated: Array,
        non_mated: Array,
        others: int | None = None,
        counted: tuple[Array, Array] | None = None,
    ) -> None:
        non_mated.sort()  # In place: a copy of millions takes as long.
        self.mated, self.non_mated = np.sort(mated), non_mated
        self.others = len(non_mated) if others is None else others
        self._held, self._accepted = len(non_mated), np.zeros(0, int)
        if counted:  # Each of these thresholds stands for the pairs that it is the first to accept.
            rises = np.diff(counted[1], prepend=self._held) > 0
            self.non_mated = np.concatenate([self.non_mated, counted[0][rises]])
            self._accepted = counted[1][rises]

    def _accepts(
        self, thresholds: Array | float, side: Literal["left", "right"] = "right"
    ) -> Array:
        places = np.searchsorted(self.non_mated, thresholds, side)
        if not len(self._accepted):
            return np.asarray(places)
        beyond = self._accepted[np.maximum(places - self._held - 1, 0)]
        return np.where(places > self._held, beyond, places)

    def errors(self, thresholds: Array | float) -> tuple[Array, Array]:
        """How many false accepts and false rejects each threshold gives."""
        thresholds = np.minimum(thresholds, FARTHEST)
        rejects = len(self.mated) - np.searchsorted(self.mated, thresholds, "right")
        return self._accepts(thresholds), rejects

    def threshold_for(self, false_rate: float, repeats: int = 1) -> float:
        """The highest threshold that accepts at most this share of the non-mated pairs."""
        if self.others / repeats * false_rate < 1 - 1e-9:
            raise Unresolved(
                f"it takes {math.ceil(1 / false_rate - 1e-9):,} to choose the threshold, "
                f"and there are {self.others // repeats:,}"
            )
        return self.threshold_accepting(int(false_rate * self.others + 1e-9))

    def threshold_accepting(self, most: int) -> float:
        """The highest that accepts at most so many non-mated pairs."""
        if most >= self._held:
            most = self._held + int(np.searchsorted(self._accepted, most, "right"))
        return (
            float(np.nextafter(self.non_mated[most], -np.inf))
            if most < len(self.non_mated)
            else FARTHEST
        )

    def rates(self, thresholds: Array | float) -> tuple[Array, Array]:
        """FMR and FNMR."""
        accepts, rejects = self.errors(thresholds)
        return accepts / self.others, rejects / len(self.mated)

    def polyline(self, most: int | None = None) -> tuple[Array, Array]:
        """FMR and FNMR at the corners, from (0, 1) to (1, 0). Ties make slanted segments.

        With `most`, corners are left out, fewest near the ends, until about that many remain.
        """
        corners = np.unique(self.mated)
        if most and len(corners) > most:
            places = np.geomspace(1, len(corners), most // 2).astype(int)
            corners = corners[np.union1d(places - 1, len(corners) - places)]
        fmr, fnmr = self.rates(_at_and_below(corners))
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
        """For each mated pair, the share of the non-mated that are farther. A tie counts half."""
        nearer = (self._accepts(self.mated, "left") + self._accepts(self.mated)) / 2
        return (1 - nearer / self.others) * (self.mated < np.inf)

    @property
    def auc(self) -> float:
        """The chance that a mated pair is closer than a non-mated one. A tie counts half."""
        return float(self.wins.mean())

    def best_threshold(self, by_count: bool = False) -> float:
        """The one with the least FMR + FNMR, or the fewest errors: midway between two distances."""
        below_all = np.nextafter(min([self.mated[0], *self.non_mated[:1]]), -np.inf)
        candidates = np.concatenate([[below_all], self.mated[self.mated < np.inf]])
        accepts, rejects = self.errors(candidates)
        if not by_count:  # In whole numbers, so that equal sums are equal.
            accepts *= len(self.mated)
            rejects *= self.others
        accepts += rejects
        best = candidates[accepts.argmin()]
        above = [
            each[at]
            for each in (self.mated, self.non_mated)
            if (at := np.searchsorted(each, best, "right")) < len(each)
        ]
        middle = (best + min(above, default=best)) / 2
        return float(middle if middle < min(above, default=best) else best)


def cuts(mated: Array, edge: float) -> Array:
    """The thresholds, from `edge` on, whose false accepts settle every corner of the ROC."""
    return np.append(_at_and_below(np.unique(mated[(mated >= edge) & (mated < np.inf)])), FARTHEST)


def _at_and_below(distances: Array) -> Array:
    return np.column_stack([np.nextafter(distances, -np.inf), distances]).ravel()
