"""The results of `verify`: the distances of claims, true and false, that a probe is somebody."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import unknown
from facebench.metrics.claims import FEWEST_ERRORS, LEAST_SUM, Scored
from facebench.metrics.identification import probes_key, spread
from facebench.metrics.significance import looks_reversed
from facebench.metrics.verification import Unresolved
from facebench.results.base import Cell, Results
from facebench.results.entries import POOLED, Entry, Metric, add_columns
from facebench.results.identification import Pictures, Split
from facebench.results.layout import Listing, TextTable
from facebench.results.rates import rate_in

if TYPE_CHECKING:
    from facebench.results.charts import Chart
    from facebench.results.exhibits import Exhibit

_HELD_OUT = "Thresholds are chosen on other people, or other folds, than they are scored on."
EER = Metric("eer", "EER")
AUC = Metric("auc", "AUC", lower_is_better=False, unit="", decimals=3)
TOTAL = Metric("total", "FMR + FNMR", short="FMR+FNMR", note=_HELD_OUT)
BEST_TOTAL = Metric(
    "best-total",
    "Least FMR + FNMR in hindsight",
    short="in hindsight",
    note="In hindsight: the least FMR + FNMR on these very pairs, which is optimistic.",
)
ACCURACY = Metric("accuracy", "Accuracy", lower_is_better=False, note=_HELD_OUT)


class Claims(NamedTuple):
    """An item for each pair. Cells with the same pairs share one of these."""

    probe: Array  # an image of the dataset
    claimed: Array  # a person of the dataset
    repeat: Array
    fold: Array | None = None  # where a benchmark has its own folds
    reference: Array | None = None  # where a pair is of two images
    gallery: Array | None = None  # where a split has several folds, the one that it was scored in


@dataclass(frozen=True, eq=False, kw_only=True)
class VerificationCell(Cell):
    split: Split
    claims: Claims
    distances: Array  # one for each claim; empty unless ok
    pictures: Pictures | None = None
    _figures: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict, init=False)

    @cached_property
    def scored(self) -> Scored:
        claims = self.claims
        person = self.split.census.labels[claims.probe]
        repeats = int(claims.repeat.max()) + 1
        return Scored(self.distances, person, claims.claimed, claims.fold, repeats)

    @cached_property
    def key(self) -> tuple[str, ...]:
        return probes_key(
            self.split.census, *(each for each in self.claims[:5] if each is not None)
        )

    @property
    def groups(self) -> list[str]:
        return [*(self.split.census.group_names[group] for group in self.split.groups), POOLED]

    def looks_reversed(self) -> bool:
        curve = self.scored.curve()
        return looks_reversed(curve.wins[curve.mated < np.inf])

    def within(self, group: str) -> Array | None:
        """A mask of the pairs whose probe is of a group, or None for all."""
        if group == POOLED or len(self.split.groups) == 1:
            return None
        return self.split.census.in_groups((group,))[self.claims.probe]

    def figure(self, metric: Metric, group: str) -> dict[str, Any]:
        """The fields of an entry, and the FMR that a held-out threshold turned out to give."""
        if self.status != "ok":
            return {"value": None, "status": self.status, "reason": self.reason}
        if (metric.name, group) not in self._figures:
            try:
                figure = self._computed(metric, self.within(group))
            except Unresolved as why:
                figure = {"value": None, "reason": f"No {metric.short or metric.title}: {why}."}
            self._figures[metric.name, group] = figure
        return self._figures[metric.name, group]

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
        figure = {"value": tally.rate, "tally": tally, "fmr": errors.fmr().rate}
        if metric is ACCURACY and self.claims.fold is not None and within is None:
            right = (scored.distances <= thresholds) == scored.mated
            figure["spread"] = spread(right, self.claims.fold)
        return figure


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Results[VerificationCell]):
    METRICS = (EER, AUC, TOTAL, BEST_TOTAL, ACCURACY)

    @classmethod
    def metric(cls, name: str) -> Metric:
        if name.startswith("fnmr@"):
            rate = rate_in(name)
            title, short = f"FNMR at FMR {100 * rate:g}%", f"FNMR@{100 * rate:g}%"
            note = f"{short} is the FNMR at a threshold meant for an FMR of {100 * rate:g}%."
            return Metric(f"fnmr@{rate:g}", title, short=short, note=f"{note}\n{_HELD_OUT}")
        if name not in (names := [metric.name for metric in cls.METRICS]):
            raise unknown("metric", name, [*names, "fnmr@0.01"])
        return super().metric(name)

    def metrics(self) -> list[Metric]:
        if self.view.metric:
            return super().metrics()
        cell = next((cell for cell in self.cells if cell.status == "ok"), self.cells[0])
        rates = [self.metric(name) for name in ("fnmr@0.1", "fnmr@0.01", "fnmr@0.001")]
        resolved = [rate for rate in rates if cell.figure(rate, POOLED)["value"] is not None]
        if cell.claims.reference is not None:
            return [ACCURACY, EER, AUC, *resolved[-1:]]
        return [EER, AUC, *resolved[-1:], TOTAL, BEST_TOTAL]

    def entries(self, metric: Metric) -> list[Entry]:
        return [
            self._entry(cell, metric, group)
            for cell in self.cells
            for group in cell.groups[: 1 if len(cell.split.groups) == 1 else None]
        ]

    def _entry(self, cell: VerificationCell, metric: Metric, group: str) -> Entry:
        figure = {key: value for key, value in cell.figure(metric, group).items() if key != "fmr"}
        figure = {"reason": cell.reason} | figure
        if tally := figure.get("tally"):
            seed = self.provenance["seed"] if cell.labels["perturb"] else None
            figure["tally"] = tally._replace(probes=(cell.key, seed))
        labels = cell.labels | {"group": group, "metric": metric.name}
        noun = cell.split.census.group_noun
        return Entry(labels, cell.split.heading(), metric, group_noun=noun, **figure)

    def rows(self) -> list[dict[str, Any]]:
        places = [(cell, group) for cell in self.cells for group in cell.groups]
        rows = [
            cell.labels
            | {"seed": self.provenance["seed"], "group": group, "status": cell.status}
            | _counts(cell, group)
            for cell, group in places
        ]
        for metric in dict.fromkeys([EER, AUC, *self.metrics()]):
            add_columns(rows, [self._entry(cell, metric, group) for cell, group in places])
            if metric not in (EER, AUC, BEST_TOTAL):
                for row, (cell, group) in zip(rows, places, strict=True):
                    row[f"{metric.name}_fmr"] = cell.figure(metric, group).get("fmr")
        return [row | {"reason": cell.reason} for row, (cell, _) in zip(rows, places, strict=True)]

    def tables(self) -> list[TextTable]:
        if self.view.threshold and not self.view.table:
            return [*super().tables(), *self.viewed(table="thresholds").tables()]
        return super().tables()

    def records(self) -> list[dict[str, Any]]:
        if self.view.threshold and not self.view.table:
            return replace(self, view=self.view._replace(table="thresholds")).records()
        return super().records()

    def listings(self) -> dict[str, Callable[[], Listing]]:
        from facebench.results.thresholds import thresholds

        return super().listings() | {"thresholds": lambda: thresholds(self)}

    def charts(self) -> dict[str, "Chart"]:
        from facebench.results.thresholds import curve_charts

        charts = curve_charts(self) | super().charts()
        sweeps = "sweep" in charts and max(len(each.x) for each in charts["sweep"].series) > 3
        first = "thresholds" if self.view.threshold else "sweep" if sweeps else "roc"
        return dict(sorted(charts.items(), key=lambda named: named[0] != first))

    def exhibits(self) -> Iterator["Exhibit"]:
        from facebench.results.decisions import exhibits

        return exhibits(self)

    def method(self) -> list[str]:
        return [
            "A claim is accepted when its distance is at most the threshold. FMR is the share of "
            "non-mated pairs that are accepted, and FNMR that of mated pairs that are rejected. "
            "EER is where the two cross on the ROC polyline.",
            "Unless a figure is labelled as hindsight, its threshold was chosen on the other folds "
            "of a pairs file, or on the pairs among the other four fifths of the people.",
        ]


def _counts(cell: VerificationCell, group: str) -> dict[str, int | None]:
    """How many probes and pairs there are, and the wrong decisions at held-out thresholds."""
    counts: dict[str, int | None] = dict.fromkeys(("probes", "errors", "mated", "non_mated"))
    if cell.status == "ok":
        scored, within = cell.scored, cell.within(group)
        chosen = slice(None) if within is None else within
        mated = scored.mated[chosen]
        probes = np.count_nonzero(np.bincount(cell.claims.probe[chosen]))
        counts |= {"probes": int(probes) * scored.repeats, "mated": int(mated.sum())}
        counts["non_mated"] = int((~mated).sum())
        with suppress(Unresolved):
            accepted = scored.distances <= scored.held_out(LEAST_SUM)
            counts["errors"] = int((accepted[chosen] != mated).sum())
    return counts
