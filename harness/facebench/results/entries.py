"""Figures, each with the labels that say where it belongs. Tables and charts are made of these."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from facebench.errors import InputError
from facebench.results.statistics import Interval, PairCounts, Tally, intervals
from facebench.samples.labels import grouped

POOLED, QUOTED = "all", "quoted"
MOST_PANELS = 4
# Cells that differ in one of these may have other probes, so each gets its own table.
TABLE_AXES = ("dataset", "size", "protocol", "pairs", "train", "learn_from")
# These are the choices that compete for the best mark.
METHOD_AXES = ("detector", "preprocess", "recognizer")


class Metric(NamedTuple):
    name: str  # as `--metric` takes it
    title: str  # such as "Error rate"
    lower_is_better: bool = True
    unit: str = "%"  # Values are fractions where this is "%".
    decimals: int = 1
    counts: str = ""  # what an entry's `events` are, such as "errors"
    short: str = ""  # over a column; by default, the title
    note: str = ""  # what a reader must know of it
    meaning: str = ""  # what its abbreviations stand for, a line each
    column: str = ""  # in a CSV; by default, the name
    extras: tuple[str, ...] = ()  # the endings of its further columns, such as "sd"

    @property
    def factor(self) -> int:
        return 100 if self.unit == "%" else 1

    @property
    def axis_label(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title


class Entry(NamedTuple):
    labels: dict[str, str]  # the cell's labels, "group" and "metric"
    heading: tuple[str, ...]
    metric: Metric
    value: float | None
    events: int | None = None
    probes: int | None = None
    tally: Tally | None = None  # gives it an interval, and tests against its rivals
    interval: Interval | None = None
    spread: float | None = None  # the standard deviation over repeats or folds
    group_noun: str = "group"
    status: str = "ok"
    reason: str = ""  # why it has no value, or what a reader must know of it
    clusters: tuple[str, str] = ("person", "people")  # what its tally counts by
    extras: Mapping[str, float | None] = MappingProxyType({})  # for the metric's further columns
    rates: Mapping[str, PairCounts] = MappingProxyType({})  # kinds of error that `--by` compares
    chosen: str = ""  # the settings that `--tune` picked
    clean: bool = False  # whether its probes are unperturbed, as they also are at level 0
    competes: bool = True  # whether it can be marked as the best
    text: str = ""  # a quoted figure, as it was typed
    condition: str = ""  # of the worst figure in a summary: where it was


def along(entries: Iterable[Entry], axes: Sequence[str]) -> dict[tuple[str, ...], list[Entry]]:
    return grouped(entries, lambda entry: tuple(map(entry.labels.get, axes, repeat(""))))


def varying(labels: Sequence[dict[str, str]]) -> list[str]:
    """The axes on which these labels differ, but for those that only follow the dataset."""
    datasets = len({each.get("dataset") for each in labels})

    def varies(axis: str) -> bool:
        if axis in ("size", "train"):
            return len({(each.get("dataset"), each[axis]) for each in labels}) > datasets
        return len({each.get(axis) for each in labels}) > 1

    return [axis for axis in labels[0] if varies(axis)]


def overall(entries: Sequence[Entry]) -> list[Entry]:
    """Each cell's figure over all its probes: that of the pool, or of its only group."""
    cells = along(entries, [axis for axis in entries[0].labels if axis != "group"]).values()
    return [each[-1]._replace(labels=each[-1].labels | {"group": POOLED}) for each in cells]


def common_heading(headings: Iterable[tuple[str, ...]]) -> list[str]:
    """The lines that hold for all. Of a sweep over sizes, the first is kept without the size."""
    first, *others = distinct = list(dict.fromkeys(headings))
    lines = [line for line in first if all(line in other for other in others)]
    unsized = {re.sub(r" of \d+x\d+$", "", each[0]) for each in distinct if each}
    return [*unsized, *lines] if len(unsized) == 1 and first[0] not in lines else lines


def titles(labels: Sequence[dict[str, str]], display: Callable[[str], str]) -> list[str]:
    """For each set of labels, as few words as tell it from the others."""
    axes = varying(labels) or [axis for axis in labels[0] if axis in METHOD_AXES][-1:]

    def word(axis: str, label: str) -> str:
        bare = label and (axis not in ("train", "group") or display(label) != label)
        return display(label) if bare else f"{axis} {label or 'none'}"

    return [", ".join(word(axis, each[axis]) for axis in axes) for each in labels]


def panels(
    labels: Sequence[dict[str, str]], display: Callable[[str], str]
) -> list[tuple[str, str]]:
    """For each set of labels: a panel for its training set, if a few are plotted, and its title."""
    apart = [axis for axis in varying(labels) if axis in ("train", "learn_from")]
    keys = [{axis: each[axis] for axis in apart} for each in labels]
    if not apart or len({tuple(key.values()) for key in keys}) > MOST_PANELS:
        return [("", title) for title in titles(labels, display)]
    rest = [each | dict.fromkeys(apart, "") for each in labels]
    return list(zip(titles(keys, display), titles(rest, display), strict=True))


def with_intervals(entries: Sequence[Entry]) -> list[Entry]:
    places = [at for at, entry in enumerate(entries) if entry.tally and not entry.interval]
    tallies = [tally for at in places if (tally := entries[at].tally)]
    found = dict(zip(places, intervals(tallies), strict=True))
    return [e._replace(interval=found[at]) if at in found else e for at, e in enumerate(entries)]


def group_name(group: str, noun: str) -> str:
    return f"{noun} {group}" if group.isdigit() else group


def pieces(label: str) -> list[str]:
    """A label cut at its numbers, which get the odd places."""
    return re.split(r"(?:^(?=\d+$)|(?<==))(-?\d+(?:\.\d+)?(?:e-?\d+)?)(?=[,/]|$)", label)


def swept(labels: Sequence[str]) -> tuple[str, list[str]] | None:
    """If labels differ in one number alone: that parameter's title, and each label's number."""
    cut = [pieces(label) for label in labels]
    if len({tuple(each[::2]) for each in cut}) == 1:
        places = [at for at, column in enumerate(zip(*cut, strict=True)) if len(set(column)) > 1]
        if len(places) == 1:
            (at,) = places
            title = "".join(cut[0][:at])[:-1] + "".join(cut[0][at + 1 :])
            return title, [each[at] for each in cut]
    return None


def rate_text(name: str) -> str:
    """The rate of a metric's name, as a heading gives it: 0.1%, but 1e-4."""
    if (rate := rate_in(name)) >= 1e-3:
        return f"{100 * rate:g}%"
    return np.format_float_scientific(rate, trim="-", exp_digits=1)


def rate_in(name: str) -> float:
    """`fnmr@0.01` and `fnmr@1%` are the same."""
    kind, _, text = name.partition("@")
    with suppress(ValueError):
        if 1e-12 <= (rate := float(text.removesuffix("%")) / (100 if "%" in text else 1)) < 1:
            return float(f"{rate:.12g}")
    raise InputError(f"{name} needs a rate between 0 and 1, as in {kind}@0.01 or {kind}@1%.")
