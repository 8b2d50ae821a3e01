"""The results of `run`: who each probe was taken for."""

import re
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.errors import InputError, counted, unknown
from facebench.metrics.identification import mean_and_spread
from facebench.metrics.uncertainty import Tally
from facebench.results.base import Cell, Results
from facebench.results.entries import POOLED, Entry, Metric, add_columns, with_intervals
from facebench.results.layout import Listing

if TYPE_CHECKING:
    from facebench.results.charts import Chart
    from facebench.results.exhibits import Exhibit

ERROR = Metric("error", "Error rate", counts="errors")
ACCURACY = Metric("accuracy", "Accuracy", False, counts="right")
TIME = Metric("time", "Time to fit, enroll and match", unit="seconds", decimals=3, short="Time")


@dataclass(frozen=True, eq=False)
class Round:
    """A fold, and the repeats in which it comes up. It is fitted once for all of them."""

    fold: Fold
    number: int  # its place among the folds of a repeat
    repeats: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Split:
    census: Census
    rounds: tuple[Round, ...]
    trained_on: str
    groups: tuple[int, ...]  # those that hold probes, as indices into the census's names
    notes: tuple[str, ...] = ()

    def heading(self) -> tuple[str, ...]:
        census = self.census
        people = counted(len(census.people), "person", "people")
        size = f" of {census.size}" if census.size else ""
        return (
            f"{census.title}: {people}, {counted(len(census), 'image')}{size}",
            *([f"Trained on {self.trained_on}"] if self.trained_on else []),
            *census.notes,
            *self.notes,
        )


class Pictures(typing.Protocol):
    """A cell's images, by their index in the dataset, as its recognizer saw them."""

    def gallery(self, images: Array) -> Array: ...

    def probes(self, images: Array, repeat: int) -> Array: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class IdentificationCell(Cell):
    split: Split
    trials: Array  # of `metrics.trials.TRIAL`, by repeat, fold and image; empty unless ok
    # If asked for: (trials, people of the dataset) distances, NaN where a person is not enrolled.
    scores: Array | None = None
    pictures: Pictures | None = None


def probes_key(census: Census, provenance: dict[str, Any], perturbed: bool, *arrays: Array) -> int:
    """Equal for cells that were asked the same questions."""
    seed = provenance.get("seed") if perturbed else None
    digests = (xxhash.xxh3_64_intdigest(np.ascontiguousarray(array).data) for array in arrays)
    return hash((census.digest, seed, *digests))


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Results[IdentificationCell]):
    METRICS = (ERROR, ACCURACY, TIME)

    @classmethod
    def metric(cls, name: str) -> Metric:
        if found := re.fullmatch(r"rank-?([1-9]\d{0,8})", name):
            title = f"Rank-{found[1]}"
            return Metric(title.lower(), f"{title} accuracy", False, counts="right", short=title)
        if name.startswith("dir@"):
            from facebench.results.open_set import open_set_metric

            return open_set_metric(name)
        if name not in (names := [metric.name for metric in cls.METRICS]):
            raise unknown("metric", name, [*names, "rank-5", "dir@0.01"])
        return super().metric(name)

    def metrics(self) -> list[Metric]:
        if not self.view.metric and any(not cell.trials["rank"].all() for cell in self.cells):
            return [ERROR, self.metric("dir@0.1"), self.metric("dir@0.01")]
        return super().metrics()

    def entries(self, metric: Metric) -> list[Entry]:
        # The pool of a single group would only repeat it.
        return [
            entry
            for cell in self.cells
            for entry in self._entries_of(cell, metric)[
                : 1 if len(cell.split.groups) == 1 else None
            ]
        ]

    def _entries_of(self, cell: IdentificationCell, metric: Metric) -> list[Entry]:
        """One for each group, then one for all."""
        census, heading = cell.split.census, cell.split.heading()
        names = [*(census.group_names[group] for group in cell.split.groups), POOLED]
        if cell.status != "ok":
            figures = [{"value": None, "status": cell.status, "reason": cell.reason}] * len(names)
        elif metric is TIME:
            if cell.seconds is None:
                raise InputError("This run was not timed. Run it again with --metric time.")
            names, figures = [POOLED], [{"value": cell.seconds}]
        else:
            figures = self._rates(cell, metric)
        return [
            Entry(
                cell.labels | {"group": name, "metric": metric.name},
                heading,
                metric,
                group_noun=census.group_noun,
                **figure,
            )
            for name, figure in zip(names, figures, strict=True)
        ]

    def _rates(self, cell: IdentificationCell, metric: Metric) -> list[dict[str, Any]]:
        census, ranks = cell.split.census, cell.trials["rank"]
        enrolled = ranks > 0
        if metric.name.startswith("dir@"):
            from facebench.metrics.verification import Unresolved
            from facebench.results.open_set import identified

            try:
                events = identified(cell, metric)
            except Unresolved as why:
                return [{"value": None, "reason": str(why)}] * (len(cell.split.groups) + 1)
        else:
            within = int(metric.name[5:]) if metric.name.startswith("rank") else 1
            events = ranks > 1 if metric is ERROR else ranks <= within
        images, events = cell.trials["image"][enrolled], events[enrolled]
        parts = _parts(cell.trials)[enrolled]
        counts, trials, distinct = (
            _by_group_and_person(cell.split, each)
            for each in (images[events], images, np.flatnonzero(np.bincount(images)))
        )
        key = probes_key(census, self.provenance, bool(cell.labels["perturb"]), images)
        figures: list[dict[str, Any]] = []
        for at, (count, probes) in enumerate(
            zip(counts.sum(axis=1).tolist(), trials.sum(axis=1).tolist(), strict=True)
        ):
            figure = {"value": count / probes if probes else None, "probes": probes, "count": count}
            if probes:
                figure["tally"] = Tally(counts[at], trials[at], distinct[at], key)
            if probes and parts[-1]:
                pooled = at == len(cell.split.groups)
                inside = slice(None) if pooled else census.groups[images] == cell.split.groups[at]
                figure["spread"] = (mean_and_spread(events[inside], parts[inside]) or (0, None))[1]
            figures.append(figure)
        return figures

    def rows(self) -> list[dict[str, Any]]:
        errors = with_intervals([e for cell in self.cells for e in self._entries_of(cell, ERROR)])
        rows = []
        for cell in self.cells:
            strangers = cell.trials["image"][cell.trials["rank"] == 0]
            for unenrolled in _by_group_and_person(cell.split, strangers).sum(axis=1).tolist():
                entry = errors[len(rows)]
                low, high = entry.interval or (None, None)
                rows.append(
                    cell.labels
                    | {"seed": self.provenance["seed"], "group": entry.labels["group"]}
                    | {"status": cell.status, "probes": entry.probes, "errors": entry.count}
                    | {"error_rate": entry.value, "error_low": low, "error_high": high}
                    | {"error_sd": entry.spread}
                    | {"unenrolled": unenrolled if cell.status == "ok" else None}
                    | {"reason": cell.reason}
                )
        for metric in self.metrics():
            if metric is not ERROR:
                add_columns(rows, [e for c in self.cells for e in self._entries_of(c, metric)])
        return rows

    def charts(self) -> dict[str, "Chart"]:
        from facebench.results.ranks import rank_charts

        charts = super().charts()
        # One figure a method tells less than a curve, unless that figure was asked for.
        last = (
            {}
            if self.view.metric or "methods" not in charts
            else {"methods": charts.pop("methods")}
        )
        return charts | rank_charts(self) | last

    def listings(self) -> dict[str, Callable[[], Listing]]:
        from facebench.results.confusion import confusions, people
        from facebench.results.mistakes import mistakes

        return super().listings() | {
            "mistakes": lambda: mistakes(self),
            "people": lambda: people(self),
            "confusion": lambda: confusions(self),
        }

    def exhibits(self) -> Iterator["Exhibit"]:
        from facebench.results.mistakes import exhibits

        return exhibits(self)

    def method(self) -> list[str]:
        return [
            "Each probe is taken for the enrolled person at the least distance. A tie counts "
            "against the true person. Perturbations are applied to probes only, and every "
            "recognizer sees the same ones."
        ]


def _parts(trials: Array) -> Array:
    """What a spread is taken over: repeats, or else folds that hold more than one probe."""
    if trials["repeat"][-1] or trials["fold"][-1] + 1 >= len(trials):
        return trials["repeat"]
    return trials["fold"]


def _by_group_and_person(split: Split, images: Array) -> Array:
    """How many of these images each person has: a row for each of the split's groups, then all."""
    census, people = split.census, len(split.census.people)
    groups = max(len(census.group_names), 1)
    codes = census.groups[images] * people + census.labels[images]
    counts = np.bincount(codes, minlength=groups * people).reshape(groups, people)
    return np.concatenate([counts[list(split.groups)], counts.sum(axis=0, keepdims=True)])
