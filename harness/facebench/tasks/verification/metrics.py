"""Verification figures of one method, counted person by person so that they have intervals."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.results.curves import Curve, Unresolved, threshold_for
from facebench.results.statistics import Tally

PEOPLE_FOLDS = 5
# How a threshold is chosen: for an FMR, for the least FMR + FNMR, or for the fewest errors.
Rule = float | str
LEAST_SUM, FEWEST_ERRORS = "sum", "count"
_USUAL_RULES = (LEAST_SUM, FEWEST_ERRORS, 0.1, 0.01, 0.001, 0.0001)


class Errors(NamedTuple):
    """For each person, by their probes: wrong decisions, and the pairs that they are among."""

    accepts: Array
    rejects: Array
    non_mated: Array
    mated: Array
    repeats: int

    def fmr(self) -> Tally:
        return Tally(self.accepts, self.non_mated, self.non_mated / self.repeats)

    def fnmr(self) -> Tally:
        return Tally(self.rejects, self.mated, self.mated / self.repeats)

    def total(self) -> Tally:
        """FMR + FNMR. It is no surer than the scarcer kind of pair allows."""
        weight = self.mated.sum() / self.non_mated.sum()
        trials = self.mated + weight * self.non_mated
        distinct = trials * min(1, 1 / weight) / (2 * self.repeats)
        return Tally(self.rejects + weight * self.accepts, trials, distinct, scale=2)

    def right(self) -> Tally:
        pairs = self.mated + self.non_mated
        return Tally(pairs - self.accepts - self.rejects, pairs, pairs / self.repeats)


class Scored:
    """Pairs and their distances. Each claims that a probe, of `person`, shows `claimed`.

    `folds` are a benchmark's own. Without them, the people are dealt into folds.
    """

    def __init__(
        self,
        distances: Array,
        person: Array,
        claimed: Array,
        folds: Array | None = None,
        repeats: int = 1,
    ) -> None:
        self.distances, self.person, self.claimed = distances, person, claimed
        self.mated = person == claimed
        self.repeats = repeats
        self._given_folds = folds
        self._people = int(max(person.max(), claimed.max())) + 1
        self._thresholds: dict[Rule, Array | str] = {}

    def curve(self, within: Array | None = None) -> Curve:
        """Of all pairs, or of those in a mask."""
        if within is None:
            return self._whole
        mated, others = self.distances[self.mated & within], self.distances[~self.mated & within]
        if not (len(mated) and len(others)):
            raise Unresolved("it takes both mated and non-mated pairs")
        return Curve(mated, others)

    @cached_property
    def _whole(self) -> Curve:
        return self.curve(np.ones(len(self.mated), bool))

    def errors(self, thresholds: Array | float, within: Array | None = None) -> Errors:
        """At one threshold, or at one for each pair."""
        # One count of (person, mated, accepted) gives all four numbers.
        codes = self.person * 4 + self.mated * np.int8(2) + (self.distances <= thresholds)
        codes = codes if within is None else codes[within]
        counts = np.bincount(codes, minlength=4 * self._people).reshape(-1, 2, 2)
        non_mated, mated = counts.sum(axis=2).T
        if not (mated.any() and non_mated.any()):
            raise Unresolved("it takes both mated and non-mated pairs")
        return Errors(counts[:, 0, 1], counts[:, 1, 0], non_mated, mated, self.repeats)

    def eer(self, curve: Curve, within: Array | None = None) -> Tally:
        tally = self.errors(curve.eer_threshold, within).total()._replace(scale=1)
        # The crossing itself lies between two thresholds.
        return tally._replace(counts=tally.counts * (curve.eer / tally.rate if tally.rate else 1))

    def auc(self, curve: Curve, within: Array | None = None) -> Tally:
        places = np.flatnonzero(self.mated if within is None else self.mated & within)
        person = self.person[places[np.argsort(self.distances[places])]]
        wins = np.bincount(person, curve.wins, self._people)
        pairs = np.bincount(person, minlength=self._people)
        return Tally(wins, pairs, pairs / self.repeats)

    @cached_property
    def folds(self) -> Array:
        """For each pair, the fold in which it is scored."""
        return self._dealt[self.person] if self._given_folds is None else self._given_folds

    @cached_property
    def _dealt(self) -> Array:
        """For each person, a fold. Neighbours stay together, since a scheme may pair only them."""
        probed = np.bincount(self.person, minlength=self._people) > 0
        places = np.maximum(np.cumsum(probed) - 1, 0)
        return (places * min(PEOPLE_FOLDS, probed.sum()) // probed.sum()).astype(np.int8)

    def held_out(self, rule: Rule) -> Array:
        """For each pair, a threshold that was chosen without its fold or its probe's person."""
        if rule not in self._thresholds:
            self._choose({rule, *_USUAL_RULES} - self._thresholds.keys())
        if isinstance(thresholds := self._thresholds[rule], str):
            raise Unresolved(thresholds)
        return thresholds[self.folds]

    def _choose(self, rules: Iterable[Rule]) -> None:
        """All rules at once, since sorting each fold's pairs is most of the work."""
        chosen: dict[Rule, list[float]] = {rule: [] for rule in rules}
        failed: dict[Rule, str] = {}
        try:
            for others in self._other_folds():
                curve = self.curve(others)
                for rule in chosen:
                    try:
                        chosen[rule].append(self._rule(rule)(curve))
                    except Unresolved as why:
                        failed[rule] = f"too few non-mated pairs outside a fold: {why}"
        except Unresolved:
            failed = dict.fromkeys(chosen, "too few people to choose a threshold on others")
        self._thresholds |= {rule: np.array(found) for rule, found in chosen.items()}
        self._thresholds |= failed

    def _rule(self, rule: Rule) -> Callable[[Curve], float]:
        if isinstance(rule, str):
            return lambda curve: curve.best_threshold(by_count=rule == FEWEST_ERRORS)
        return lambda curve: threshold_for(rule, curve.non_mated, self.repeats)

    def _other_folds(self) -> Iterator[Array]:
        claimed = self._dealt[self.claimed] if self._given_folds is None else self.folds
        for fold in range(int(self.folds.max()) + 1):
            yield (self.folds != fold) & (claimed != fold)
