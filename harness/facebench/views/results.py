"""`facebench.Results`: a run, with the ways to show, export and save it.

What is slow to import, and needed only for some outputs, is imported where it is used.
"""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facebench.errors import InputError, require, unknown
from facebench.io.writing import Writer
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from facebench.results.displays import Chart, Exhibit, Listing, TextTable
from facebench.results.entries import POOLED, Entry
from facebench.results.run import CellType, Run
from facebench.views.exporting import exporter_for, notice, render
from facebench.views.matrix import pivot

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, eq=False, repr=False)
class Results(Run[CellType]):
    """Each method that writes takes the flags of tables and plots as keywords."""

    @classmethod
    def of(cls, run: Run[CellType]) -> "Results[CellType]":
        return cls(**vars(run))

    def tables(self) -> list[TextTable]:
        """The matrix, as one table for each set of probes, or the table that the view names."""
        tables = []
        if self.view.table in (None, "", "matrix"):
            metrics, placed = self.metrics(), (*self.view.rows, self.view.columns)
            entries = self.shown(metrics, pooled=len(metrics) > 1 or "dataset" in placed)
            tables = pivot(self._beside_quotes(entries), self.view)
            if not self._names_values() and any(cell.split.by for cell in self.cells):
                tables += self._breakdown().tables
        if listing := self._listing():
            tables += listing.tables
        if self.view.caption is None:
            return tables
        # Several tables still need their headings, to be told apart.
        return [
            table._replace(heading=(self.view.caption, *table.heading[: 2 * (len(tables) > 1)]))
            for table in tables
        ]

    def records(self) -> list[dict[str, Any]]:
        """`rows`, or the records of the table that the view names."""
        if listing := self._listing():
            return listing.records
        groups = self.view.chosen().get("group")
        return [row for row in self.rows() if not groups or row["group"] in groups]

    def _listing(self) -> Listing | None:
        if (name := self.view.table or self.task.implied_table(self.view)) in (None, "matrix"):
            return None
        listings = {"differences": self._differences, "summary": self._summary}
        listings |= {"disparity": self._breakdown} | self.task.listings(self)
        if name not in listings:
            raise unknown("table", str(name), ["matrix", *listings])
        return listings[name]()

    def _differences(self) -> Listing:
        from facebench.views.differences import differences

        pools = any(len(x.split.groups) > 1 for x in self.cells)
        return differences(self._overall_and_by_value(), self.view, pools)

    def _summary(self) -> Listing:
        from facebench.views.summary import summary

        return summary(self._beside_quotes(self._overall_and_by_value()), self.view)

    def _overall_and_by_value(self) -> list[Entry]:
        metrics = self.metrics()[: len(self.view.metric) or 1]
        entries = self.shown(metrics, pooled=True)
        if self._names_values():
            return entries
        values = (x for metric in metrics for x in self.entries(metric, by=True))
        return [*entries, *(x for x in values if x.labels["group"] != POOLED)]

    def _breakdown(self) -> Listing:
        from facebench.views.breakdown import breakdown

        return breakdown(self)

    def _names_values(self) -> bool:
        """Whether the view itself picks or places the groups."""
        return "group" in (*self.view.rows, self.view.columns, *self.view.chosen())

    def _beside_quotes(self, entries: Sequence[Entry]) -> list[Entry]:
        together = self.with_quotes(entries)
        if self.view.quote and len(together) == len(entries):
            raise InputError(
                f"No figure of {self.view.quote} belongs in this table: its metrics, datasets or "
                "groups are other ones."
            )
        return together

    def charts(self) -> dict[str, Chart]:
        """By the name that `--plot` takes. The first suits the run best."""
        from facebench.views.trends import trends

        first = self.metrics()[:1]
        entries, pooled = self.shown(first), self.shown(first, pooled=True)
        if len(self.metrics()) == 1 or all(quote.metric for quote in self.quoted()):
            entries, pooled = self.with_quotes(entries), self.with_quotes(pooled)
        found = trends(entries, pooled, self.view)
        # A summary comes first where any other would be a tangle of curves, and else last.
        leads, summary = (
            next(iter(found), "") == "summary",
            {x: found.pop(x) for x in {"summary"} & found.keys()},
        )
        charts = (summary if leads else {}) | self.task.charts(self, found) | summary
        if any(cell.split.by for cell in self.cells):
            from facebench.views.breakdown import breakdown_charts

            charts = breakdown_charts(self) | charts
        return charts

    def exhibits(self) -> Iterator[Exhibit]:
        return self.task.exhibits(self)

    def export(self, path: str | os.PathLike[str], **view: Any) -> None:
        """Write a table, plot or report, in the format of the file's extension."""
        shown, path, writer = self.viewed(**view), Path(path), Writer(self.inputs())
        exporter = exporter_for(Registry(), path)
        writer.claim([path])
        writer.write(path, render(shown, exporter))
        if message := notice(shown, exporter, path):
            warnings.warn(message.replace("--no-images", "no_images=True"), stacklevel=2)

    def to_text(self, format: str, **view: Any) -> str:
        """What `--format` prints, such as "latex" or "markdown"."""
        content = render(self.viewed(**view), resolve_one(Registry(), "exporter", format))
        if isinstance(content, bytes):
            raise InputError(f"{format} is not text. Write it to a file with export().")
        return content

    def to_pandas(self, **view: Any) -> Any:
        """The rows of the CSV, as a DataFrame."""
        return require("pandas", "pandas", "to_pandas()").DataFrame(self.viewed(**view).records())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Keep the whole run, for `facebench.load`, `export` and `compare`."""
        from facebench.results.saved import save

        for message in save(self, Path(folder)):
            warnings.warn(message, stacklevel=2)

    def __rich__(self) -> "RenderableType":
        from facebench.views.terminal import Matrix

        return Matrix(self.tables())

    def __repr__(self) -> str:
        from facebench.views.terminal import as_plain_text

        return as_plain_text(self.tables())

    def _repr_html_(self) -> str:
        from facebench.views.html import as_html

        return as_html(self.tables())
