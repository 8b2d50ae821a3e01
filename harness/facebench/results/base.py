"""What all results have in common, whether of `run`, `verify` or `detect`.

A subclass gives `METRICS`, `rows` and `entries`. From those come the matrix with every option of
a view, all exports, charts of sweeps and groups, the report, and saving. It may add its own
`charts`, `exhibits`, `listings`, `method` and `arrays`.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

from facebench.contracts.arrays import Array
from facebench.errors import InputError, unknown
from facebench.io.writing import named_in
from facebench.results.entries import POOLED, Entry, Metric, group_name, overall
from facebench.results.layout import Listing, TextTable
from facebench.results.matrix import pivot
from facebench.results.view import View

if TYPE_CHECKING:
    from rich.console import RenderableType

    from facebench.results.charts import Chart
    from facebench.results.exhibits import Exhibit

Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """One combination of the options."""

    labels: dict[str, str]  # what was typed for each axis, such as {"recognizer": "fisher"}
    status: Status = "ok"
    reason: str = ""  # why it was skipped or failed
    seconds: float | None = None  # only where the cell was timed on its own


CellType = TypeVar("CellType", bound=Cell, covariant=True)


@dataclass(frozen=True, eq=False)
class Results(ABC, Generic[CellType]):
    """A finished run. A subclass that is a dataclass needs `repr=False`."""

    cells: Sequence[CellType]
    provenance: dict[str, Any] = field(default_factory=dict)
    view: View = field(default=View(), kw_only=True)
    # The config that repeats the run: its "command", and options by the names of their flags.
    recipe: dict[str, Any] = field(default_factory=dict, kw_only=True)
    # Where the recipe's relative paths start, even after a notebook has changed its folder.
    started_in: Path = field(default_factory=Path.cwd, kw_only=True)
    loaded_from: tuple[Path, ...] = field(default=(), kw_only=True)  # saved runs and score files

    METRICS: ClassVar[Sequence[Metric]] = ()  # The first is the default.

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """One record for each cell and probe group, as in the CSV."""

    @abstractmethod
    def entries(self, metric: Metric) -> list[Entry]:
        """For each cell, a figure for each group and last for all. Labels add "group", "metric"."""

    @classmethod
    def metric(cls, name: str) -> Metric:
        """What `--metric NAME` stands for."""
        known = {metric.name: metric for metric in cls.METRICS}
        if name not in known:
            raise unknown("metric", name, known)
        return known[name]

    def metrics(self) -> list[Metric]:
        """Those of the view, or else those that suit the run."""
        return [self.metric(name) for name in self.view.metric] or [self.METRICS[0]]

    def charts(self) -> dict[str, "Chart"]:
        """By the name that `--plot` takes. The first suits the run best."""
        from facebench.results.trends import trends

        first = self.metrics()[:1]
        return trends(self.shown(first), self.shown(first, pooled=True), self.view)

    def exhibits(self) -> Iterator["Exhibit"]:
        """Right and wrong answers as pictures, the most telling first."""
        return iter(())

    def listings(self) -> dict[str, Callable[[], Listing]]:
        """Tables other than the matrix, by the name that `--table` takes."""
        from facebench.results.differences import differences

        def paired() -> Listing:
            metrics = self.metrics()[: len(self.view.metric) or 1]
            return differences(self.shown(metrics, pooled=True), self.view)

        return {"differences": paired}

    def method(self) -> list[str]:
        """Paragraphs for the report, on how the figures are defined."""
        return []

    def arrays(self) -> dict[str, Array]:
        """Raw outcomes, which a saved run keeps beside the figures."""
        return {}

    def viewed(self, **options: Any) -> Self:
        """The same results, shown another way. The options are the fields of `View`."""
        view = self.view.changed(**options)
        for name in view.metric:
            self.metric(name)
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
        for entry in self.entries(self.METRICS[0]):
            group = group_name(entry.labels["group"], entry.group_noun)
            for text in (*entry.labels, *entry.labels.values(), group):
                known |= dict.fromkeys([text or "none", *re.split("[:,/=]", text)], 0)
        known |= {metric.name: 0 for metric in (*self.METRICS, *replace(self, view=view).metrics())}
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

    def tables(self) -> list[TextTable]:
        """The matrix, as one table for each set of probes, or the table that the view names."""
        if listing := self._listing():
            tables = list(listing.tables)
        else:
            metrics, placed = self.metrics(), (*self.view.rows, self.view.columns)
            entries = self.shown(metrics, pooled=len(metrics) > 1 or "dataset" in placed)
            tables = pivot(entries, self.view)
        if self.view.caption is None:
            return tables
        # Several tables still need their headings, to be told apart.
        return [
            table._replace(heading=(self.view.caption, *table.heading[: 2 * (len(tables) > 1)]))
            for table in tables
        ]

    def records(self) -> list[dict[str, Any]]:
        """`rows`, or the records of the table that the view names."""
        listing = self._listing()
        records = listing.records if listing else self.rows()
        if groups := self.view.chosen().get("group"):
            records = [record for record in records if record.get("group", groups[0]) in groups]
        return records

    def _listing(self) -> Listing | None:
        if self.view.table in (None, "matrix"):
            return None
        listings = self.listings()
        if self.view.table not in listings:
            raise unknown("table", str(self.view.table), ["matrix", *listings])
        return listings[self.view.table]()

    def inputs(self) -> Iterator[Path]:
        """The files and folders that these results were made from, which no output replaces."""
        return named_in([self.recipe, self.provenance, self.loaded_from], self.started_in)

    def export(self, path: str | os.PathLike[str], **view: Any) -> None:
        """Write a table, plot or report, in the format of the file's extension."""
        from facebench.results.exporting import export

        export(self.viewed(**view), Path(path))

    def to_text(self, format: str, **view: Any) -> str:
        """What `--format` prints, such as "latex" or "markdown"."""
        from facebench.results.exporting import to_text

        return to_text(self.viewed(**view), format)

    def to_pandas(self, **view: Any) -> Any:
        """The rows of the CSV, as a DataFrame."""
        from facebench.errors import require

        return require("pandas", "pandas", "to_pandas()").DataFrame(self.viewed(**view).records())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Keep the whole run, for `facebench.load`, `export` and `compare`."""
        import warnings

        from facebench.results.saving import save

        for message in save(self, Path(folder)):
            warnings.warn(message, stacklevel=2)

    def anonymous(self) -> Self:
        """The same results with no absolute path in them, to be passed on."""
        from facebench.results.privacy import anonymous

        return anonymous(self)

    def config(self) -> str:
        """The recipe, as TOML."""
        from facebench.results.config import config_text

        return config_text(self.recipe)

    def scores_csv(self) -> str:
        """Every score of the one finished cell, as bob's CSV."""
        from facebench.results.score_files import write_scores

        return write_scores(self)

    @property
    def succeeded(self) -> bool:
        """False if a cell failed, or if all were skipped."""
        statuses = {cell.status for cell in self.cells}
        return "ok" in statuses and "failed" not in statuses

    def __rich__(self) -> "RenderableType":
        from facebench.results.terminal import Matrix

        return Matrix(self.tables())

    def __repr__(self) -> str:
        from facebench.results.terminal import as_plain_text

        return as_plain_text(self.tables())

    def _repr_html_(self) -> str:
        from facebench.results.html import as_html

        return as_html(self.tables())
