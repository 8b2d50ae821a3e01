"""The matrix: methods down and groups across, unless the view chooses otherwise."""

from collections.abc import Sequence

from facebench.errors import unknown
from facebench.io.files import natural_key
from facebench.results.displays import (
    BEST,
    TIED,
    Column,
    Figure,
    TextRow,
    TextTable,
    telling_decimals,
)
from facebench.results.entries import (
    METHOD_AXES,
    POOLED,
    TABLE_AXES,
    Entry,
    along,
    group_name,
    swept,
    varying,
    with_intervals,
)
from facebench.results.view import View
from facebench.views import captions
from facebench.views.marks import marks, rival_sets

_MOST_COLUMNS_WITH_INTERVALS = 4


def pivot(entries: Sequence[Entry], view: View) -> list[TextTable]:
    """One table for each set of probes."""
    placed = [axis for axis in (*view.rows, view.columns) if axis]
    for axis in placed:
        if axis not in entries[0].labels:
            raise unknown("axis", axis, entries[0].labels)
    labels = [entry.labels for entry in entries]
    varied, datasets = varying(labels), len({each.get("dataset") for each in labels})
    # A sweep over --train or --size reads better as rows than as many tables.
    apart = [
        axis
        for axis in TABLE_AXES
        if axis in varied
        and axis not in placed
        and (
            axis in ("dataset", "protocol", "pairs", "learn_from")
            or len({x[axis] for x in labels}) <= 2 * datasets
        )
    ]
    return [_table(part, view) for part in along(entries, apart).values()]


def _table(entries: Sequence[Entry], view: View) -> TextTable:
    values = {
        axis: list(dict.fromkeys([entry.labels[axis] for entry in entries]))
        for axis in entries[0].labels
    }
    values["group"].sort(key=lambda group: (group == POOLED, natural_key(group)))
    method = [axis for axis in values if axis in METHOD_AXES][-1]
    down, across = _arrangement(values, varying([entry.labels for entry in entries]), view, method)
    entries, details = _with_details(entries, view, values[across], across, len(down))
    marked, too_few = marks(entries)
    decimals = _decimals(entries, marked, view)
    names = {axis: _names(axis, values[axis], entries, view) for axis in (*down, across)}
    rows = []
    places = [{label: at for at, label in enumerate(values[axis])} for axis in down]
    by_row = along(entries, down)
    for key in sorted(by_row, key=lambda key: [*map(dict.__getitem__, places, key)]):
        figures = {
            entry.labels[across]: _figure(
                entry,
                marked.get(id(entry), ""),
                details,
                decimals.get(id(entry), view.decimals_of(entry.metric)),
            )
            for entry in by_row[key]
        }
        labels = tuple([names[axis][1][value] for axis, value in zip(down, key, strict=True)])
        rows.append(
            TextRow(labels, tuple([figures.get(value, Figure()) for value in values[across]]))
        )
    by_column = along(entries, [across])
    title, shown = names[across]
    prefix = "" if title == view.display(across) else f"{title}="
    fixed = {axis: labels[0] for axis, labels in values.items() if axis not in names}
    return TextTable(
        heading=captions.heading(entries, fixed, view),
        stubs=tuple(names[axis][0] for axis in down),
        columns=tuple(
            _column(prefix + shown[value], by_column[value,]) for value in values[across]
        ),
        rows=tuple(rows),
        caption=captions.caption(entries, details),
        key=captions.key(set(marked.values()), down, across),
        notes=(
            *captions.cautions(entries, values[method], too_few, TIED in marked.values()),
            *captions.origins(entries, method, view),
            *captions.problems(entries, method, view),
        ),
    )


def _arrangement(
    values: dict[str, list[str]], varied: Sequence[str], view: View, method: str
) -> tuple[list[str], str]:
    """The axes that go down, and the one that goes across."""
    order = dict.fromkeys([*TABLE_AXES, "perturb", *METHOD_AXES, *values])
    conditions = [axis for axis in varied if axis not in METHOD_AXES]
    choices = [
        *(axis for axis in ("metric", "group") if axis in varied),
        *([method] if conditions and len(values[method]) <= 5 else []),
        *(["metric", "group"] if values["group"] == [POOLED] else ["group", "metric"]),
        method,
    ]
    across = view.columns or next((axis for axis in choices if axis not in view.rows), "group")
    down = [axis for axis in order if axis in varied or (axis == method and not view.rows)]
    return [axis for axis in dict.fromkeys([*view.rows, *down]) if axis != across] or [
        "metric" if across == "group" else "group"
    ], across


def _with_details(
    entries: Sequence[Entry], view: View, columns: Sequence[str], across: str, stubs: int
) -> tuple[Sequence[Entry], Sequence[str]]:
    """What stands beside the figures. By default, that is as much as fits 80 characters."""
    if view.detail:
        return with_intervals(entries) if "interval" in view.detail else entries, view.detail
    of_metrics = across == "metric" and len(columns) > 1
    details = ["spread"] if any(x.spread for x in entries) else [] if of_metrics else ["count"]
    if len(columns) + stubs <= _MOST_COLUMNS_WITH_INTERVALS:
        return with_intervals(entries), [*details, "interval"]
    if not of_metrics:
        return entries, details
    first_only = [
        entry if entry.metric.name == columns[0] else entry._replace(interval=None)
        for entry in with_intervals(entries)
    ]
    return first_only, [*details, "interval"]


def _decimals(entries: Sequence[Entry], marked: dict[int, str], view: View) -> dict[int, int]:
    """By the `id` of an entry. Rivals get more than were asked for, if the best needs them."""
    found: dict[int, int] = {}
    for rivals in rival_sets(entries):
        metric = rivals[0].metric
        figures = [metric.factor * (entry.value or 0) for entry in rivals]
        best = [marked.get(id(entry)) == BEST for entry in rivals]
        places = telling_decimals(figures, best, view.decimals_of(metric))
        found |= dict.fromkeys(map(id, rivals), places)
    return found


def _figure(entry: Entry, mark: str, details: Sequence[str], decimals: int) -> Figure:
    if entry.value is None:
        return Figure("-" if entry.status == "ok" else entry.status, status=entry.status)
    factor = entry.metric.factor
    form = f".{decimals}f"
    beside = []
    if "count" in details and entry.events is not None:
        beside.append(f"({entry.events})")
    if "spread" in details and (error := entry.extras.get("se")) is not None:
        beside.append(f"(SE {factor * error:{form}})")
    elif "spread" in details and entry.spread is not None:
        beside.append(f"(sd {factor * entry.spread:{form}})")
    if "interval" in details and entry.interval:
        low, high = entry.interval
        beside.append(f"[{factor * low:{form}}, {factor * high:{form}}]")
    return Figure(entry.text or format(factor * entry.value, f"z{form}"), tuple(beside), mark)


def _names(
    axis: str, labels: Sequence[str], entries: Sequence[Entry], view: View
) -> tuple[str, dict[str, str]]:
    """A title, and a name for each label. Of a sweep, only the swept value is left as the name."""
    title, names = axis, [label or "none" for label in labels]
    if axis == "group":
        names = [group_name(label, entries[0].group_noun) for label in labels]
    elif axis == "metric":
        short = {e.metric.name: e.metric.short or e.metric.title for e in entries}
        names = [short[label] for label in labels]
    elif not view.names().keys() & labels and (sweep := swept(labels)):
        title, numbers = sweep[0] if ":" in sweep[0] else f"{axis} {sweep[0]}".strip(), sweep[1]
        rounded = [f"{float(number):.4g}" if "." in number else number for number in numbers]
        shown = rounded if len(set(rounded)) == len(numbers) else numbers
        return view.display(title), dict(zip(labels, shown, strict=True))
    return view.display(title), {
        label: view.display(label if label in view.names() else name)
        for label, name in zip(labels, names, strict=True)
    }


def _column(name: str, entries: Sequence[Entry]) -> Column:
    counts = {entry.probes for entry in entries if entry.probes is not None}
    metrics = dict.fromkeys(entry.metric for entry in entries)
    units = {metric.unit for metric in metrics}
    return Column(
        name,
        f"n={counts.pop()}" if len(counts) == 1 else "",
        units.pop() if len(units) == 1 else "",
        "\n".join(metric.meaning for metric in metrics if metric.meaning),
    )
