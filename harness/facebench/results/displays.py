"""Tables, charts and exhibits as plain data. Tasks make them, and views draw them."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from facebench.contracts.arrays import Array
from facebench.results.entries import common_heading
from facebench.results.view import View

BEST, TIED = "*", "~"


class Figure(NamedTuple):
    text: str = ""
    details: tuple[str, ...] = ()  # such as "(3)" and "[1.5, 20.4]"
    mark: str = ""
    status: str = "ok"


class Column(NamedTuple):
    name: str
    note: str = ""  # such as the number of probes
    # Only a terminal shows these two. A paper's reader has the caption, and knows the terms.
    unit: str = ""
    meaning: str = ""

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


def columns(*names: str, unit: str = "") -> tuple[Column, ...]:
    return tuple(Column(name, unit=unit) for name in names)


def percent(fraction: float | None, decimals: int | None = None) -> str:
    return "-" if fraction is None else f"{100 * fraction:z.{1 if decimals is None else decimals}f}"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def telling_decimals(figures: Sequence[float], best: Sequence[bool], least: int) -> int:
    """The fewest decimals, from `least`, at which no best figure prints as another one does."""
    bests = set(itertools.compress(figures, best))
    others = set(figures) - bests
    return next(
        places
        for places in itertools.count(least)
        if {f"{x:.{places}f}" for x in bests}.isdisjoint(f"{x:.{places}f}" for x in others)
    )


Numbers = Array | Sequence[float]


class Axis(NamedTuple):
    label: str
    scale: Literal["linear", "log", "probit"] = "linear"  # "probit" takes percentages
    limits: tuple[float | None, float | None] = (None, None)
    categories: tuple[str, ...] = ()  # names for the places 0, 1, 2, ...


class Series(NamedTuple):
    label: str
    x: Numbers
    y: Numbers
    band: tuple[Numbers, Numbers] | None = None  # lower and upper limits of y
    style: Literal["line", "curve", "points"] = "line"  # A line has markers; a curve has none.
    panel: str = ""  # Series with different titles here are drawn side by side.


class Chart(NamedTuple):
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""  # such as what the bands are
    one_scale: bool = True  # whether all panels share the y axis


def chart_title(headings: Sequence[tuple[str, ...]], view: View) -> str:
    """The view's caption, or what the headings have in common."""
    shared = common_heading(heading[:2] for heading in headings)
    if groups := view.chosen().get("group"):
        shared = [*shared, f"Showing only group {', '.join(groups)}"]
    return "\n".join(shared) if view.caption is None else view.caption


class Picture(NamedTuple):
    key: Hashable  # equal for equal pixels, so that a report holds them once
    pixels: Callable[[], Array] | None  # (h, w) or (h, w, channels); None if the data is gone
    caption: str = ""
    right: bool | None = None  # frames it as a right or a wrong answer
    height: int = 112  # A report shrinks it to this many pixels.


class Album(NamedTuple):
    """More pictures, which open on request. A report holds an album once for each `key`."""

    key: Hashable
    title: str
    pictures: Callable[[], Sequence[Picture]]


class Exhibit(NamedTuple):
    title: str
    facets: dict[str, str]  # what the viewer filters by, such as {"recognizer": "fisher"}
    right: bool
    pictures: Sequence[Picture]
    lines: Sequence[str] = ()
    albums: Sequence[Album] = ()
    answer: str = ""  # what it is called, if not "right" or "wrong"
    among: int = 0  # If only the most telling are shown: how many have these facets in all.
