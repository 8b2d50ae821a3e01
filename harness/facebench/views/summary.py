"""`--table summary`: each method's mean and worst figure over perturbations or datasets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from facebench.errors import InputError, counted
from facebench.results.displays import Listing
from facebench.results.entries import (
    QUOTED,
    Entry,
    along,
    with_intervals,
)
from facebench.results.statistics import Tally
from facebench.results.view import View
from facebench.views.matrix import pivot

MEAN, WORST, DROP = "mean", "worst", "drop"
MOST_CONDITIONS = 6  # With more, only the clean one stands beside the summary.
_FOLLOW_THE_DATASET = ("dataset", "size", "train", "pairs", "protocol")


def one_clean(entries: Sequence[Entry]) -> list[Entry]:
    """Level 0 of a sweep is the clean condition, and that is there only once."""
    renamed = (x._replace(labels=x.labels | {"perturb": ""}) if x.clean else x for x in entries)
    return list({tuple(entry.labels.values()): entry for entry in renamed}.values())


def conditions_axis(entries: Sequence[Entry]) -> str | None:
    """What there is to sum up over."""
    return next(
        (x for x in ("perturb", "dataset") if len({e.labels[x] for e in entries}) > 1), None
    )


def following(entries: Sequence[Entry], axis: str) -> list[str]:
    """The axis, and any that only follow it, as the size follows the dataset."""
    others = [x for x in _FOLLOW_THE_DATASET if axis == "dataset" and len(along(entries, [x])) > 1]
    return [
        axis,
        *(x for x in others if len(along(entries, [axis, x])) == len(along(entries, [axis]))),
    ]


def summarised(entries: Sequence[Entry], axis: str) -> list[Entry]:
    """For each method that has a figure under every condition: its mean, worst and drop."""
    conditions = [
        label for label in dict.fromkeys(entry.labels[axis] for entry in entries) if label
    ]
    merged, found = following(entries, axis), []
    for own in along(entries, [x for x in entries[0].labels if x not in merged]).values():
        parts = [entry for entry in own if entry.labels[axis] and entry.value is not None]
        if len(parts) < len(conditions):
            continue
        first, values = parts[0], [entry.value or 0 for entry in parts]
        sign, quoted = 1 if first.metric.lower_is_better else -1, first.status == QUOTED
        worst, mean = parts[int(np.argmax(sign * np.array(values)))], float(np.mean(values))
        blank = Entry(
            first.labels,
            first.heading if axis == "perturb" else (),
            first.metric,
            None,
            status=first.status,
            clusters=first.clusters,
            competes=False,
        )
        # An interval that a tally cannot give allows for a threshold. The mean of such is cautious.
        limits = [entry.interval for entry in parts if entry.interval]
        interval = tuple(np.mean(limits, axis=0).tolist()) if len(limits) == len(parts) else None
        tally = _mean_tally(parts, axis)
        figures = {
            MEAN: blank._replace(value=mean, tally=tally, interval=interval, competes=not quoted),
            WORST: blank._replace(value=worst.value, text=worst.text, condition=worst.labels[axis]),
        }
        if clean := [
            entry.value for entry in own if not entry.labels[axis] and entry.value is not None
        ]:
            figures[DROP] = blank._replace(value=sign * (mean - clean[0]))
        blanked = dict.fromkeys(merged, "")
        found += [
            x._replace(labels=x.labels | blanked | {axis: name}) for name, x in figures.items()
        ]
    return found


def _mean_tally(parts: Sequence[Entry], axis: str) -> Tally | None:
    """Each condition weighs the same. Perturbed copies of one probe are no new evidence."""
    tallies = [entry.tally for entry in parts if entry.tally]
    if len(tallies) < len(parts):
        return None
    weights = [tallies[0].trials.sum() / tally.trials.sum() for tally in tallies]
    counts, trials = (
        [tally[at] * weight for tally, weight in zip(tallies, weights, strict=True)]
        for at in (0, 1)
    )
    key, scale = tuple(tally.probes for tally in tallies), tallies[0].scale
    # Datasets of one title may show the same people, who must not count twice.
    if (
        axis == "perturb"
        or len(
            {
                (x.heading[0].partition(":")[0], len(y.counts))
                for x, y in zip(parts, tallies, strict=True)
            }
        )
        == 1
    ):
        return Tally(
            np.sum(counts, axis=0), np.sum(trials, axis=0), tallies[0].distinct, key, scale
        )
    return Tally(
        np.concatenate(counts),
        np.concatenate(trials),
        np.concatenate([x.distinct for x in tallies]),
        key,
        scale,
    )


def summary(entries: Sequence[Entry], view: View) -> Listing:
    """`entries` are over all probes."""
    if not (axis := conditions_axis(entries := one_clean(entries))):
        raise InputError("A summary needs several perturbations or several datasets.")
    records: list[dict[str, Any]] = []
    tables = []
    for own in along(entries, ["metric"]).values():
        sums = summarised(own, axis)
        for parts in along(with_intervals(sums), [x for x in own[0].labels if x != axis]).values():
            mean, worst, *drop = parts
            low, high = mean.interval or (None, None)
            records.append(
                {x: label for x, label in mean.labels.items() if x != axis}
                | {"status": mean.status, MEAN: mean.value, "mean_low": low, "mean_high": high}
                | {
                    WORST: worst.value,
                    "worst_under": worst.condition,
                    DROP: drop[0].value if drop else None,
                }
            )
        few = len({entry.labels[axis] for entry in own}) <= MOST_CONDITIONS
        shown = [entry for entry in own if few or not entry.labels[axis]]
        count = len({x.labels[axis] for x in own} - {""})
        note = (
            f"{view.display(MEAN).capitalize()} and {view.display(WORST)} are over "
            f"{counted(count, 'perturbation' if axis == 'perturb' else 'dataset')}."
            + f" {view.display(DROP).capitalize()} is how much worse the mean is than with none."
            * any(x.labels[axis] == DROP for x in sums)
        )
        rows = tuple(x for x in view.rows if x != axis)
        plain = replace(view, rows=rows, columns=axis, detail=view.detail or ("none",))
        tables += [
            table._replace(notes=(note, *table.notes)) for table in pivot([*shown, *sums], plain)
        ]
    return Listing(records, tables)
