"""A finished run as data, whichever task it was of."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from facebench.contracts.arrays import Array
from facebench.errors import InputError, listed, unknown
from facebench.io.writing import named_in
from facebench.results.displays import Chart, Exhibit, Listing
from facebench.results.entries import (
    POOLED,
    QUOTED,
    Entry,
    Metric,
    group_name,
    overall,
    titles,
    with_intervals,
)
from facebench.results.quotes import Quote, quoted_entries, read_quotes
from facebench.results.view import View
from facebench.samples.pipeline import CellImages
from facebench.samples.splits import Split

Status = Literal["ok", "skipped", "failed"]
Convert = Callable[[Array, Array, Array | int], Array]  # of distances, by their repeats and folds
Fields = dict[str, Any]  # some of those of an `Entry`

TIME = Metric("time", "Time to fit, enroll and match", unit="seconds", decimals=3, short="Time")
FIT_TIME = Metric(
    "fit-time", "Time to fit and enroll, a fold", unit="seconds", decimals=3, short="Fit"
)
PROBE_TIME = Metric("probe-time", "Time for one probe", unit="ms", decimals=3, short="Probe")
BYTES = Metric("bytes", "Size of a template", unit="bytes", decimals=0, short="Template")
COSTS = (TIME, FIT_TIME, PROBE_TIME, BYTES)  # A run has these only if each cell was timed alone.


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell(ABC):
    """One combination of the options. Each task's cell gives its figures from its `arrays`."""

    labels: dict[str, str]  # what was typed for each axis, such as {"recognizer": "fisher"}
    split: Split
    status: Status = "ok"
    reason: str = ""  # why it was skipped or failed, or what a reader must know of it
    seconds: float | None = None  # only where the cell was timed on its own
    arrays: Mapping[str, Array] = field(default_factory=dict)  # the raw outcomes, if it is ok
    chosen: tuple[str, ...] = ()  # for each round, the setting that `--tune` picked
    images: CellImages | None = None  # None once it is saved
    # What gives the arrays of a file of its embeddings; also None once it is saved.
    embeddings: Callable[[], Mapping[str, Array]] | None = None

    @property
    def groups(self) -> list[str]:
        """Those that hold probes, then the values of `--by`, and last the pool of them all."""
        return [*self.split.group_names, POOLED]

    @property
    def choice(self) -> str:
        """`chosen` in words."""
        counts = Counter(self.chosen).most_common()
        if len(counts) == 1:
            return self.chosen[0]
        return "; ".join(
            f"{label} ({count} of {len(self.chosen)} folds)" for label, count in counts
        )

    def cost(self, metric: Metric) -> Fields:
        if self.seconds is None or (metric is not TIME and "costs" not in self.arrays):
            raise InputError(f"This run was not timed. Run it again with --metric {metric.name}.")
        if metric is TIME:
            return {"value": self.seconds}
        fitting, size = self.arrays["costs"].tolist()
        if metric is BYTES and math.isnan(size):
            return {
                "value": None,
                "reason": f"{self.labels['recognizer']} keeps no vector for each image.",
            }
        rounds = self.split.rounds
        probes = sum(
            len(x.fold.probes) * (len(x.repeats) if self.labels["perturb"] else 1) for x in rounds
        )
        costs = {
            FIT_TIME: fitting / len(rounds),
            PROBE_TIME: 1000 * (self.seconds - fitting) / probes,
        }
        return {"value": costs.get(metric, size)}

    @abstractmethod
    def figures(self, metric: Metric) -> list[Fields]:
        """For each of `groups`: a value, and what stands behind it."""

    @abstractmethod
    def counts(self) -> list[dict[str, Any]]:
        """For each of `groups`: the columns that every row of the task has."""

    def rescaled(self, convert: Convert) -> Self:
        """With all its distances converted."""
        return self

    def failures(self) -> str:
        """What failed to acquire, in words."""
        return ""

    def exact_matches(self) -> int:
        """How many mated comparisons are at no distance at all."""
        return 0

    def omitted(self) -> str:
        """If there were too many scores to keep them all: what was kept, in words."""
        return ""

    def looks_reversed(self) -> bool:
        """Whether its scores are far worse than chance."""
        return False


CellType = TypeVar("CellType", bound=Cell, covariant=True)


class Scoring:
    """What a task tells of its results. `tasks.task.Task` adds how they are computed."""

    name: ClassVar[str]  # the `kind` of a saved run
    method: ClassVar[str]  # the axis whose choices compete
    cell: ClassVar[type[Cell]]
    clusters: ClassVar[tuple[str, str]] = ("person", "people")
    METRICS: ClassVar[Sequence[Metric]]  # The first is the default.
    # Metrics that take a number, such as rank-5: by an example, what reads such a name.
    FAMILIES: ClassVar[Mapping[str, Callable[[str], Metric]]] = {}
    COLUMNS: ClassVar[Sequence[str]]  # of `Cell.counts`
    IN_EVERY_ROW: ClassVar[Sequence[Metric]]
    DEFINITIONS: ClassVar[Sequence[str]] = ()  # paragraphs for the report

    def metric(self, name: str) -> Metric:
        """What `--metric NAME` stands for."""
        known = {metric.name: metric for metric in self.METRICS}
        if name in known:
            return known[name]
        for example, read in self.FAMILIES.items():
            if name.startswith(example.rstrip("-.0123456789")):
                return read(name)
        raise unknown("metric", name, [*known, *self.FAMILIES])

    def usual_metrics(self, run: "Run[Any]") -> list[Metric]:
        """Those that suit a run, when none is asked for."""
        return [self.METRICS[0]]

    def listings(self, run: "Run[Any]") -> dict[str, Callable[[], Listing]]:
        """Its own tables, by the name that `--table` takes."""
        return {}

    def implied_table(self, view: View) -> str | None:
        """One of those, that another option asks for below the matrix."""
        return None

    def report_tables(self, run: "Run[Any]") -> list[str]:
        """Those that a report shows without being asked."""
        return list(filter(None, [self.implied_table(run.view)]))

    def charts(self, run: "Run[Any]", trends: dict[str, Chart]) -> dict[str, Chart]:
        """Its own and the `trends` that any matrix has, by `--plot`'s names.

        The first suits best.
        """
        return trends

    def exhibits(self, run: "Run[Any]") -> Iterator[Exhibit]:
        """Right and wrong answers as pictures, the most telling first."""
        return iter(())


@dataclass(frozen=True, eq=False)
class Run(Generic[CellType]):
    task: Scoring
    cells: Sequence[CellType]
    provenance: dict[str, Any] = field(default_factory=dict)
    view: View = field(default=View(), kw_only=True)
    # The config that repeats the run: its "command", and options by the names of their flags.
    recipe: dict[str, Any] = field(default_factory=dict, kw_only=True)
    # Where the recipe's relative paths start, even after a notebook has changed its folder.
    started_in: Path = field(default_factory=Path.cwd, kw_only=True)
    loaded_from: tuple[Path, ...] = field(default=(), kw_only=True)  # saved runs and score files
    quotes: tuple[Quote, ...] = field(default=(), kw_only=True)  # that were saved with it

    @property
    def succeeded(self) -> bool:
        """False if a cell failed, or if all were skipped."""
        statuses = {cell.status for cell in self.cells}
        return "ok" in statuses and "failed" not in statuses

    def only_cell(self, holder: str) -> CellType:
        """For a file that holds a single cell."""
        if len(finished := [cell for cell in self.cells if cell.status == "ok"]) != 1:
            names = titles([x.labels for x in finished], str) if finished else ["none finished"]
            raise InputError(
                f"{holder} holds the results of one method, and there are {len(finished)}: "
                f"{listed(names)}. "
                "Choose one, as in --only recognizer=fisher."
            )
        return finished[0]

    def inputs(self) -> Iterator[Path]:
        """The files and folders that these results were made from, which no output replaces."""
        return named_in(
            [self.recipe, self.provenance, self.loaded_from, self.view.quote], self.started_in
        )

    def metrics(self) -> list[Metric]:
        """Those of the view, or else those that suit the run."""
        return [self.task.metric(name) for name in self.view.metric] or self.task.usual_metrics(
            self
        )

    def entries(self, metric: Metric, by: bool = False) -> list[Entry]:
        """For each cell, a figure for each group and last for all. Labels add "group", "metric".

        With `by`, the values of the attributes stand in place of the groups.
        """
        found = []
        for cell in self.cells:
            own, values = self._entries_of(cell, metric), cell.split.values
            own = [x for x in own[:-1] if (x.labels["group"] in values) == by] + own[-1:]
            # The pool of a single group would only repeat it.
            found += own[-1:] if metric in COSTS else own[:1] if len(own) == 2 and not by else own
        return found

    def _entries_of(self, cell: Cell, metric: Metric) -> list[Entry]:
        groups, heading = cell.groups, cell.split.heading()
        figures: list[Fields] = [{"value": None}] * len(groups)
        if cell.status == "ok" and metric not in COSTS:
            figures = cell.figures(metric)
        elif cell.status == "ok":
            figures[-1] = cell.cost(metric)
        common: Fields = {
            "status": cell.status,
            "reason": cell.reason,
            "clusters": self.task.clusters,
        }
        common |= {"group_noun": cell.split.census.group_noun, "chosen": cell.choice}
        common["clean"] = cell.labels["perturb"] in ("", *self.provenance.get("at_level_zero", ()))
        seed = self.provenance.get("seed") if cell.labels["perturb"] else None
        entries = []
        for group, figure in zip(groups, figures, strict=True):
            if tally := figure.get("tally"):  # Other noise makes other probes.
                figure = figure | {"tally": tally._replace(probes=(tally.probes, seed))}
            labels = cell.labels | {"group": group, "metric": metric.name}
            entries.append(Entry(labels, heading, metric, **common | figure))
        return entries

    def rows(self) -> list[dict[str, Any]]:
        """One record for each cell and probe group, as in the CSV."""
        rows: list[dict[str, Any]] = []
        for cell in self.cells:
            counts = cell.counts() if cell.status == "ok" else [{}] * len(cell.groups)
            rows += [
                cell.labels
                | {"seed": self.provenance.get("seed"), "group": group, "status": cell.status}
                | {column: found.get(column) for column in self.task.COLUMNS}
                for group, found in zip(cell.groups, counts, strict=True)
            ]
        for metric in dict.fromkeys([*self.task.IN_EVERY_ROW, *self.metrics()]):
            entries = with_intervals([x for c in self.cells for x in self._entries_of(c, metric)])
            endings = dict.fromkeys(
                ["low", "high"] * (metric.unit != "seconds" and metric not in COSTS)
                + [*metric.extras]
            )
            endings |= {
                f"{x.lower()}{end}": None
                for e in entries
                for x in e.rates
                for end in ("", "_low", "_high")
            }
            for row, entry in zip(rows, entries, strict=True):
                beside: dict[str, Any] = dict(
                    zip(("low", "high"), entry.interval or (), strict=False)
                )
                beside |= entry.extras
                for name, errors in entry.rates.items():
                    low, high = errors.interval() or (None, None)
                    kind = name.lower()
                    beside |= {kind: errors.rate, f"{kind}_low": low, f"{kind}_high": high}
                row[metric.column or metric.name] = entry.value
                stem = metric.name.replace("-", "_") if metric.column else metric.name
                row |= {f"{stem}_{ending}": beside.get(ending) for ending in endings}
        tuned = any(cell.chosen for cell in self.cells)
        for row, cell in zip(rows, (x for x in self.cells for _ in x.groups), strict=True):
            row |= ({"chosen": cell.choice} if tuned else {}) | {"reason": cell.reason}
        return self._with_quoted(rows) if self.quoted() else rows

    def _with_quoted(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        quoted: dict[tuple[str, ...], dict[str, Any]] = {}
        for entry in self.with_quotes(self.shown(self.metrics())):
            if entry.status == QUOTED:
                labels = {axis: label for axis, label in entry.labels.items() if axis != "metric"}
                labels[self.task.method] = labels[self.task.method].removesuffix(f" ({QUOTED})")
                row = dict.fromkeys(rows[0]) | labels | {"status": QUOTED, "source": entry.reason}
                quoted.setdefault(tuple(labels.values()), row)[
                    entry.metric.column or entry.metric.name
                ] = entry.value
        return [*(row | {"source": None} for row in rows), *quoted.values()]

    def quoted(self) -> tuple[Quote, ...]:
        return read_quotes(self.view.quote) if self.view.quote else self.quotes

    def unplaced_quotes(self) -> list[str]:
        """The lines of published figures that belong in none of the tables."""
        if not (quotes := self.quoted()):
            return []
        entries, task = self.shown(self.metrics()), self.task
        unplaced = (x for x in quotes if not quoted_entries([x], entries, task.metric, task.method))
        return list(dict.fromkeys(quote.where for quote in unplaced))

    def with_quotes(self, entries: Sequence[Entry]) -> list[Entry]:
        """These entries, and then the published figures that belong beside them."""
        quotes = self.quoted()
        return [
            *entries,
            *(
                quoted_entries(quotes, entries, self.task.metric, self.task.method)
                if quotes
                else ()
            ),
        ]

    def viewed(self, **options: Any) -> Self:
        """The same results, shown another way. The options are the fields of `View`."""
        view = self.view.changed(**options)
        for name in view.metric:
            self.task.metric(name)
        for axis, values in view.chosen().items():
            if axis not in (axes := [*self.cells[0].labels, "group"]):
                raise unknown("axis", axis, axes)
            for value in values if axis != "group" else ():
                alone = View(only=(f"{axis}={value}",))
                if not any(alone.admits(cell.labels) for cell in self.cells):
                    raise unknown(axis, value, {c.labels[axis] or "none": 0 for c in self.cells})
        if options.keys() & {"name", "latex_name"} and (view.name or view.latex_name):
            replace(self, view=view)._check_names()
        cells = [c for c in self.cells if view.admits(c.labels)] if view.only else self.cells
        if not cells:
            raise InputError(f"No result has all of {', '.join(view.only)}.")
        return replace(self, view=view.among([cell.labels for cell in cells]), cells=cells)

    def _check_names(self) -> None:
        """Refuse a display name for something that no table or plot would show."""
        known = {"group": 0, "metric": 0}
        known |= dict.fromkeys(
            [
                *(f"{x.method} ({QUOTED})" for x in self.quoted()),
                *(x.method for x in self.quoted()),
                "mean",
                "worst",
                "drop",
            ],
            0,
        )
        for entry in (x for by in (False, True) for x in self.entries(self.task.METRICS[0], by)):
            group = group_name(entry.labels["group"], entry.group_noun)
            for text in (*entry.labels, *entry.labels.values(), group):
                known |= dict.fromkeys([text or "none", *re.split("[:,/=]", text)], 0)
        known |= {metric.name: 0 for metric in (*self.task.METRICS, *self.metrics())}
        for label in [*self.view.names(), *self.view.names(latex=True)]:
            if label not in known and not all(part in known for part in label.split(":")):
                raise unknown("label to name", label, filter(None, known))

    def shown(self, metrics: Sequence[Metric], pooled: bool = False) -> list[Entry]:
        """The entries that the view asks for. With `pooled`, groups only if it names them."""
        chosen = self.view.chosen().get("group", [])
        placed = "group" in (*self.view.rows, self.view.columns)
        values = {value for cell in self.cells for value in cell.split.values}
        by = bool(values.intersection(chosen) if chosen else values and placed)
        entries = [entry for metric in metrics for entry in self.entries(metric, by)]
        groups = dict.fromkeys(entry.labels["group"] for entry in entries)
        for group in chosen:
            if group not in (*groups, POOLED):
                raise unknown("group", group, groups)
        if chosen == [POOLED] or (pooled and not chosen and not placed):
            return overall(entries)
        return [entry for entry in entries if not chosen or entry.labels["group"] in chosen]


RunType = TypeVar("RunType", bound=Run[Any])
