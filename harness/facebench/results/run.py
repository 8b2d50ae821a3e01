"""A finished run as data, whichever task it was of."""

import re
from abc import ABC, abstractmethod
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
    Entry,
    Metric,
    group_name,
    overall,
    titles,
    with_intervals,
)
from facebench.results.view import View
from facebench.samples.pipeline import CellImages
from facebench.samples.splits import Split

Status = Literal["ok", "skipped", "failed"]
Fields = dict[str, Any]  # some of those of an `Entry`

TIME = Metric("time", "Time to fit, enroll and match", unit="seconds", decimals=3, short="Time")


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell(ABC):
    """One combination of the options. Each task's cell gives its figures from its `arrays`."""

    labels: dict[str, str]  # what was typed for each axis, such as {"recognizer": "fisher"}
    split: Split
    status: Status = "ok"
    reason: str = ""  # why it was skipped or failed, or what a reader must know of it
    seconds: float | None = None  # only where the cell was timed on its own
    arrays: Mapping[str, Array] = field(default_factory=dict)  # the raw outcomes, if it is ok
    images: CellImages | None = None  # None once it is saved
    # What gives the names and the features of its images; also None once it is saved.
    embeddings: Callable[[], tuple[list[str], Array]] | None = None

    @property
    def groups(self) -> list[str]:
        """Those that hold probes, and last the pool of them all."""
        return [*(self.split.census.group_names[group] for group in self.split.groups), POOLED]

    @abstractmethod
    def figures(self, metric: Metric) -> list[Fields]:
        """For each of `groups`: a value, and what stands behind it."""

    @abstractmethod
    def counts(self) -> list[dict[str, Any]]:
        """For each of `groups`: the columns that every row of the task has."""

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
                f"{holder} holds one cell, and there are {len(finished)}: {listed(names)}. "
                "Choose one, as in --only recognizer=fisher."
            )
        return finished[0]

    def inputs(self) -> Iterator[Path]:
        """The files and folders that these results were made from, which no output replaces."""
        return named_in([self.recipe, self.provenance, self.loaded_from], self.started_in)

    def metrics(self) -> list[Metric]:
        """Those of the view, or else those that suit the run."""
        return [self.task.metric(name) for name in self.view.metric] or self.task.usual_metrics(
            self
        )

    def entries(self, metric: Metric) -> list[Entry]:
        """For each cell, a figure for each group and last for all. Labels add "group", "metric"."""
        found = []
        for cell in self.cells:
            own = self._entries_of(cell, metric)
            # The pool of a single group would only repeat it.
            found += own[-1:] if metric is TIME else own[:1] if len(own) == 2 else own
        return found

    def _entries_of(self, cell: Cell, metric: Metric) -> list[Entry]:
        groups, heading = cell.groups, cell.split.heading()
        figures: list[Fields] = [{"value": None}] * len(groups)
        if cell.status == "ok" and metric is not TIME:
            figures = cell.figures(metric)
        elif cell.status == "ok":
            if cell.seconds is None:
                raise InputError("This run was not timed. Run it again with --metric time.")
            figures[-1] = {"value": cell.seconds}
        common: Fields = {
            "status": cell.status,
            "reason": cell.reason,
            "clusters": self.task.clusters,
        }
        common["group_noun"] = cell.split.census.group_noun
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
            endings = dict.fromkeys(["low", "high"] * (metric.unit != "seconds") + [*metric.extras])
            for row, entry in zip(rows, entries, strict=True):
                beside: dict[str, Any] = dict(
                    zip(("low", "high"), entry.interval or (), strict=False)
                )
                beside |= entry.extras
                row[metric.column or metric.name] = entry.value
                stem = metric.name.replace("-", "_") if metric.column else metric.name
                row |= {f"{stem}_{ending}": beside.get(ending) for ending in endings}
        reasons = (cell.reason for cell in self.cells for _ in cell.groups)
        return [row | {"reason": reason} for row, reason in zip(rows, reasons, strict=True)]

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
        if "name" in options and view.name:
            self._check_names(view)
        cells = [c for c in self.cells if view.admits(c.labels)] if view.only else self.cells
        if not cells:
            raise InputError(f"No cell has all of {', '.join(view.only)}.")
        return replace(self, view=view, cells=cells)

    def _check_names(self, view: View) -> None:
        """Refuse a display name for something that no table or plot would show."""
        known = {"group": 0, "metric": 0}
        for entry in self.entries(self.task.METRICS[0]):
            group = group_name(entry.labels["group"], entry.group_noun)
            for text in (*entry.labels, *entry.labels.values(), group):
                known |= dict.fromkeys([text or "none", *re.split("[:,/=]", text)], 0)
        known |= {
            metric.name: 0 for metric in (*self.task.METRICS, *replace(self, view=view).metrics())
        }
        for label in view.names():
            if label not in known and not all(part in known for part in label.split(":")):
                raise unknown("label to name", label, filter(None, known))

    def shown(self, metrics: Sequence[Metric], pooled: bool = False) -> list[Entry]:
        """The entries that the view asks for. With `pooled`, groups only if it names them."""
        entries = [entry for metric in metrics for entry in self.entries(metric)]
        groups = dict.fromkeys(entry.labels["group"] for entry in entries)
        chosen = self.view.chosen().get("group", [])
        for group in chosen:
            if group not in (*groups, POOLED):
                raise unknown("group", group, groups)
        by_group = "group" in (*self.view.rows, self.view.columns)
        if chosen == [POOLED] or (pooled and not chosen and not by_group):
            return overall(entries)
        return [entry for entry in entries if not chosen or entry.labels["group"] in chosen]


RunType = TypeVar("RunType", bound=Run[Any])
