"""Rates of identification, from each probe's rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.metrics.uncertainty import Tally


class Probes:
    """A split's trials by group and person. Results come for each of `groups`, then for all."""

    def __init__(self, census: Census, groups: Sequence[int], trials: Array) -> None:
        self._census, self._groups = census, list(groups)
        self._codes = census.groups * len(census.people) + census.labels
        self._images, self._enrolled = trials["image"].copy(), trials["rank"] > 0
        images = self._images[self._enrolled]
        self._trials = self._counted(images)
        self._distinct = self._counted(np.flatnonzero(np.bincount(images)))
        self._totals = self._trials.sum(axis=1).tolist()
        self.unenrolled: list[int] = self._counted(self._images[~self._enrolled]).sum(1).tolist()
        self.key = probes_key(census, images)
        # A spread is over repeats, or else over folds, unless those are single probes.
        by_fold = not trials["repeat"][-1] and trials["fold"][-1] + 1 < len(trials)
        self._parts = trials["fold" if by_fold else "repeat"]

    def _counted(self, images: Array) -> Array:
        shape = max(len(self._census.group_names), 1), len(self._census.people)
        counts = np.bincount(self._codes[images], minlength=shape[0] * shape[1]).reshape(shape)
        return np.concatenate([counts[self._groups], counts.sum(axis=0, keepdims=True)])

    def rates(self, events: Array, key: object) -> list[dict[str, Any]]:
        """How often an event, given for each trial, happens to the enrolled probes."""
        counts = self._counted(self._images[events & self._enrolled])
        rates: list[dict[str, Any]] = []
        for at, (count, probes) in enumerate(
            zip(counts.sum(1).tolist(), self._totals, strict=True)
        ):
            rate = {"value": count / probes if probes else None, "probes": probes, "events": count}
            if probes:
                rate["tally"] = Tally(counts[at], self._trials[at], self._distinct[at], key)
            if probes and self._parts[-1]:
                inside = self._enrolled
                if at < len(self._groups):
                    inside = inside & (self._census.groups[self._images] == self._groups[at])
                rate["spread"] = spread(events[inside], self._parts[inside])
            rates.append(rate)
        return rates


def probes_key(census: Census, *arrays: Array) -> tuple[str, ...]:
    """Equal for cells that were asked the same questions about the same images."""
    return census.digest, *(xxhash.xxh3_64_hexdigest(x.astype(np.int32).data) for x in arrays)


def cmc(ranks: Array, people: int) -> Array:
    """The share of enrolled probes whose person is among the nearest 1, 2, ... `people`."""
    return np.cumsum(
        np.bincount(ranks[ranks <= people], minlength=people + 1)[1:]
    ) / np.count_nonzero(ranks)


def spread(events: Array, parts: Array) -> float | None:
    """The sample standard deviation of a rate over parts, if there are several."""
    sizes = np.bincount(parts)
    rates = np.bincount(parts, events)[sizes > 0] / sizes[sizes > 0]
    if len(rates) < 2:
        return None
    return float(rates.std(ddof=1)) if np.ptp(rates) else 0.0


def confusion(truths: Array, answers: Array, people: int) -> tuple[Array, Array, Array]:
    """The true person, the answer and the count, for each combination that occurs.

    Where there was no answer, it is `people`.
    """
    codes = truths.astype(np.int64) * (people + 1) + answers % (people + 1)
    codes, counts = np.unique(codes, return_counts=True)
    return codes // (people + 1), codes % (people + 1), counts
