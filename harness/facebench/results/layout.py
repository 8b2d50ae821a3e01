"""Tables as text in rows and columns, in no particular format."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Figure(NamedTuple):
    text: str = ""
    details: tuple[str, ...] = ()  # such as "(3)" and "[1.5, 20.4]"
    mark: str = ""
    status: str = "ok"


class Column(NamedTuple):
    name: str
    note: str = ""  # such as the number of probes

    @property
    def title(self) -> str:
        return f"{self.name} ({self.note})" if self.note else self.name


class TextRow(NamedTuple):
    labels: tuple[str, ...]
    figures: tuple[Figure, ...]


class TextTable(NamedTuple):
    heading: tuple[str, ...]
    stubs: tuple[str, ...]  # the titles of the row labels
    columns: tuple[Column, ...]
    rows: tuple[TextRow, ...]
    caption: str = ""  # what the figures are
    key: tuple[tuple[str, str], ...] = ()  # each mark that is used, and what it marks
    notes: tuple[str, ...] = ()

    def footer(self, marks: Mapping[str, str] | None = None) -> list[str]:
        """The lines under the table. `marks` says what a format calls each mark: "Bold"."""
        key = [f"{(marks or {}).get(mark, mark)} marks {meaning}." for mark, meaning in self.key]
        return [line for line in (self.caption, " ".join(key), *self.notes) if line]


class Listing(NamedTuple):
    """A table other than the matrix: its records for programs, and its tables for people."""

    records: list[dict[str, Any]]
    tables: Sequence[TextTable]


def row(labels: Sequence[object], *figures: object) -> TextRow:
    return TextRow(tuple(map(str, labels)), tuple(Figure(str(figure)) for figure in figures))


def columns(*names: str) -> tuple[Column, ...]:
    return tuple(map(Column, names))


def percent(fraction: float | None, decimals: int | None = None) -> str:
    return "-" if fraction is None else f"{100 * fraction:z.{1 if decimals is None else decimals}f}"
