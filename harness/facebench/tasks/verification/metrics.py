"""Verification figures of one method, counted person by person so that they have intervals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.linalg import blocks
from facebench.results.curves import Curve, Unresolved
from facebench.results.statistics import PairCounts, Tally, at_estimated_threshold

PEOPLE_FOLDS = 5
# How a threshold is chosen: for an FMR, for the least FMR + FNMR, or for the fewest errors.
Rule = float | str
LEAST_SUM, FEWEST_ERRORS = "sum", "count"
_USUAL_RULES = (LEAST_SUM, FEWEST_ERRORS, 0.1, 0.01, 0.001, 0.0001)
NEEDS_BOTH = "it takes both mated and non-mated pairs"
_BEYOND_THE_HELD = (
    "its thresholds may lie beyond the nearest non-mated pairs, which are all that so large a run "
    "holds. Use tar@, eer or best-total"
)


class Omitted(NamedTuple):
    """What is known of the non-mated pairs, where only those nearer than `edge` are held."""

    edge: float
    cuts: Array  # thresholds beyond it
    accepted: Array  # by each of those
    references: Array  # how many each person has
    probes: Array
    once: bool  # whether the two are the same samples, so that a pair is only taken one way round

    def by_person(self, among: Array | bool = True) -> tuple[Array, Array]:
        """How many non-mated pairs `among` some people have each as the probe, and as the claim."""
        references, probes = self.references * among, self.probes * among
        if self.once:  # The earlier person is the one who is claimed.
            earlier, later = np.cumsum(references) - references, probes.sum() - np.cumsum(probes)
            return probes * earlier, references * later
        return probes * (references.sum() - references), references * (probes.sum() - probes)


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

    def tar(self) -> Tally:
        return self.fnmr()._replace(counts=self.mated - self.rejects)

    def total(self) -> Tally:
        """FMR + FNMR. It is no surer than the scarcer kind of pair allows."""
        weight = self.mated.sum() / self.non_mated.sum()
        trials = self.mated + weight * self.non_mated
        distinct = trials * min(1, 1 / weight) / (2 * self.repeats)
        return Tally(self.rejects + weight * self.accepts, trials, distinct, scale=2)

    def right(self) -> Tally:
        pairs = self.mated + self.non_mated
        return Tally(pairs - self.accepts - self.rejects, pairs, pairs / self.repeats)


@dataclass(eq=False)
class Scored:
    """Pairs and their distances. Each claims that a probe, of `person`, shows `claimed`."""

    distances: Array
    person: Array
    claimed: Array
    given_folds: Array | None = None  # a benchmark's own. Without them, the people are dealt.
    repeats: int = 1
    people: int = 0  # in the dataset
    omitted: Omitted | None = None

    def __post_init__(self) -> None:
        self.mated = self.person == self.claimed
        self.people = self.people or int(max(self.person.max(), self.claimed.max())) + 1
        self._thresholds: dict[Rule, Array | str] = {}

    def within(self, mask: Array, omitted: Omitted | None = None) -> "Scored":
        columns = self.distances[mask], self.person[mask], self.claimed[mask]
        return Scored(*columns, None, self.repeats, self.people, omitted)

    @cached_property
    def _mates(self) -> Array:
        return np.flatnonzero(self.mated)

    @property
    def counts(self) -> tuple[int, int]:
        """Of mated and of non-mated pairs."""
        mated = len(self._mates)
        return mated, int(self._as_probe.sum()) if self.omitted else len(self.mated) - mated

    @property
    def failed(self) -> int:
        """How many pairs have an image that failed to acquire."""
        unheld = self.counts[1] - int(self.omitted.accepted[-1]) if self.omitted else 0
        return int(np.count_nonzero(self.distances == np.inf)) + unheld

    @cached_property
    def curve(self) -> Curve:
        if not all(self.counts):
            raise Unresolved(NEEDS_BOTH)
        counted = self.omitted and (self.omitted.cuts, self.omitted.accepted)
        mated, others = self.distances[self._mates], self.distances[~self.mated]
        return Curve(mated, others, self.counts[1], counted)

    def _tallied(self, people: Array) -> Array:
        counts = np.zeros(self.people, int)
        for part in blocks(len(people), max(self.people, 1 << 18)):  # bincount copies what it gets.
            counts += np.bincount(people[part], minlength=self.people)
        return counts

    @cached_property
    def _mated_pairs(self) -> Array:
        return self._tallied(self.person[self._mates])

    @cached_property
    def _as_probe(self) -> Array:
        """For each person, their non-mated pairs."""
        if self.omitted:
            return self.omitted.by_person()[0]
        return self._tallied(self.person) - self._mated_pairs

    @cached_property
    def _as_claim(self) -> Array:
        if self.omitted:
            return self.omitted.by_person()[1]
        return self._tallied(self.claimed) - self._mated_pairs

    def _false_accepts(self, thresholds: Array | float, *sides: Array) -> Array:
        """For each person, how often they are on one of these sides of a false accept."""
        places = np.flatnonzero(self.distances <= thresholds)
        places = places[~self.mated[places]]
        counts: Array = sum(self._tallied(side[places]) for side in sides)  # type: ignore[assignment]
        if not (self.omitted and all(self.counts) and np.max(thresholds) >= self.omitted.edge):
            return counts
        # Of the pairs that are not held, only the number is known. They go where the held ones do.
        shares = counts if len(places) else self._as_probe
        return shares * (len(sides) * self.curve.errors(thresholds)[0] / shares.sum())

    def errors(self, thresholds: Array | float, either_kind: bool = False) -> Errors:
        """At one threshold, or at one for each pair.

        With `either_kind`, one kind of pair will do.
        """
        if not (either_kind or all(self.counts)):
            raise Unresolved(NEEDS_BOTH)
        mates = self._mates
        rejected = mates[
            self.distances[mates] > np.broadcast_to(thresholds, self.mated.shape)[mates]
        ]
        accepts, rejects = (
            self._false_accepts(thresholds, self.person),
            self._tallied(self.person[rejected]),
        )
        return Errors(accepts, rejects, self._as_probe, self._mated_pairs, self.repeats)

    def false_accepts(self, thresholds: Array | float) -> PairCounts:
        counts = self._false_accepts(thresholds, self.person, self.claimed)
        return PairCounts(counts, self._as_probe + self._as_claim, self.repeats, sides=2)

    def is_exact_at(self, threshold: float) -> bool:
        """Whether its false accepts are known one by one."""
        return not self.omitted or threshold < self.omitted.edge

    def exact_levels(self, thresholds: Array) -> Array:
        """Each as it is, or else the nearest lower one whose false accepts were counted."""
        if not self.omitted:
            return thresholds
        known = np.append(
            self.omitted.edge - 1e-9 * abs(self.omitted.edge), self.omitted.cuts[1::2]
        )
        below = np.searchsorted(known, thresholds, "right") - 1
        return np.where(below < 0, thresholds, known[below])

    def eer(self) -> Tally:
        tally = self.errors(self.curve.eer_threshold).total()._replace(scale=1)
        # The crossing itself lies between two thresholds.
        return tally._replace(
            counts=tally.counts * (self.curve.eer / tally.rate if tally.rate else 1)
        )

    def auc(self) -> Tally:
        person = self.person[self._mates[np.argsort(self.distances[self._mates])]]
        wins, pairs = np.bincount(person, self.curve.wins, self.people), self._mated_pairs
        return Tally(wins, pairs, pairs / self.repeats)

    def tar(self, false_rate: float) -> dict[str, Any]:
        """The figure at the best point of the ROC whose FMR is at most this."""
        curve = self.curve
        try:
            threshold = curve.threshold_for(false_rate, self.repeats)
        except Unresolved as why:
            raise Unresolved(f"too few non-mated pairs: {why}") from None
        hits, false = self.errors(threshold).tar(), self.false_accepts(threshold)

        def hits_at(most: int) -> float:
            return 1 - float(curve.rates(curve.threshold_accepting(most))[1])

        tally, interval = at_estimated_threshold(hits, false, false_rate, hits_at)
        extras = {"fmr": false.rate if self.is_exact_at(threshold) else None}
        return {"value": hits.rate, "tally": tally, "interval": interval, "extras": extras}

    @cached_property
    def folds(self) -> Array:
        """For each pair, the fold in which it is scored."""
        return self._dealt[self.person] if self.given_folds is None else self.given_folds

    @cached_property
    def _dealt(self) -> Array:
        """For each person, a fold. Neighbours stay together, since a scheme may pair only them."""
        probed = self._as_probe + self._mated_pairs > 0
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
            for curve in self._other_folds():
                for rule in chosen:
                    try:
                        chosen[rule].append(threshold := self._threshold(rule, curve))
                    except Unresolved as why:
                        failed[rule] = f"too few non-mated pairs outside a fold: {why}"
                        continue
                    if self.omitted and threshold >= curve.non_mated.max(initial=-np.inf):
                        failed[rule] = _BEYOND_THE_HELD
        except Unresolved:
            failed = dict.fromkeys(chosen, "too few people to choose a threshold on others")
        self._thresholds |= {rule: np.array(found) for rule, found in chosen.items()}
        self._thresholds |= failed

    def _threshold(self, rule: Rule, curve: Curve) -> float:
        if isinstance(rule, str):
            return curve.best_threshold(by_count=rule == FEWEST_ERRORS)
        return curve.threshold_for(rule, self.repeats)

    def _other_folds(self) -> Iterator[Curve]:
        dealt = self.given_folds is None
        claimed = self._dealt[self.claimed] if dealt else self.folds
        for fold in range(int((self._dealt if dealt else self.folds).max()) + 1):
            outside = (self.folds != fold) & (claimed != fold)
            mated, others = (
                self.distances[outside & self.mated],
                self.distances[outside & ~self.mated],
            )
            # A curve that lacks the far pairs flatters every threshold beyond the held ones. So a
            # best threshold among the held ones is truly the best.
            count = (
                int(self.omitted.by_person(self._dealt != fold)[0].sum())
                if self.omitted
                else len(others)
            )
            if not (len(mated) and count):
                raise Unresolved
            yield Curve(mated, others, count)
