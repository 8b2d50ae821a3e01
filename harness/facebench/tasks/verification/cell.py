"""A cell of `verify`: the distances of claims, true and false, that a probe is somebody."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from facebench.contracts.arrays import Array
from facebench.linalg import distinct, narrowed
from facebench.results.curves import Unresolved, cuts
from facebench.results.entries import POOLED, Metric, rate_in, rate_text
from facebench.results.run import Cell, Convert, Fields
from facebench.results.statistics import PairCounts, looks_reversed, probes_key, spread
from facebench.tasks.matching import failures_in_words
from facebench.tasks.verification.metrics import (
    FEWEST_ERRORS,
    LEAST_SUM,
    NEEDS_BOTH,
    Omitted,
    Rule,
    Scored,
)
from facebench.tasks.verification.pairs import STREAMED, Pairs, sides_of

_HELD_OUT = "Thresholds are chosen on other people, or other folds, than they are scored on."
_RATES = "FMR: the share of false claims accepted. FNMR: the share of true ones rejected."
EER = Metric("eer", "EER", meaning=f"{_RATES}\nEER: the rate at which those two are equal.")
AUC = Metric(
    "auc",
    "AUC",
    False,
    unit="",
    decimals=3,
    meaning="AUC: the area under the ROC; 1 is perfect, and 0.5 is guessing.",
)
TOTAL = Metric(
    "total", "FMR + FNMR", short="FMR+FNMR", note=_HELD_OUT, meaning=_RATES, extras=("fmr",)
)
BEST_TOTAL = Metric(
    "best-total",
    "Least FMR + FNMR in hindsight",
    short="in hindsight",
    note="In hindsight: the least FMR + FNMR on these very pairs, which is optimistic.",
    meaning=_RATES,
)
ACCURACY = Metric(
    "accuracy", "Accuracy", lower_is_better=False, note=_HELD_OUT, extras=("fmr", "se")
)
COLUMNS = ("probes", "errors", "mated", "non_mated", "failed")
# With more pairs, the held-out thresholds of `errors` would take longer than the whole run.
_MOST_PAIRS_FOR_ERRORS = 10_000_000


def fnmr_metric(name: str) -> Metric:
    rate = rate_text(name)
    note = f"FNMR@{rate} is the FNMR at a threshold meant for an FMR of {rate}."
    title, short = f"FNMR at FMR {rate}", f"FNMR@{rate}"
    return Metric(
        name, title, short=short, note=f"{note}\n{_HELD_OUT}", meaning=_RATES, extras=("fmr",)
    )


def tar_metric(name: str) -> Metric:
    rate = rate_text(name)
    note = (
        "TAR@x is the share of mated pairs that are accepted when at most x of the others "
        "are. As in papers, it is read from the ROC of these very pairs."
    )
    title, short = f"TAR at FAR {rate}", f"TAR@{rate}"
    return Metric(name, title, False, decimals=2, short=short, note=note, extras=("fmr",))


def _rule_of(metric: Metric) -> Rule:
    return {TOTAL: LEAST_SUM, ACCURACY: FEWEST_ERRORS}.get(metric) or rate_in(metric.name)


@dataclass(frozen=True, eq=False, kw_only=True)
class VerificationCell(Cell):
    """If its pairs were streamed, it holds the mated ones and only the nearest of the others."""

    _figures: dict[str, list[Fields]] = field(default_factory=dict, init=False)
    _parts: dict[str, Scored] = field(default_factory=dict, init=False)

    @property
    def pairs(self) -> Pairs:
        return Pairs.among(self.arrays)

    @property
    def distances(self) -> Array:
        """One for each pair; infinite where an image failed to acquire."""
        return self.arrays["distances"]

    @property
    def is_streamed(self) -> bool:
        return STREAMED in self.arrays

    @cached_property
    def scored(self) -> Scored:
        pairs, census = self.pairs, self.split.census
        repeats = int(pairs.repeat.max()) + 1
        columns = self.distances, narrowed(census.labels)[pairs.probe], pairs.claimed, pairs.fold
        return Scored(*columns, repeats, len(census.people), self._omitted(POOLED))

    def scored_in(self, group: str) -> Scored:
        """The pairs of a group, or within a value of `--by`."""
        if (within := self._within(group)) is None:
            return self.scored
        if group not in self._parts:
            self._parts[group] = self.scored.within(within, self._omitted(group))
        return self._parts[group]

    def _within(self, group: str) -> Array | None:
        if group == POOLED or (len(self.split.groups) == 1 and group not in self.split.values):
            return None
        pairs = self.pairs
        probes, others = sides_of(self.split, group, pairs.reference is not None)
        if others is None:
            return probes[pairs.probe]
        if pairs.reference is None:  # A mated pair follows its probe.
            return probes[pairs.probe] & (others[pairs.claimed] | self.scored.mated)
        return probes[pairs.probe] & others[pairs.reference]

    def _probes(self, group: str) -> Array:
        rounds = self.split.rounds
        probes = rounds[0].fold.probes if len(rounds) == 1 else distinct(self.pairs.probe)
        return probes if group == POOLED else probes[self.split.within([group])[probes]]

    def _omitted(self, group: str) -> Omitted | None:
        if not self.is_streamed:
            return None
        census, pairs, edge = self.split.census, self.pairs, float(self.arrays["edge"][0])
        once, counted = bool(self.arrays[STREAMED][0]), self.arrays["counted"]
        enrolled = self.split.rounds[0].fold.enrolled
        if group != POOLED and (others := sides_of(self.split, group, once)[1]) is not None:
            enrolled = enrolled[others[enrolled if once else census.labels[enrolled]]]
        references, probes = (
            np.bincount(census.labels[each], minlength=len(census.people))
            for each in (enrolled, self._probes(group))
        )
        return Omitted(
            edge,
            cuts(self.distances[census.labels[pairs.probe] == pairs.claimed], edge),
            counted[self.groups.index(group)],
            references if once else references.clip(max=1),
            probes,
            once,
        )

    @cached_property
    def key(self) -> tuple[str, ...]:
        asked = self.pairs[:5]
        if self.is_streamed:
            fold = self.split.rounds[0].fold
            asked = fold.probes, fold.enrolled, self.arrays[STREAMED], None, None
        return probes_key(self.split.census, *(each for each in asked if each is not None))

    def looks_reversed(self) -> bool:
        curve = self.scored.curve
        return looks_reversed(curve.wins[curve.mated < np.inf])

    def exact_matches(self) -> int:
        return int(np.count_nonzero(self.scored.mated[self.distances == 0]))

    def omitted(self) -> str:
        if not self.is_streamed:
            return ""
        return (
            f"{sum(self.scored.counts):,} scores are too many to keep. The run has the mated ones, "
            "the nearest of the others, and counts of the rest, from which its ROC follows exactly."
        )

    def rescaled(self, convert: Convert) -> Self:
        pairs = self.pairs
        folds = next((x for x in (pairs.gallery, pairs.fold) if x is not None), 0)
        distances = convert(self.distances, pairs.repeat, folds)
        return replace(self, arrays={**self.arrays, "distances": distances})

    def failures(self) -> str:
        return failures_in_words(self, self.scored.failed, "pair", "rejected")

    def counts(self) -> list[dict[str, Any]]:
        return list(map(self._counts, self.groups))

    def _counts(self, group: str) -> dict[str, Any]:
        """How many probes and pairs there are, and the wrong decisions at held-out thresholds."""
        scored = self.scored_in(group)
        counts = dict(zip(("mated", "non_mated"), scored.counts, strict=True))
        counts |= {"probes": len(self._probes(group)) * scored.repeats, "failed": scored.failed}
        if not self.is_streamed and len(self.distances) <= _MOST_PAIRS_FOR_ERRORS:
            with suppress(Unresolved):
                accepted = scored.distances <= self._held_out(LEAST_SUM, group)
                counts["errors"] = int(np.count_nonzero(accepted != scored.mated))
        return counts

    def _held_out(self, rule: Rule, group: str) -> Array:
        """All groups share one set of thresholds."""
        thresholds, within = self.scored.held_out(rule), self._within(group)
        return thresholds if within is None else thresholds[within]

    def figures(self, metric: Metric) -> list[Fields]:
        if metric.name not in self._figures:
            self._figures[metric.name] = [self._figure(metric, group) for group in self.groups]
        return self._figures[metric.name]

    def _figure(self, metric: Metric, group: str) -> Fields:
        try:
            figure = self._computed(metric, group)
        except Unresolved as why:
            return {"value": None, "reason": f"No {metric.short or metric.title}: {why}."}
        return figure | (
            {"tally": figure["tally"]._replace(probes=self.key)} if "tally" in figure else {}
        )

    def _computed(self, metric: Metric, group: str) -> Fields:
        if group not in self.split.values:
            return self._of_its_own(metric, group)
        # Each value is decided at the thresholds of all the pairs, as a system in use would be.
        scored, whole, rates = self.scored_in(group), self.scored, {}
        if metric.name.startswith("tar@"):
            self._of_its_own(metric, POOLED)  # It says if there are too few pairs.
            thresholds: Array | float = whole.curve.threshold_for(
                rate_in(metric.name), whole.repeats
            )
        elif metric in (EER, AUC, BEST_TOTAL):
            thresholds = (
                whole.curve.best_threshold() if metric is BEST_TOTAL else whole.curve.eer_threshold
            )
        else:
            thresholds = self._held_out(_rule_of(metric), group)
        errors = scored.errors(thresholds, either_kind=True)
        if metric is not AUC and scored.counts[1] and whole.is_exact_at(float(np.max(thresholds))):
            rates["FMR"] = scored.false_accepts(thresholds)
        if metric is not AUC and scored.counts[0]:
            rates["FNMR"] = PairCounts(errors.rejects, errors.mated, errors.repeats)
        try:
            if metric.name.startswith(("tar@", "fnmr@")):
                if "FNMR" not in rates:
                    raise Unresolved(NEEDS_BOTH)
                tally = errors.fnmr() if metric.lower_is_better else errors.tar()
                limits = PairCounts(tally.counts, tally.trials, errors.repeats).interval()
                return {"value": tally.rate, "tally": tally, "interval": limits, "rates": rates}
            if metric is BEST_TOTAL:
                tally = scored.errors(thresholds).total()
                return {"value": tally.rate, "tally": tally, "rates": rates}
            return self._of_its_own(metric, group) | {"rates": rates}
        except Unresolved:
            return {"value": None, "rates": rates}

    def _of_its_own(self, metric: Metric, group: str) -> Fields:
        scored = self.scored_in(group)
        if metric is EER:
            return {"value": scored.curve.eer, "tally": scored.eer()}
        if metric in (AUC, BEST_TOTAL):
            best = metric is BEST_TOTAL
            tally = scored.errors(scored.curve.best_threshold()).total() if best else scored.auc()
            return {"value": tally.rate, "tally": tally}
        if metric.name.startswith("tar@"):
            return scored.tar(rate_in(metric.name))
        thresholds = self._held_out(_rule_of(metric), group)
        errors = scored.errors(thresholds)
        tally = {TOTAL: errors.total, ACCURACY: errors.right}.get(metric, errors.fnmr)()
        figure: Fields = {"value": tally.rate, "tally": tally, "extras": {"fmr": errors.fmr().rate}}
        if metric is ACCURACY and scored.given_folds is not None:
            right = (scored.distances <= thresholds) == scored.mated
            if (deviation := spread(right, scored.given_folds)) is not None:
                figure["spread"] = deviation
                figure["extras"]["se"] = deviation / (int(scored.given_folds.max()) + 1) ** 0.5
        return figure
