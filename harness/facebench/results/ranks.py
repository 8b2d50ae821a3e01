"""The charts that come from ranks: CMC curves, and identification against false alarms."""

import numpy as np

from facebench.metrics.identification import cmc
from facebench.results.charts import Axis, Chart, Series
from facebench.results.entries import POOLED, titles
from facebench.results.identification import Identification
from facebench.results.open_set import open_set_curve
from facebench.results.trends import chart_title

_MOST_RANKS = 100


def rank_charts(results: Identification) -> dict[str, Chart]:
    cells = [cell for cell in results.cells if cell.trials["rank"].any()]
    if not cells:
        return {}
    view = results.view
    title = chart_title([cell.split.heading() for cell in cells], view)
    names = titles([cell.labels for cell in cells], view.display)
    groups = view.chosen().get("group", [POOLED])
    ranked, open_set = [], []
    for name, cell in zip(names, cells, strict=True):
        census, ranks = cell.split.census, cell.trials["rank"]
        if POOLED not in groups:
            ranks = ranks[census.in_groups(tuple(groups))[cell.trials["image"]]]
        if ranks.any():
            shares = cmc(ranks, len(census.people))[:_MOST_RANKS]
            ranked.append(Series(name, np.arange(1, len(shares) + 1), 100 * shares))
        if curve := open_set_curve(cell):
            open_set.append(Series(name, 100 * curve[0], 100 * curve[1], style="curve"))
    charts = {}
    if open_set:
        x, y = Axis("False alarms (%)"), Axis("Accepted and rightly named (%)", limits=(0, 100))
        charts["open-set"] = Chart(title, x, y, open_set)
    y = Axis("Probes identified within the rank (%)", limits=(None, 100))
    note = "" if POOLED in groups else f"Probes of {', '.join(groups)} only."
    return charts | {"cmc": Chart(title, Axis("Rank"), y, ranked, note)}
