"""What is kept of each probe, and the rates that follow from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.linalg import distinct
from facebench.results.statistics import PairCounts, Tally, probes_key, spread
from facebench.samples.splits import Split

TOP = 5
# Distances this close, relatively, differ only by float64 rounding.
TIE = 1e-9
# The rank of a probe that could not be compared with its own person: beyond any gallery.
FAILED = 2**31 - 1

TRIAL = np.dtype(
    [
        ("image", "<i4"),  # the probe, as an index into the dataset
        ("repeat", "<i4"),
        ("fold", "<i4"),
        ("rank", "<i4"),  # of the true person, from 1; 0 if they are not enrolled
        ("mated", "<f8"),  # the distance to the true person; NaN if not enrolled
        ("top_people", "<i4", TOP),  # nearest first; -1 beyond the size of the gallery
        ("top_distances", "<f8", TOP),
        ("match_image", "<i4"),  # the gallery image of top_people[0] that matched; -1 if unknown
        ("mate_image", "<i4"),  # the same for the true person
    ]
)


def blank_trials(mated: Array) -> Array:
    """Trials with these distances to the true person, and no answer yet."""
    trials = np.zeros(len(mated), TRIAL)
    trials["mated"] = mated
    trials["match_image"] = trials["mate_image"] = trials["top_people"] = -1
    trials["top_distances"] = [np.inf] + [np.nan] * (TOP - 1)
    return trials


def tie_limits(mated: Array) -> Array:
    """The greatest distance that ties with each."""
    return mated + TIE * np.abs(mated)


def rank_probes(distances: Array, mates: Array) -> Array:
    """Trials from (probes, people) distances and each probe's own column, or -1 if it has none.

    A tie counts against the true person, and so does a failure, which is an infinite distance.
    `top_people` holds columns.
    """
    distances = np.array(distances, np.float64, order="C")
    probes = np.arange(len(distances))
    enrolled = mates >= 0
    mated = np.where(enrolled, distances[probes, mates], np.nan)
    limits, trials = tie_limits(mated), blank_trials(mated)
    trials["rank"] = np.count_nonzero(distances <= limits[:, None], axis=1)
    trials["rank"][mated == np.inf] = FAILED

    # For the order alone, put the true person behind all who tie with them.
    distances[probes[enrolled], mates[enrolled]] = np.nextafter(limits[enrolled], np.inf)
    for place in range(min(TOP, distances.shape[1])):
        nearest = distances.argmin(axis=1)
        least = distances[probes, nearest]
        trials["top_people"][:, place] = np.where(least < np.inf, nearest, -1)
        trials["top_distances"][:, place] = np.where(
            least < np.inf, np.where(nearest == mates, mated, least), np.nan if place else np.inf
        )
        distances[probes, nearest] = np.inf
    return trials


def share_farther(trials: Array, people: int) -> Array:
    """For each enrolled probe, the share of the other people who are farther than its own."""
    trials = trials[(trials["rank"] > 0) & (trials["rank"] < FAILED)]
    # A tie tells nothing, though it counts against the true person.
    tied = (trials["top_distances"] == trials["mated"][:, None]).sum(axis=1) > 1
    return np.where(tied, 0.5, (people - trials["rank"]) / max(people - 1, 1))[
        : len(trials) * (people > 1)
    ]


class Probes:
    """A split's trials by group and person. Results come for each of a cell's `groups`."""

    def __init__(self, split: Split, groups: Sequence[str], trials: Array) -> None:
        census = split.census
        self._masks = [split.within([group]) for group in groups[:-1]]
        # People who are only ever enrolled, such as a million distractors, are left out.
        people = distinct(census.labels[trials["image"]])
        self._people, self._codes = len(people), np.zeros(len(census), int)
        self._codes[trials["image"]] = np.searchsorted(people, census.labels[trials["image"]])
        self._images, self._enrolled = trials["image"].copy(), trials["rank"] > 0
        images = self._images[self._enrolled]
        self._trials = self._counted(images)
        self._distinct = self._counted(distinct(images))
        self.totals = self._trials.sum(axis=1).tolist()
        self.unenrolled = self.all(~self._enrolled)
        self.key = probes_key(census, images)
        # A spread is over repeats, or else over folds, unless those are single probes.
        by_fold = not trials["repeat"][-1] and trials["fold"][-1] + 1 < len(trials)
        self._parts = trials["fold" if by_fold else "repeat"]

    def _counted(self, images: Array) -> Array:
        parts = (*(images[mask[images]] for mask in self._masks), images)
        return np.array([np.bincount(self._codes[part], minlength=self._people) for part in parts])

    def all(self, events: Array) -> list[int]:
        """How many trials an event happens to."""
        return self._counted(self._images[events]).sum(axis=1).tolist()

    def false_alarms(self, events: Array) -> PairCounts:
        """An event of the unenrolled probes, of all groups together."""
        strangers = self._images[~self._enrolled]
        counts = self._counted(self._images[events & ~self._enrolled])[-1]
        repeats = max(len(strangers) // max(len(distinct(strangers)), 1), 1)
        return PairCounts(counts, self._counted(strangers)[-1], repeats)

    def enrolled(self, events: Array) -> list[int]:
        return self.all(events & self._enrolled)

    def rates(self, events: Array) -> list[dict[str, Any]]:
        """How often an event, given for each trial, happens to the enrolled probes."""
        counts = self._counted(self._images[events & self._enrolled])
        rates: list[dict[str, Any]] = []
        for at, (count, probes) in enumerate(zip(counts.sum(1).tolist(), self.totals, strict=True)):
            rate = {"value": count / probes if probes else None, "probes": probes, "events": count}
            if probes:
                rate["tally"] = Tally(counts[at], self._trials[at], self._distinct[at], self.key)
            if probes and self._parts[-1]:
                inside = self._enrolled
                if at < len(self._masks):
                    inside = inside & self._masks[at][self._images]
                rate["spread"] = spread(events[inside], self._parts[inside])
            rates.append(rate)
        return rates


def cmc(ranks: Array, people: int) -> Array:
    """The share of enrolled probes whose person is among the nearest 1, 2, ... `people`."""
    return np.cumsum(
        np.bincount(ranks[ranks <= people], minlength=people + 1)[1:]
    ) / np.count_nonzero(ranks)


def confusion(truths: Array, answers: Array, people: int) -> tuple[Array, Array, Array]:
    """The true person, the answer and the count, for each combination that occurs.

    Where there was no answer, it is `people`.
    """
    codes = truths.astype(np.int64) * (people + 1) + answers % (people + 1)
    codes, counts = np.unique(codes, return_counts=True)
    return codes // (people + 1), codes % (people + 1), counts
