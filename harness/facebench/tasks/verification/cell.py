"""A cell of `verify`: the distances of claims, true and false, that a probe is somebody."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.linalg import distinct
from facebench.results.curves import Unresolved
from facebench.results.entries import POOLED, Metric, rate_in
from facebench.results.run import Cell, Fields
from facebench.results.statistics import looks_reversed, probes_key, spread
from facebench.tasks.recognition import failures_in_words
from facebench.tasks.verification.metrics import FEWEST_ERRORS, LEAST_SUM, Scored
from facebench.tasks.verification.pairs import Pairs

_HELD_OUT = "Thresholds are chosen on other people, or other folds, than they are scored on."
EER = Metric("eer", "EER")
AUC = Metric("auc", "AUC", lower_is_better=False, unit="", decimals=3)
TOTAL = Metric("total", "FMR + FNMR", short="FMR+FNMR", note=_HELD_OUT, extras=("fmr",))
BEST_TOTAL = Metric(
    "best-total",
    "Least FMR + FNMR in hindsight",
    short="in hindsight",
    note="In hindsight: the least FMR + FNMR on these very pairs, which is optimistic.",
)
ACCURACY = Metric(
    "accuracy", "Accuracy", lower_is_better=False, note=_HELD_OUT, extras=("fmr", "se")
)
COLUMNS = ("probes", "errors", "mated", "non_mated", "failed")


def fnmr_metric(name: str) -> Metric:
    rate = rate_in(name)
    title, short = f"FNMR at FMR {100 * rate:g}%", f"FNMR@{100 * rate:g}%"
    note = f"{short} is the FNMR at a threshold meant for an FMR of {100 * rate:g}%."
    return Metric(
        f"fnmr@{rate:g}", title, short=short, note=f"{note}\n{_HELD_OUT}", extras=("fmr",)
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class VerificationCell(Cell):
    _figures: dict[str, list[Fields]] = field(default_factory=dict, init=False)

    @property
    def pairs(self) -> Pairs:
        return Pairs._make(map(self.arrays.get, Pairs._fields))

    @property
    def distances(self) -> Array:
        """One for each pair; infinite where an image failed to acquire."""
        return self.arrays["distances"]

    @cached_property
    def scored(self) -> Scored:
        pairs = self.pairs
        person = self.split.census.labels[pairs.probe]
        repeats = int(pairs.repeat.max()) + 1
        return Scored(self.distances, person, pairs.claimed, pairs.fold, repeats)

    @cached_property
    def key(self) -> tuple[str, ...]:
        return probes_key(self.split.census, *(each for each in self.pairs[:5] if each is not None))

    def looks_reversed(self) -> bool:
        curve = self.scored.curve()
        return looks_reversed(curve.wins[curve.mated < np.inf])

    def within(self, group: str) -> Array | None:
        """A mask of the pairs whose probe is of a group, or None for all."""
        if group == POOLED or len(self.split.groups) == 1:
            return None
        return self.split.census.in_groups((group,))[self.pairs.probe]

    def failures(self) -> str:
        return failures_in_words(self, int((self.distances == np.inf).sum()), "pair", "rejected")

    def counts(self) -> list[dict[str, Any]]:
        return list(map(self._counts, self.groups))

    def _counts(self, group: str) -> dict[str, Any]:
        """How many probes and pairs there are, and the wrong decisions at held-out thresholds."""
        scored, within = self.scored, self.within(group)
        chosen = slice(None) if within is None else within
        mated, distances = scored.mated[chosen], scored.distances[chosen]
        probes = len(distinct(self.pairs.probe[chosen])) * scored.repeats
        counts = {"probes": probes, "mated": mated.sum(), "non_mated": (~mated).sum()}
        counts["failed"] = (distances == np.inf).sum()
        with suppress(Unresolved):
            counts["errors"] = ((distances <= scored.held_out(LEAST_SUM)[chosen]) != mated).sum()
        return {name: int(count) for name, count in counts.items()}

    def figures(self, metric: Metric) -> list[Fields]:
        if metric.name not in self._figures:
            self._figures[metric.name] = [self._figure(metric, group) for group in self.groups]
        return self._figures[metric.name]

    def _figure(self, metric: Metric, group: str) -> Fields:
        try:
            figure = self._computed(metric, self.within(group))
        except Unresolved as why:
            return {"value": None, "reason": f"No {metric.short or metric.title}: {why}."}
        return figure | {"tally": figure["tally"]._replace(probes=self.key)}

    def _computed(self, metric: Metric, within: Array | None) -> dict[str, Any]:
        scored = self.scored
        if metric is AUC:
            tally = scored.auc(scored.curve(within), within)
            return {"value": tally.rate, "tally": tally}
        if metric is EER:
            curve = scored.curve(within)
            return {"value": curve.eer, "tally": scored.eer(curve, within)}
        if metric is BEST_TOTAL:
            tally = scored.errors(scored.curve(within).best_threshold(), within).total()
            return {"value": tally.rate, "tally": tally}
        rule = {TOTAL: LEAST_SUM, ACCURACY: FEWEST_ERRORS}.get(metric) or rate_in(metric.name)
        thresholds = scored.held_out(rule)
        errors = scored.errors(thresholds, within)
        tally = {TOTAL: errors.total, ACCURACY: errors.right}.get(metric, errors.fnmr)()
        figure: Fields = {"value": tally.rate, "tally": tally, "extras": {"fmr": errors.fmr().rate}}
        if metric is ACCURACY and self.pairs.fold is not None and within is None:
            right = (scored.distances <= thresholds) == scored.mated
            if (deviation := spread(right, self.pairs.fold)) is not None:
                figure["spread"] = deviation
                figure["extras"]["se"] = deviation / (int(self.pairs.fold.max()) + 1) ** 0.5
        return figure
