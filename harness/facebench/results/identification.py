"""The results of `run`: who each probe was taken for."""

import re
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.errors import InputError, counted, unknown
from facebench.metrics.identification import Probes
from facebench.metrics.significance import looks_reversed
from facebench.metrics.trials import share_farther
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

    def looks_reversed(self) -> bool:
        trials, rounds = self.trials, self.split.rounds
        people = len(self.split.census.people)
        if self.scores is not None:
            people = int(np.count_nonzero(~np.isnan(self.scores[:1])))
        elif rounds:
            people = len(np.unique(self.split.census.labels[rounds[0].fold.enrolled]))
        return looks_reversed(share_farther(trials, people))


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
        cell = next((cell for cell in self.cells if not cell.trials["rank"].all()), None)
        if self.view.metric or cell is None:
            return super().metrics()
        # An open set: add the false-alarm rates that its unenrolled probes can resolve.
        strangers = np.count_nonzero(np.bincount(cell.trials["image"][cell.trials["rank"] == 0]))
        return [ERROR, *(self.metric(f"dir@{1 / n}") for n in (10, 100) if n <= strangers)]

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
        figures: list[dict[str, Any]]
        if cell.status != "ok":
            figures = [{"value": None, "status": cell.status, "reason": cell.reason}] * len(names)
        elif metric is TIME:
            if cell.seconds is None:
                raise InputError("This run was not timed. Run it again with --metric time.")
            names, figures = [POOLED], [{"value": cell.seconds}]
        else:
            figures = [{"reason": cell.reason} | x for x in self._rates(cell, metric)]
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
        if metric.name.startswith("dir@"):
            from facebench.metrics.verification import Unresolved
            from facebench.results.open_set import identified

            try:
                events = identified(cell, metric)
            except Unresolved as why:
                return [{"value": None, "reason": str(why)}] * (len(cell.split.groups) + 1)
        else:
            within = int(metric.name[5:]) if metric.name.startswith("rank") else 1
            events = cell.trials["rank"] > 1 if metric is ERROR else cell.trials["rank"] <= within
        probes = self._probes[cell.split]
        seed = self.provenance["seed"] if cell.labels["perturb"] else None
        return probes.rates(events, (probes.key, seed))

    @cached_property
    def _probes(self) -> dict[Split, Probes]:
        """The finished cells of a split all have the same trials, in one order."""
        finished = {cell.split: cell.trials for cell in self.cells if cell.status == "ok"}
        return {split: Probes(split.census, split.groups, x) for split, x in finished.items()}

    def rows(self) -> list[dict[str, Any]]:
        errors = with_intervals([e for cell in self.cells for e in self._entries_of(cell, ERROR)])
        rows: list[dict[str, Any]] = []
        for cell in self.cells:
            absent = [None] * (len(cell.split.groups) + 1)
            for unenrolled in (
                self._probes[cell.split].unenrolled if cell.status == "ok" else absent
            ):
                entry = errors[len(rows)]
                low, high = entry.interval or (None, None)
                rows.append(
                    cell.labels
                    | {"seed": self.provenance["seed"], "group": entry.labels["group"]}
                    | {"status": cell.status, "probes": entry.probes, "errors": entry.events}
                    | {"error_rate": entry.value, "error_low": low, "error_high": high}
                    | {"error_sd": entry.spread}
                    | {"unenrolled": unenrolled, "reason": cell.reason}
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
