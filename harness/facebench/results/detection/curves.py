"""Precision against recall, and recall against false alarms."""

import numpy as np

from facebench.results.charts import Axis, Chart, Series
from facebench.results.detection.comparison import Detection
from facebench.results.entries import POOLED, titles
from facebench.results.trends import chart_title


def curve_charts(results: Detection) -> dict[str, Chart]:
    groups = results.view.chosen().get("group", [POOLED])
    shown = [
        (cell, group, curve)
        for cell in results.cells
        for group, curve in cell.curves.items()
        if group in groups and curve.faces
    ]
    if not shown:
        return {}
    names = titles(
        [cell.labels | {"group": group} for cell, group, _ in shown], results.view.display
    )
    precision, alarms = [], []
    for name, (_, _, curve) in zip(names, shown, strict=True):
        # As steps, so that the area under the line is the average precision.
        recall, hit = np.append(0, 100 * curve.recall), np.diff(curve.hits, prepend=0) > 0
        edges = np.column_stack([recall[:-1], recall[1:]])[hit].ravel()
        label = f"{name} (AP {curve.average_precision:.3f})"
        precision.append(Series(label, edges, 100 * curve.envelope[hit].repeat(2), style="curve"))
        counts = np.unique(np.geomspace(1, 1000, 100).round())
        found = [100 * curve.hits_within(count) / curve.faces for count in counts]
        alarms.append(Series(name, counts, found, style="curve"))
    title = chart_title([results.heading(cell) for cell, _, _ in shown], results.view)
    recall_axis = Axis("Recall (%)", limits=(0, 100))
    return {
        "precision-recall": Chart(
            title, recall_axis, Axis("Precision (%)", limits=(0, 100)), precision
        ),
        "false-alarms": Chart(
            title, Axis("False alarms, in all photos", "log"), recall_axis, alarms
        ),
    }
