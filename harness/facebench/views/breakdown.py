"""`--by`: each value of an attribute beside the others, as a table and as a plot."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from facebench.errors import InputError
from facebench.results.displays import (
    Axis,
    Chart,
    Column,
    Figure,
    Listing,
    Series,
    TextRow,
    TextTable,
    chart_title,
    columns,
    p_text,
)
from facebench.results.entries import (
    POOLED,
    TABLE_AXES,
    Entry,
    along,
    common_heading,
    titles,
    varying,
    with_intervals,
)
from facebench.results.run import COSTS, Run
from facebench.results.statistics import Disparity, PairCounts, disparity
from facebench.samples.attributes import BLANK, MIXED
from facebench.samples.labels import grouped

LEAST_PEOPLE = 5
_ERRORS = "errors"
_PANELS = {"FMR": "False matches (FMR)", "FNMR": "Missed matches (FNMR)"}


class _Value(NamedTuple):
    name: str
    entry: Entry
    rates: Mapping[str, PairCounts]

    @property
    def people(self) -> int:
        tallies: list[Any] = [*self.rates.values()] or [*filter(None, [self.entry.tally])]
        return int(np.count_nonzero(sum(each.trials for each in tallies)))

    def counts_for(self, kind: str) -> bool:
        """Whether it takes part in the ratio and the test."""
        enough = kind in self.rates and np.count_nonzero(self.rates[kind].trials) >= LEAST_PEOPLE
        return bool(enough) and self.name not in (BLANK, MIXED)


class _Part(NamedTuple):
    """What one table shows: one attribute and one metric, on one set of probes."""

    attribute: str
    methods: dict[str, list[_Value]]
    pooled: bool  # whether non-mated pairs go by their probe alone

    @property
    def first(self) -> Entry:
        return next(iter(self.methods.values()))[0].entry

    def stub(self, run: Run[Any]) -> str:
        """What heads the names of its methods."""
        labels = [values[0].entry.labels | {"group": ""} for values in self.methods.values()]
        return ", ".join(map(run.view.display, varying(labels) or [run.task.method]))

    @property
    def kinds(self) -> list[str]:
        return sorted(
            {kind for values in self.methods.values() for x in values for kind in x.rates}
        )


def _parts(run: Run[Any]) -> Iterator[_Part]:
    splits = {cell.split: 0 for cell in run.cells if cell.status == "ok"}
    values = {
        group: (x.name, x.values[code])
        for split in splits
        for group, (x, code) in split.values.items()
    }
    of_pictures = {
        name for split in splits for name, people in split.people_values.items() if people is None
    }
    of_people = not any("reference" in cell.arrays for cell in run.cells)
    for metric in [x for x in run.metrics() if x not in COSTS][: len(run.view.metric) or 1]:
        entries = [
            x
            for x in run.entries(metric, by=True)
            if x.status == "ok" and x.labels["group"] != POOLED
        ]
        for own in along(with_intervals(entries), TABLE_AXES).values():
            for name, alike in grouped(own, lambda entry: values[entry.labels["group"]][0]).items():
                names = titles([x.labels | {"group": ""} for x in alike], run.view.display)
                methods: dict[str, list[_Value]] = {}
                for method, entry in zip(names, alike, strict=True):
                    rates = entry.rates or (_errors(entry) if entry.events is not None else {})
                    methods.setdefault(method, []).append(
                        _Value(values[entry.labels["group"]][1], entry, rates)
                    )
                yield _Part(name, methods, of_people and name in of_pictures)


def _errors(entry: Entry) -> dict[str, PairCounts]:
    if not (tally := entry.tally):
        return {}
    counts = tally.counts if entry.metric.lower_is_better else tally.trials - tally.counts
    return {
        _ERRORS: PairCounts(counts, tally.trials, round(tally.trials.sum() / tally.distinct.sum()))
    }


def _compared(values: Sequence[_Value], kind: str) -> tuple[str, str, Disparity] | None:
    """The worst value, the best, and how they differ."""
    fit = [value for value in values if value.counts_for(kind)]
    found = disparity([value.rates[kind] for value in fit]) if len(fit) > 1 else None
    return found and (fit[found.worst].name, fit[found.best].name, found)


def breakdown(run: Run[Any]) -> Listing:
    """Its records are the ratios. The figures of each value are among the run's rows."""
    if not any(cell.split.by for cell in run.cells):
        raise InputError("This run is not broken down by anything. Run it with --by NAME.")
    records: list[dict[str, Any]] = []
    tables = []
    for part in _parts(run):
        ratios = []
        for method, values in part.methods.items():
            for kind in part.kinds:
                if compared := _compared(values, kind):
                    worst, best, found = compared
                    low, high = found.interval
                    labels = {x: y for x, y in values[0].entry.labels.items() if x != "group"}
                    records.append(
                        labels
                        | {"by": part.attribute, "rate": kind.lower(), "worst": worst, "best": best}
                        | {
                            "ratio": _finite(found.ratio),
                            "low": low,
                            "high": _finite(high),
                            "p": found.p,
                        }
                    )
                    ratio = Figure(_times(found.ratio), (f"[{_times(low)}, {_times(high)}]",))
                    shown = map(run.view.display, (worst, best))
                    ratios.append(TextRow((method, kind, *shown), (ratio, Figure(p_text(found.p)))))
        tables += [
            _values_table(part, run),
            *([_ratios_table(part, ratios, run)] if ratios else []),
        ]
    return Listing(records, tables)


def _finite(value: float) -> float | None:
    return value if value < math.inf else None


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"


def _values_table(part: _Part, run: Run[Any]) -> TextTable:
    metric, view = part.first.metric, run.view
    kinds = [kind for kind in part.kinds if kind != _ERRORS]
    # A metric that is an FNMR has that column already.
    kinds = [kind for kind in kinds if kind != "FNMR" or not metric.name.startswith("fnmr@")]
    every = [value for values in part.methods.values() for value in values]
    places = {
        kind: _decimals([x.rates[kind].rate for x in every if kind in x.rates], view.decimals)
        for kind in kinds
    }
    rows, alone = [], len(part.methods) == 1
    for method, values in part.methods.items():
        for value in values:
            few = " (too few)" * (value.people < LEAST_PEOPLE)
            figures = [
                Figure(f"{value.people:,}{few}"),
                _figure(
                    value.entry.value, value.entry.interval, metric.factor, view.decimals_of(metric)
                ),
            ]
            for counts, digits in ((value.rates.get(kind), places[kind]) for kind in kinds):
                figures.append(
                    _figure(counts.rate, counts.interval(), 100, digits) if counts else Figure("-")
                )
            rows.append(TextRow((method, view.display(value.name))[alone:], tuple(figures)))
    notes = []
    if kinds:
        threshold = {"eer": "the threshold of the EER over all pairs"}.get(
            metric.name, "one threshold for all"
        )
        pairs = "A pair goes by its probe" if part.pooled else "Both sides of a pair have the value"
        notes.append(f"FMR (false matches) and FNMR (missed matches) are at {threshold}. {pairs}.")
    if any(value.people < LEAST_PEOPLE for value in every):
        notes.append(
            f"A value with fewer than {LEAST_PEOPLE} people is too few to compare with the others."
        )
    return TextTable(
        (
            f"{f'{method}, by' if alone else 'By'} {view.display(part.attribute)}",
            *common_heading(x.entry.heading[:2] for x in every),
        ),
        (part.stub(run), view.display(part.attribute))[alone:],
        (
            Column("people"),
            Column(view.names().get(metric.name, metric.short or metric.title), unit=metric.unit),
            *columns(*kinds, unit="%"),
        ),
        tuple(rows),
        f"{'Rates' if kinds else metric.title}{' in %' * (metric.unit == '%')} [95% interval].",
        notes=tuple(notes),
    )


def _decimals(rates: Sequence[float], asked: int | None) -> int:
    """Enough for three digits of the greatest, as a percentage."""
    return max(2 - math.floor(math.log10(100 * max(rates) or 1)), 1) if asked is None else asked


def _figure(
    value: float | None, limits: tuple[float, float] | None, factor: int, digits: int
) -> Figure:
    if value is None:
        return Figure("-")
    beside = (
        "[{:.{digits}f}, {:.{digits}f}]".format(*(factor * x for x in limits), digits=digits)
        if limits
        else ""
    )
    return Figure(f"{factor * value:.{digits}f}", (beside,) if beside else ())


def _ratios_table(part: _Part, rows: Sequence[TextRow], run: Run[Any]) -> TextTable:
    return TextTable(
        (f"By {run.view.display(part.attribute)}: the worst against the best",),
        (part.stub(run), "rate", "worst", "best"),
        columns("ratio", "p"),
        tuple(rows),
        "The ratio of the two rates [95% interval]."
        + " It is inf where the best has no error." * any(x.figures[0].text == "inf" for x in rows),
        notes=(
            "p tests whether all values have one rate, and counts people. Blank values are "
            "left out.",
        ),
    )


def breakdown_charts(run: Run[Any]) -> dict[str, Chart]:
    """One for each attribute. Each set of probes has a panel, or one for FMR and one for FNMR."""
    charts: dict[str, Chart] = {}
    for (attribute, metric), parts in grouped(
        _parts(run), lambda x: (x.attribute, x.first.metric)
    ).items():
        kinds = sorted({kind for part in parts for kind in part.kinds} - {_ERRORS})
        every = [value for part in parts for values in part.methods.values() for value in values]
        splits = [{x: part.first.labels.get(x, "") for x in TABLE_AXES} for part in parts]
        places = titles(splits, run.view.display) if len(parts) > 1 else [""]
        names = list(
            dict.fromkeys(x.name for x in every if x.people >= LEAST_PEOPLE and x.name != BLANK)
        )
        series = []
        for (part, place), kind in product(zip(parts, places, strict=True), kinds or [""]):
            panel = ", ".join(filter(None, [place, _PANELS.get(kind)]))
            for method, values in part.methods.items():
                points = [
                    (names.index(x.name), *_point(x, kind)) for x in values if x.name in names
                ]
                x, y, low, high = np.array(points, float).reshape(-1, 4).T * [
                    [1],
                    *[[100 if kind else metric.factor]] * 3,
                ]
                series.append(Series(method, x, y, (low, high), "points", panel))
        if names:
            x_axis = Axis(
                run.view.display(attribute), categories=tuple(map(run.view.display, names))
            )
            y_axis = Axis("Share of pairs (%)" if kinds else metric.axis_label, limits=(0, None))
            note = (
                "Bars are 95% intervals."
                + f" All are at one threshold, that of {metric.short or metric.title}."
                * bool(kinds)
            )
            title = chart_title([x.entry.heading for x in every], run.view)
            charts.setdefault(
                f"by-{attribute.lower()}",
                Chart(title, x_axis, y_axis, series, note, one_scale=not kinds),
            )
    return charts


def _point(value: _Value, kind: str) -> tuple[float | None, ...]:
    if not kind:
        return value.entry.value, *(value.entry.interval or (None, None))
    counts = value.rates.get(kind)
    return (counts.rate, *(counts.interval() or (None, None))) if counts else (None,) * 3
