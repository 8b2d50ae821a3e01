"""`--quote`: published figures, from a small CSV, as rows beside the measured ones."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from facebench.errors import InputError, listed
from facebench.results.entries import METHOD_AXES, POOLED, QUOTED, Entry, Metric, pieces, varying
from facebench.samples.labels import loosely
from facebench.tables import Table

_REQUIRED = {
    "method": ("recognizer", "detector", "name", "model"),
    "source": ("citation", "reference", "paper"),
}
_PLACES = ("dataset", "size", "protocol", "pairs", "train", "perturb", "group")
_OPTIONAL = dict.fromkeys(_PLACES, ()) | {
    "figure": ("value", "result", "score"),
    "metric": (),
    "dataset": ("database", "benchmark"),
    "perturb": ("perturbation",),
    "group": ("subset", "session"),
}
# Any other column may say where a figure belongs, and so is not passed over.
_REMARKS = re.compile("year|date|venue|url|link|doi|authors?|(note|comment|remark)s?", re.I)
MOST_QUOTES = 1000


class Quote(NamedTuple):
    method: str
    source: str
    metric: str  # empty for the table's own
    figure: float  # as a table prints it: a rate is in %
    text: str  # as it was typed, with any % sign
    place: dict[str, str]  # the labels that it was published for
    where: str  # for messages


def read_quotes(path: Path) -> tuple[Quote, ...]:
    """A figure is in the column `figure`, or in one that is headed by its metric."""
    if not path.is_file():
        raise InputError(f"--quote: there is no file {path}.")
    table, quotes = Table(path, _REQUIRED, _OPTIONAL, is_data=lambda _: False), []
    for lines, columns, others in table.blocks():
        others = {x: cells for x, cells in others.items() if not _REMARKS.fullmatch(x)}
        if others and "figure" in columns:
            raise InputError(
                f"{path} has the column {listed(others)}, which may say where a figure belongs. "
                f"Rename it to one of {', '.join(_PLACES)}, or to `note` to have it passed over."
            )
        for at, line in enumerate(lines):
            row = {name: cells[at] for name, cells in columns.items()}
            figures = (
                {row.get("metric", ""): row["figure"]}
                if "figure" in row
                else {x: y[at] for x, y in others.items()}
            )
            place = {axis: row[axis] for axis in _PLACES if row.get(axis)}
            for metric, text in figures.items():
                text = re.sub(r"\s*(±|\+/?-)[\s\d.,]+", "", text)  # Its error is not shown.
                if text not in ("", "-"):
                    figure = table.number(text.removesuffix("%").strip(), line, metric or "figure")
                    where = f"{path.name}, line {line}"
                    quotes.append(
                        Quote(
                            row["method"],
                            row["source"],
                            metric.lower(),
                            figure,
                            text.replace(",", "."),
                            place,
                            where,
                        )
                    )
        if len(quotes) > MOST_QUOTES:
            raise InputError(f"{path} has more than {MOST_QUOTES:,} figures, which is the limit.")
    if not quotes:
        raise InputError(f"{path} has no figures. It needs the columns method, figure and source.")
    return tuple(quotes)


def quoted_entries(
    quotes: Sequence[Quote],
    measured: Sequence[Entry],
    metric_of: Callable[[str], Metric],
    method: str,
) -> list[Entry]:
    """Those of the quotes that belong in a table of these entries."""
    metrics = list(dict.fromkeys(entry.metric for entry in measured))
    varied = [x for x in varying([entry.labels for entry in measured]) if x in _PLACES[:-1]]
    found: dict[tuple[str, ...], Entry] = {}
    for quote in quotes:
        for metric, value, text in _figures(quote, metrics, metric_of):
            if like := _measured_like(quote, [x for x in measured if x.metric == metric], varied):
                labels = like.labels | {method: f"{quote.method} ({QUOTED})"}
                labels |= {
                    x: ""
                    for x in varying([e.labels for e in measured])
                    if x in METHOD_AXES and x != method
                }
                entry = Entry(
                    labels,
                    like.heading,
                    metric,
                    value,
                    status=QUOTED,
                    reason=quote.source,
                    text=text,
                    competes=False,
                    group_noun=like.group_noun,
                    clusters=like.clusters,
                    clean=like.clean,
                )
                if found.setdefault(tuple(labels.values()), entry) is not entry:
                    raise InputError(
                        f"{quote.where}: {quote.method} already has a figure there. Keep "
                        "one, or rename it."
                    )
    return list(found.values())


def _figures(
    quote: Quote,
    shown: Sequence[Metric],
    metric_of: Callable[[str], Metric],
) -> Iterator[tuple[Metric, float, str]]:
    if not quote.metric and len(shown) > 1:
        raise InputError(f"{quote.where}: the table has several metrics, so add a column `metric`.")
    name = re.sub("^error.rate$", "error", quote.metric.removesuffix("(%)").strip())
    try:
        own = metric_of(name) if name else shown[0]
    except InputError as error:
        raise InputError(f"{quote.where}: {error}") from error
    text, factor = quote.text.removesuffix("%").strip(), 100 if "%" in quote.text else own.factor
    if own.factor > 1 and "%" not in quote.text + quote.metric and 0 < quote.figure <= 1:
        raise InputError(
            f"{quote.where}: {text} may be a fraction or a percentage. Write it with a % sign."
        )
    value, places = quote.figure / factor, max(-int(Decimal(text).as_tuple().exponent), 0)
    if (
        own.unit in ("", "%")
        and own.decimals
        and not 0 <= value <= (2 if "total" in own.name else 1)
    ):
        raise InputError(
            f"{quote.where}: {own.title} cannot be {quote.text}. Add a % sign if it is a "
            "percentage."
        )
    for metric in shown:
        digits = f".{places + 2 * (factor > metric.factor)}f"
        if _same(metric, own):
            yield metric, value, format(value * metric.factor, digits)
        elif {metric.name, own.name} == {"error", "accuracy"}:
            yield metric, 1 - value, format(100 - 100 * value, digits)


def _same(one: Metric, other: Metric) -> bool:
    """`tar@1e-3` is `tar@0.001`."""
    return one.title == other.title


def _spelling(label: str) -> list[object]:
    """The same for `Blur:sigma=0.70` and `blur:sigma=0.7`."""
    return [float(x) if at % 2 else loosely(x) for at, x in enumerate(pieces(label))]


def _measured_like(quote: Quote, entries: Sequence[Entry], varied: Sequence[str]) -> Entry | None:
    """An entry under the conditions of the quote, if the table has them."""

    def fits(entry: Entry, axis: str, wanted: str) -> bool:
        label = entry.labels.get(axis, "") or "none"
        return _spelling(wanted) in map(
            _spelling, (label, label.partition(":")[0], f"{entry.group_noun} {label}")
        )

    groups = {entry.labels["group"] for entry in entries}
    place = {"perturb": "none"} | ({"group": POOLED} if len(groups) > 1 else {}) | quote.place
    fitting = [entry for entry in entries if all(fits(entry, *each) for each in place.items())]
    for axis in varied:
        if len(labels := {entry.labels[axis]: 0 for entry in fitting}) > 1:
            raise InputError(
                f"{quote.where}: add a column `{axis}` that says which it is for: {listed(labels)}."
            )
    return fitting[0] if fitting else None
