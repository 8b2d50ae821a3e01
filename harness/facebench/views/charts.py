"""Drawing a chart with matplotlib."""

import io
import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from facebench.errors import unknown
from facebench.escaping import harmless
from facebench.io.writing import PICTURE
from facebench.results.displays import Axis, Chart, Numbers, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D


# Okabe and Ito's colours. Each comes with its own dashes and marker, for greyscale.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
_MARKERS = "os^DvPX<>*h"
MOST_SERIES = 14
_STYLE = {
    "text.parse_math": False,  # $x$ is a name.
    "svg.hashsalt": "facebench",
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "legend.fontsize": 9,
}
_UNDATED: dict[str, dict[str, str | None]] = {
    "png": {"Software": str(PICTURE)},
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


def draw(chart: Chart, format: str = "png", narrow: bool = False) -> bytes:
    """A chart as a "png", "svg" or "pdf" file. The same chart always gives the same bytes.

    A `narrow` one can be read on a telephone: its legend and its panels go below each other.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    if format not in _UNDATED:
        raise unknown("format of a plot", format, _UNDATED)
    with matplotlib.style.context(["default", _STYLE]):
        _fill(figure := Figure(), chart, narrow)
        file = io.BytesIO()
        figure.savefig(file, format=format, dpi=150, metadata=_UNDATED[format], bbox_inches="tight")
    return file.getvalue()


def _fill(figure: "Figure", chart: Chart, narrow: bool) -> None:
    from matplotlib.transforms import offset_copy

    # A series keeps its look from one panel to the next.
    turns: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    keys = [(x.label, next(turns[x.panel, x.label])) for x in chart.series]
    shown, note = list(dict.fromkeys(keys)), harmless(chart.note)
    if len(shown) > MOST_SERIES:
        note += f" {MOST_SERIES} of {len(shown)} series are drawn. Choose them with --only." * (
            not narrow
        )
        shown = [shown[round(at)] for at in np.linspace(0, len(shown) - 1, MOST_SERIES)]
    titles = list(dict.fromkeys(series.panel for series in chart.series)) or [""]
    count = len(titles)
    figure.set_size_inches(
        (4.2, 3.2 * count) if narrow else (6.4 if count == 1 else 1 + 3.4 * count, 4.2)
    )
    shape = (count, 1) if narrow else (1, count)
    panels = figure.subplots(*shape, sharex=True, sharey=chart.one_scale, squeeze=False).ravel()
    lines = {}
    for key, series in zip(keys, chart.series, strict=True):
        if key in shown:
            axes = panels[titles.index(series.panel)]
            lines[shown.index(key)] = _plot(
                axes, series, shown.index(key), len(shown), bool(chart.x.categories)
            )
    for at, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        _scale(axes, "x", chart.x, [series.x for series in chart.series])
        if not (at and chart.one_scale):
            _scale(axes, "y", chart.y, [])
        axes.set_ylabel(
            textwrap.fill(harmless(chart.y.label), 34 if narrow else 60) * (narrow or not at)
        )
        axes.xaxis.label.set_visible(not narrow or at == count - 1)
        axes.set_title(harmless(title), fontsize=10)
        axes.grid(color="0.9")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    heading = "\n".join(textwrap.fill(x, 80) for x in harmless(chart.title).splitlines())
    if count == 1:
        panels[0].set_title(heading, fontsize=10)
    elif heading:
        figure.suptitle(heading, y=0.95, fontsize=10, va="bottom")
    if any(labels := [textwrap.fill(harmless(shown[at][0]), 40) for at in sorted(lines)]):
        labels = [f"\u200b{x}" if x.startswith("_") else x for x in labels]  # Or they are dropped.
        handles = [lines[at] for at in sorted(lines)]
        below = offset_copy(panels[-1].transAxes, figure, y=-_depth(panels[-1]), units="inches")
        place: dict[str, Any] = (
            {"bbox_to_anchor": (-0.15, 0), "bbox_transform": below}
            if narrow
            else {"bbox_to_anchor": (1.01, 1)}
        )
        across = 2 if narrow and max(map(len, labels)) <= 22 else 1
        panels[-1].legend(
            handles, labels, loc="upper left", frameon=False, handlelength=3, ncols=across, **place
        )
    if note:
        panels[0].annotate(
            textwrap.fill(note.strip(), 90),
            (0, 0),
            (0, -6),
            xycoords=("axes fraction", panels[0].xaxis.label),
            textcoords="offset points",
            va="top",
            fontsize=8,
            color="0.3",
        )


def _depth(axes: "Axes") -> float:
    """How many inches its ticks and its label reach below it."""
    reach = axes.xaxis.get_tightbbox()
    return (axes.bbox.y0 - reach.y0) / axes.figure.dpi if reach else 0


def _plot(axes: "Axes", series: Series, at: int, count: int, categorical: bool) -> "Line2D":
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    colour = _COLOURS[at % len(_COLOURS)]
    if categorical:  # Side by side, so that no error bar hides another.
        x = x + (at - (count - 1) / 2) * (
            min(0.14, 0.7 / count) if series.style == "points" else min(0.04, 0.4 / count)
        )
    (line,) = axes.plot(
        x,
        y,
        color=colour,
        linestyle="" if series.style == "points" else _DASHES[at % len(_DASHES)],
        marker="" if series.style == "curve" else _MARKERS[at % len(_MARKERS)],
        markersize=4.5,
        markevery=1 if series.style == "points" else max(1, len(x) // 20),
    )
    if series.band is not None and categorical:
        axes.vlines(x, *series.band, color=colour, linewidth=1, alpha=0.6)
    elif series.band is not None:
        axes.fill_between(x, *series.band, color=colour, alpha=0.15, linewidth=0)
    return line


def _scale(axes: "Axes", which: str, axis: Axis, values: Sequence[Numbers]) -> None:
    from matplotlib import ticker

    line = getattr(axes, f"{which}axis")
    line.set_label_text(harmless(axis.label))
    if axis.scale == "probit":
        from scipy.special import ndtr, ndtri

        pair = (lambda x: ndtri(np.clip(x / 100, 1e-9, 1 - 1e-9)), lambda z: 100 * ndtr(z))
        getattr(axes, f"set_{which}scale")("function", functions=pair)
        ticks = [1e-4, 0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95]
        line.set_major_locator(ticker.FixedLocator(ticks))
    elif axis.scale == "log":
        getattr(axes, f"set_{which}scale")("log")
        line.set_minor_formatter(ticker.NullFormatter())
    elif all(np.array_equal(each, np.rint(each)) for each in values) and which == "x":
        line.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    if axis.scale != "linear":
        line.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    limits = axis.limits
    if axis.categories:
        slanted = (
            max(map(len, axis.categories)) * len(axis.categories)
            > 12 * axes.bbox.width / axes.figure.dpi
        )
        crowded = len(axis.categories) > 2.5 * axes.bbox.width / axes.figure.dpi
        style: dict[str, Any] = (
            ({"rotation": 90} if crowded else {"rotation": 30, "ha": "right"}) if slanted else {}
        )
        style |= {"fontsize": 8} if crowded else {}
        line.set_ticks(range(len(axis.categories)), list(map(harmless, axis.categories)), **style)
        limits = (-0.5, len(axis.categories) - 0.5)
    elif axis.scale == "linear" and limits != (None, None):
        # A margin, so that a line at 0% or 100% is not hidden by the frame.
        low, high = (
            seen if limit is None else limit
            for limit, seen in zip(limits, line.get_view_interval(), strict=True)
        )
        limits = (low - 0.02 * (high - low), high + 0.02 * (high - low))
    getattr(axes, f"set_{which}lim")(*limits)
