"""The charts that any matrix has: its figures against a swept parameter, groups or methods."""

import math
from collections.abc import Sequence

from facebench.io.files import natural_key
from facebench.results.displays import Axis, Chart, Series, chart_title
from facebench.results.entries import (
    POOLED,
    Entry,
    group_name,
    panels,
    pieces,
    titles,
    varying,
    with_intervals,
)
from facebench.results.view import View
from facebench.samples.labels import grouped
from facebench.views.summary import MEAN, WORST, conditions_axis, following, one_clean, summarised

_MOST_CONDITIONS = 12


def trends(entries: Sequence[Entry], pooled: Sequence[Entry], view: View) -> dict[str, Chart]:
    """By name, the most telling first."""
    entries, overall = (
        with_intervals([entry for entry in each if entry.value is not None])
        for each in (entries, pooled)
    )
    if not overall:
        return {}
    sweep, groups = _sweep(overall, view), _groups(entries, view)
    # Two or three settings are alternatives to compare, and hardly a curve.
    short = sweep is not None and max(len(series.x) for series in sweep.series) <= 3
    found = {"groups": groups, "sweep": sweep} if short else {"sweep": sweep, "groups": groups}
    found |= {"methods": _methods(overall, view), "summary": _summary(one_clean(pooled), view)}
    kinds = {"".join(pieces(entry.labels["perturb"])[::2]) for entry in overall} - {""}
    datasets = len({entry.labels["dataset"] for entry in overall})
    if view.table == "summary" or len(kinds) > 1 or (datasets > 2 and not sweep):
        found = {"summary": None} | found
    return {name: chart for name, chart in found.items() if chart}


def _chart(entries: Sequence[Entry], x: Axis, series: Sequence[Series], view: View) -> Chart:
    metric = entries[0].metric
    y = Axis(view.names().get(metric.name, metric.axis_label), limits=(0, None))
    shape = "Bars" if x.categories else "Bands"
    note = f"{shape} are 95% intervals." if any(each.band for each in series) else ""
    return Chart(chart_title([entry.heading for entry in entries], view), x, y, series, note)


def _series(label: str, points: Sequence[tuple[float, Entry]], view: View) -> Series:
    points = sorted(points, key=lambda point: point[0])
    factor = points[0][1].metric.factor
    limits = [entry.interval or (math.nan, math.nan) for _, entry in points]
    banded = any(entry.interval for _, entry in points) and "none" not in view.detail
    return Series(
        label,
        [x for x, _ in points],
        [factor * (entry.value or 0) for _, entry in points],
        ([factor * x[0] for x in limits], [factor * x[1] for x in limits]) if banded else None,
    )


def _lines(points: Sequence[tuple[float, dict[str, str], Entry]], view: View) -> list[Series]:
    """A series for each set of labels."""
    members = grouped(points, lambda point: tuple(point[1].items()))
    places = panels([dict(key) for key in members], view.display)
    return [
        _series(name, [(x, entry) for x, _, entry in each], view)._replace(panel=panel)
        for (panel, name), each in zip(places, members.values(), strict=True)
    ]


def _parameters(axis: str, label: str) -> dict[str, tuple[float, str]]:
    """Each number in a label by the name of its parameter, with the label that is left."""
    if axis == "size" and label:
        return {"width": (float(label.split("x")[0]), "")}
    cut, found = pieces(label), {}
    for at in range(1, len(cut), 2):
        before = "".join(cut[:at])
        key = before[:-1].replace(":", ",").rpartition(",")[2]
        left, after = before.removesuffix(f"{key}="), "".join(cut[at + 1 :])
        rest = left + after[1:] if after.startswith(",") else left[:-1] + after
        found[key or axis] = (float(cut[at]), rest)
    return found


def _sweep(entries: Sequence[Entry], view: View) -> Chart | None:
    values: dict[tuple[str, str], dict[str, tuple[float, str]]] = {}
    for axis in varying([entry.labels for entry in entries]):
        for label in dict.fromkeys(entry.labels[axis] for entry in entries):
            for key, parsed in _parameters(axis, label).items():
                values.setdefault((axis, key), {})[label] = parsed
    counts = {
        name: len({x for x, _ in each.values()})
        for name, each in values.items()
        if name[0] != "group" and (name[0] in view.rows or not view.rows)
    }
    if max(counts.values(), default=0) < 2:
        return None
    axis, key = max(counts, key=counts.__getitem__)
    found = values[axis, key]
    ends = min(found.values())[0], max(found.values())[0]
    points = []
    for entry in entries:
        if (label := entry.labels[axis]) in found:
            points.append((found[label][0], entry.labels | {axis: found[label][1]}, entry))
        elif label:  # A method without this parameter is a level line.
            points += [(end, entry.labels, entry) for end in ends]
    owners = {rest.rpartition("/")[2].partition(":")[0] for _, rest in found.values()}
    owner = (owners.pop() or axis) if len(owners) == 1 else ""
    label = view.names().get(key, key if owner in ("", key) else f"{view.display(owner)} {key}")
    return _chart(entries, Axis(label), _lines(points, view), view)


def _groups(entries: Sequence[Entry], view: View) -> Chart | None:
    groups = sorted({entry.labels["group"] for entry in entries} - {POOLED}, key=natural_key)
    if len(groups) < 2:
        return None
    points = [
        (float(groups.index(entry.labels["group"])), entry.labels | {"group": ""}, entry)
        for entry in entries
        if entry.labels["group"] != POOLED
    ]
    noun = entries[0].group_noun
    names = (view.names().get(group_name(x, noun), view.display(x)) for x in groups)
    x = Axis(view.names().get("group", noun.capitalize()), categories=tuple(names))
    return _chart(entries, x, _lines(points, view), view)


def _summary(entries: Sequence[Entry], view: View) -> Chart | None:
    """Each condition and the mean or, of many, only the clean one, the mean and the worst."""
    entries = [entry for entry in entries if entry.value is not None]
    if not (axis := conditions_axis(entries)):
        return None
    few = len({entry.labels[axis] for entry in entries}) <= _MOST_CONDITIONS
    sums = [
        x
        for x in summarised(entries, axis)
        if x.labels[axis] in ((MEAN,) if few else (MEAN, WORST))
    ]
    shown = with_intervals([*(x for x in entries if few or not x.labels[axis]), *sums])
    if not shown:
        return None
    names = list(dict.fromkeys(entry.labels[axis] for entry in shown))
    merged = dict.fromkeys(following(entries, axis), "")
    points = [(float(names.index(x.labels[axis])), x.labels | merged, x) for x in shown]
    title = {"perturb": "Perturbation", "dataset": "Dataset"}[axis]
    x = Axis(
        view.names().get(axis, title),
        categories=tuple(view.display(name or "none") for name in names),
    )
    return _chart(
        entries, x, [each._replace(style="points") for each in _lines(points, view)], view
    )


def _methods(entries: Sequence[Entry], view: View) -> Chart | None:
    if len(entries) > 30:
        return None
    names = titles([entry.labels for entry in entries], view.display)
    series = _series("", list(enumerate(entries)), view)._replace(style="points")
    return _chart(entries, Axis("Method", categories=tuple(names)), [series], view)
