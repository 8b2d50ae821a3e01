"""Laying figures out as tables, in no particular format."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from facebench.errors import listed

POOLED = "all"
BEST = "*"
# Cells that differ in one of these have other probes, so each gets its own table.
TABLE_AXES = ("dataset", "size", "protocol", "train")
# These are the choices that compete for the best mark.
METHOD_AXES = ("preprocess", "recognizer", "detector")

Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Entry:
    """One figure, and where it belongs."""

    labels: dict[str, str]  # the cell's labels, and "group"
    heading: tuple[str, ...]
    value: float | None
    text: str
    detail: str = ""  # shown in brackets
    probes: int | None = None
    group_noun: str = "group"
    lower_is_better: bool = True
    status: str = "ok"
    reason: str = ""
    mark: str = ""

    @property
    def figure(self) -> str:
        if self.status != "ok":
            return self.status
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Column:
    name: str
    note: str  # such as the number of probes


@dataclass(frozen=True)
class Row:
    labels: tuple[str, ...]
    entries: tuple[Entry | None, ...]


@dataclass(frozen=True)
class Table:
    heading: tuple[str, ...]
    stubs: tuple[str, ...]  # the titles of the row labels
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Items by their key, in order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _along(entries: Iterable[Entry], axes: Sequence[str]) -> dict[tuple[str, ...], list[Entry]]:
    return grouped(entries, lambda entry: tuple(entry.labels.get(axis, "") for axis in axes))


def pivot(entries: Sequence[Entry], caption: str) -> list[Table]:
    """Methods down and groups across, with the best of each column marked."""
    return [_table(_marked(part), caption) for part in _along(entries, TABLE_AXES).values()]


def _marked(entries: Sequence[Entry]) -> list[Entry]:
    best = set()
    for rivals in _along(entries, ("perturb", "group")).values():
        values = [entry.value for entry in rivals if entry.value is not None]
        if len(values) > 1:
            top = min(values) if rivals[0].lower_is_better else max(values)
            best |= {id(entry) for entry in rivals if entry.value == top}
    return [replace(entry, mark=BEST) if id(entry) in best else entry for entry in entries]


def _table(entries: Sequence[Entry], caption: str) -> Table:
    first = entries[0]
    axes = [axis for axis in ("perturb", *METHOD_AXES) if axis in first.labels]
    values = {axis: [key for (key,) in _along(entries, [axis])] for axis in [*axes, "group"]}
    method = axes[-1]
    down = [axis for axis in axes if len(values[axis]) > 1 or axis == method]
    across = "group"
    if len(values["group"]) == 1 and len(values["perturb"]) > 1 and len(values[method]) <= 5:
        down, across = down[:-1], method
    fixed = [
        f"{_STEP_WORDS[axis]} {values[axis][0]}"
        for axis in axes[:-1]
        if axis not in down and values[axis][0]
    ]
    names = {axis: _shortened(axis, values[axis]) for axis in down}
    rows = []
    for key, members in _along(entries, down).items():
        placed = {entry.labels[across]: entry for entry in members}
        labels = tuple(names[axis][1][value] for axis, value in zip(down, key, strict=True))
        rows.append(Row(labels, tuple(placed.get(value) for value in values[across])))
    columns = [
        _column(across, name, members) for (name,), members in _along(entries, [across]).items()
    ]
    if any(entry.mark for entry in entries):
        scope = "at each perturbation" if "perturb" in down else "in each column"
        caption += f". {BEST} marks the best {scope}"
    return Table(
        heading=(*first.heading, *fixed),
        stubs=tuple(names[axis][0] for axis in down),
        columns=tuple(columns),
        rows=tuple(rows),
        notes=(f"{caption}.", *_problems(entries, method)),
    )


_STEP_WORDS = {"preprocess": "Preprocessed with", "perturb": "Probes perturbed with"}


def _column(axis: str, name: str, entries: Sequence[Entry]) -> Column:
    if axis == "group" and name != POOLED and name.isdigit():
        name = f"{entries[0].group_noun} {name}"
    counts = {entry.probes for entry in entries if entry.probes is not None}
    return Column(name, f"n={counts.pop()}" if len(counts) == 1 else "")


def _shortened(axis: str, labels: Sequence[str]) -> tuple[str, dict[str, str]]:
    """A title and a name for each label. Of a sweep, only the swept value is left as the name."""
    pieces = [re.split(r"(?<==)(-?[\d.]+(?:e-?\d+)?)(?=[,/]|$)", label) for label in labels]
    if len({tuple(piece[::2]) for piece in pieces}) == 1:
        swept = [at for at, column in enumerate(zip(*pieces, strict=True)) if len(set(column)) > 1]
        if len(swept) == 1:
            (at,) = swept
            title = "".join(pieces[0][:at])[:-1] + "".join(pieces[0][at + 1 :])
            values = [piece[at] for piece in pieces]
            rounded = [f"{float(value):.4g}" if "." in value else value for value in values]
            shown = rounded if len(set(rounded)) == len(values) else values
            return title, dict(zip(labels, shown, strict=True))
    return axis, {label: label or "none" for label in labels}


def _problems(entries: Sequence[Entry], method: str) -> list[str]:
    stopped = (entry for entry in entries if entry.status != "ok")
    notes = [
        f"{status.title()} {listed(dict.fromkeys(e.labels[method] for e in members), 3)}: {reason}"
        if status == "skipped"
        else reason
        for (status, reason), members in grouped(stopped, lambda e: (e.status, e.reason)).items()
    ]
    more = [f"{len(notes) - 8} more reasons are in the CSV and JSON output."]
    return notes if len(notes) <= 9 else notes[:8] + more
