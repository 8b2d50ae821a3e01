"""Open-set identification: some probes are of people who are not enrolled."""

import numpy as np

from facebench.contracts.arrays import Array
from facebench.metrics.verification import Curve, Unresolved, threshold_for
from facebench.results.entries import Metric
from facebench.results.identification import IdentificationCell
from facebench.results.rates import rate_in


def open_set_metric(name: str) -> Metric:
    rate = rate_in(name)
    return Metric(
        f"dir@{rate:g}",
        f"DIR at {100 * rate:g}% false alarms",
        lower_is_better=False,
        counts="right",
        short=f"DIR@{100 * rate:g}%",
        note="DIR@x is the share of enrolled probes that are accepted and rightly named, when x of "
        "the unenrolled probes are accepted. Its interval takes that threshold as given.",
    )


def identified(cell: IdentificationCell, metric: Metric) -> Array:
    """For each trial, whether it is named rightly and accepted at the metric's false-alarm rate."""
    trials = cell.trials
    strangers = trials["rank"] == 0
    repeats = max(strangers.sum() // max(len(np.unique(trials["image"][strangers])), 1), 1)
    distances = np.sort(trials["top_distances"][strangers, 0])
    try:
        threshold = threshold_for(rate_in(metric.name), distances, int(repeats))
    except Unresolved as why:
        raise Unresolved(f"Too few unenrolled probes for {metric.short}: {why}.") from None
    return (trials["rank"] == 1) & (trials["mated"] <= threshold)


def open_set_curve(cell: IdentificationCell) -> tuple[Array, Array] | None:
    """False-alarm rates and identification rates, if some probes are enrolled and some not."""
    trials = cell.trials
    strangers, right = trials["rank"] == 0, trials["rank"] == 1
    if not (strangers.any() and right.any()):
        return None
    alarms, missed = Curve(trials["mated"][right], trials["top_distances"][strangers, 0]).polyline()
    return alarms, (1 - missed) * right.sum() / (~strangers).sum()
