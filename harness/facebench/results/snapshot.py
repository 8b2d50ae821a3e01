"""Any other kind of results, such as detection, is saved as its figures and curves."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facebench.metrics.uncertainty import Tally
from facebench.results.base import Cell, Results
from facebench.results.charts import Axis, Chart, Series
from facebench.results.entries import Entry, Metric, titles
from facebench.results.view import View

_TRENDS = ("sweep", "groups", "methods")


@dataclass(frozen=True, eq=False, kw_only=True)
class SnapshotCell(Cell):
    rows: Sequence[dict[str, Any]]
    entries: Sequence[Entry]


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Results[SnapshotCell]):
    curves: dict[str, Chart | None] = field(default_factory=dict)  # None for one of the trends
    usual_metrics: Sequence[str] = ()
    paragraphs: Sequence[str] = ()
    saved_names: dict[str, dict[str, str]] = field(default_factory=dict)  # labels by series

    def rows(self) -> list[dict[str, Any]]:
        return [row | cell.labels for cell in self.cells for row in cell.rows]

    def entries(self, metric: Metric) -> list[Entry]:
        return [
            entry._replace(labels=entry.labels | cell.labels)
            for cell in self.cells
            for entry in cell.entries
            if entry.metric == metric
        ]

    def metrics(self) -> list[Metric]:
        return [self.metric(name) for name in self.view.metric or self.usual_metrics]

    def charts(self) -> dict[str, Chart]:
        trends = super().charts()
        if "runs" in self.provenance:  # The curves would be those of the first run alone.
            return trends
        found = {name: self._shown(x) if x else trends.get(name) for name, x in self.curves.items()}
        return {name: chart for name, chart in found.items() if chart} | trends

    def _shown(self, chart: Chart) -> Chart:
        series = [
            each._replace(label=self.view.display(each.label))
            for each in chart.series
            if self.view.admits(self.saved_names.get(each.label, {}))
        ]
        return chart._replace(series=series, title=self.view.caption or chart.title)

    def method(self) -> list[str]:
        return list(self.paragraphs)


def stored(results: Results[Any], cells: list[dict[str, Any]]) -> dict[str, Any]:
    rows, plain = results.rows(), replace(results, view=View())
    metrics = list(dict.fromkeys([*results.METRICS, *results.metrics()]))
    entries = [entry for metric in metrics for entry in results.entries(metric)]
    for cell in cells:
        labels = cell["labels"].items()
        cell["rows"] = [row for row in rows if labels <= row.items()]
        cell["entries"] = [
            entry._asdict()
            | {"metric": entry.metric.name, "tally": entry.tally and entry.tally._asdict()}
            for entry in entries
            if labels <= entry.labels.items()
        ]
    return {
        "metrics": [metric._asdict() for metric in metrics],
        "usual_metrics": [metric.name for metric in plain.metrics()],
        "method": results.method(),
        "cells": cells,
        "charts": {
            name: None if name in _TRENDS else _stored_chart(chart)
            for name, chart in plain.charts().items()
        },
    }


def _stored_chart(chart: Chart) -> dict[str, Any]:
    series = [each._asdict() for each in chart.series]
    return chart._asdict() | {"x": chart.x._asdict(), "y": chart.y._asdict(), "series": series}


def restored(document: dict[str, Any], common: list[dict[str, Any]]) -> Snapshot:
    metrics = {fields["name"]: Metric(**fields) for fields in document["metrics"]}
    cells = [
        SnapshotCell(
            **fields, rows=cell["rows"], entries=[_entry(x, metrics) for x in cell["entries"]]
        )
        for fields, cell in zip(common, document["cells"], strict=True)
    ]
    labels = [cell.labels for cell in cells]
    kind = type("Snapshot", (Snapshot,), {"METRICS": tuple(metrics.values())})
    return kind(
        cells,
        document["provenance"],
        {name: chart and _chart(chart) for name, chart in document["charts"].items()},
        document["usual_metrics"],
        document["method"],
        dict(zip(titles(labels, str), labels, strict=True)),
    )


def _entry(fields: dict[str, Any], metrics: dict[str, Metric]) -> Entry:
    entry = Entry(**fields)
    if tally := fields["tally"]:
        counts, trials, distinct = (np.array(tally[key]) for key in Tally._fields[:3])
        tally = Tally(counts, trials, distinct, str(tally["probes"]), tally["scale"])
    return entry._replace(
        metric=metrics[fields["metric"]], heading=tuple(entry.heading), tally=tally
    )


def _chart(fields: dict[str, Any]) -> Chart:
    x, y = (
        Axis(each["label"], each["scale"], tuple(each["limits"]), tuple(each["categories"]))
        for each in (fields["x"], fields["y"])
    )
    return Chart(
        fields["title"], x, y, [Series(**each) for each in fields["series"]], fields["note"]
    )
