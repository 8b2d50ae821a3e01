"""Paired differences between methods that were tried on the same probes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from facebench.errors import InputError, counted, unknown
from facebench.results.displays import Listing, TextTable, columns, p_text, percent, row
from facebench.results.entries import POOLED, Entry, common_heading, group_name, titles
from facebench.results.statistics import ALPHA, Tally, difference_intervals, holm, sign_flip
from facebench.results.view import View
from facebench.samples.labels import grouped

MOST_PAIRS = 5_000


def differences(entries: Sequence[Entry], view: View, pools: bool = False) -> Listing:
    """Every pair of rivals, or each against the view's baseline: one table a set of probes.

    `pools` tells that the probes are of several groups, which the matrix shows apart.
    """
    tallied = [(entry, entry.tally) for entry in entries if entry.tally]
    families = grouped(
        tallied,
        lambda x: (x[1].probes, *map(x[0].labels.get, ("perturb", "group", "metric"))),
    )
    records: list[dict[str, Any]] = []
    tables = []
    for family in families.values():
        if len(family) > 1:
            rivals, tallies = zip(*family, strict=True)
            found = _compared(rivals, tallies, view)
            records += found
            tables.append(_table(rivals, tallies[0], found, view, pools))
    if not tables:
        raise InputError(
            "There is nothing to pair. A comparison needs two methods that finished on the same "
            "probes (the same data, split, perturbation and seed), and a metric that is a rate. "
            "A run that read no pictures pairs only with others that read none: to compare stored "
            "embeddings with other methods, put them in one run."
        )
    return Listing(records, tables)


def _pairs(rivals: Sequence[Entry], names: Sequence[str], view: View) -> list[tuple[int, int]]:
    if view.against is None:
        if len(rivals) * (len(rivals) - 1) // 2 > MOST_PAIRS:
            raise InputError(
                f"{len(rivals)} methods give more than {MOST_PAIRS:,} pairs. "
                "Choose a baseline with --against, or some methods with --only."
            )
        return list(itertools.combinations(range(len(rivals)), 2))
    bases = (
        [at for at, name in enumerate(names) if name == view.against]
        or [at for at, entry in enumerate(rivals) if view.against in entry.labels.values()]
        or [
            at
            for at, entry in enumerate(rivals)
            if any(label.startswith(f"{view.against}:") for label in entry.labels.values())
        ]
    )
    if len(bases) != 1:
        raise unknown("baseline", view.against, names)
    return [(at, bases[0]) for at in range(len(rivals)) if at != bases[0]]


def _compared(
    rivals: Sequence[Entry], tallies: Sequence[Tally], view: View
) -> list[dict[str, Any]]:
    names = titles([entry.labels for entry in rivals], view.display)
    pairs = _pairs(rivals, names, view)
    p_values = sign_flip(np.array([tallies[a].counts - tallies[b].counts for a, b in pairs]))
    shared = {
        axis: label if all(entry.labels[axis] == label for entry in rivals) else ""
        for axis, label in rivals[0].labels.items()
        if axis != "recognizer" and (axis != "detector" or "recognizer" in rivals[0].labels)
    }
    records = []
    limits = difference_intervals([(tallies[a], tallies[b]) for a, b in pairs])
    tests = zip(pairs, limits, p_values, holm(p_values), strict=True)
    for (a, b), interval, p_value, corrected in tests:
        first, second = rivals[a].value or 0.0, rivals[b].value or 0.0
        low, high = interval or (None, None)
        winner = a if (first < second) == rivals[a].metric.lower_is_better else b
        records.append(
            shared
            | {"first": names[a], "second": names[b], "first_value": first, "second_value": second}
            | {"difference": first - second, "low": low, "high": high}
            | {"p": p_value, "p_corrected": corrected}
            | {"better": names[winner] if corrected < ALPHA else ""}
        )
    return records


def _table(
    rivals: Sequence[Entry],
    tally: Tally,
    records: Sequence[dict[str, Any]],
    view: View,
    pools: bool,
) -> TextTable:
    first, places = rivals[0], view.decimals
    people = int(np.count_nonzero(tally.distinct))
    group, perturb = first.labels["group"], first.labels.get("perturb")
    notes = [
        f"p is from an exact sign-flip test over {first.clusters[1]}, and decides which is better.",
    ]
    if len(records) > 1:
        notes.append(f"It has Holm's correction for {len(records)} tests; the intervals have none.")
    if 2 * len(records) / 2**people >= ALPHA:
        notes.append(f"With {counted(people, *first.clusters)}, no difference can reach p < 0.05.")
    return TextTable(
        heading=(
            *common_heading(entry.heading for entry in rivals),
            *([f"Probes of {group_name(group, first.group_noun)}"] if group != POOLED else []),
            *[f'The probes of every {first.group_noun} are pooled, as in the column "all"']
            * (pools and group == POOLED),
            *([f"Probes perturbed with {perturb}"] if perturb else []),
        ),
        stubs=("A", "B"),
        columns=(*columns("A - B", "95% interval", unit="% points"), *columns("p", "better")),
        rows=tuple(
            row(
                (x["first"], x["second"]),
                percent(x["difference"], places),
                f"[{percent(x['low'], places)}, {percent(x['high'], places)}]",
                p_text(x["p_corrected"]),
                {x["first"]: "A", x["second"]: "B"}.get(x["better"], "unclear"),
            )
            for x in records
        ),
        caption=f"{first.metric.title}: differences in percentage points.",
        notes=tuple(notes),
    )
