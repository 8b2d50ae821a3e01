"""Who was taken for whom."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.metrics.identification import confusion
from facebench.results.entries import POOLED, titles
from facebench.results.identification import Identification, IdentificationCell
from facebench.results.layout import Listing, TextTable, columns, percent, row

NOBODY = "(failed)"
_MOST_PEOPLE_IN_A_GRID = 15


def chosen_trials(results: Identification) -> list[tuple[IdentificationCell, str, Array]]:
    """Each finished cell, its name, and its enrolled trials in the groups that the view shows."""
    cells = [cell for cell in results.cells if cell.status == "ok"]
    groups = tuple(results.view.chosen().get("group", [POOLED]))
    results.shown(results.METRICS[:1])  # Refuses an unknown group.
    names = titles([cell.labels for cell in cells], results.view.display) if cells else []
    found = []
    for cell, name in zip(cells, names, strict=True):
        wanted = cell.trials["rank"] > 0
        if POOLED not in groups:
            wanted &= cell.split.census.in_groups(groups)[cell.trials["image"]]
        found.append((cell, name, cell.trials[wanted]))
    return found


def _counted(
    results: Identification,
) -> Iterator[tuple[IdentificationCell, tuple[str, ...], tuple[Array, Array, Array]]]:
    for cell, name, trials in chosen_trials(results):
        census = cell.split.census
        truths, answers = census.labels[trials["image"]], trials["top_people"][:, 0]
        yield cell, (name, *cell.split.heading()), confusion(truths, answers, len(census.people))


def people(results: Identification) -> Listing:
    """Each person's precision and recall."""
    records: list[dict[str, Any]] = []
    tables = []
    for cell, heading, (truths, answers, counts) in _counted(results):
        names, places = cell.split.census.people, results.view.decimals
        tallies = (
            np.bincount(who, weights, len(names))[: len(names)].astype(int).tolist()
            for who, weights in (
                (truths, counts),
                (answers, counts),
                (truths, counts * (truths == answers)),
            )
        )
        rows = []
        for person, probes, named, right in zip(names, *tallies, strict=True):
            precision, recall = right / named if named else None, right / probes if probes else None
            records.append(
                cell.labels
                | {"person": person, "probes": probes, "named": named, "right": right}
                | {"precision": precision, "recall": recall}
            )
            shares = percent(precision, places), percent(recall, places)
            rows.append(row([person], probes, named, right, *shares))
        across = columns("probes", "named", "right", "precision", "recall")
        caption = "Precision is right / named and recall is right / probes, both in %."
        tables.append(TextTable(heading, ("person",), across, tuple(rows), caption))
    return Listing(records, tables)


def confusions(results: Identification) -> Listing:
    """The confusion matrix. With many people it is a list of the mix-ups, commonest first."""
    records: list[dict[str, Any]] = []
    tables = []
    for cell, heading, found in _counted(results):
        names = cell.split.census.people
        answers = (*names, NOBODY) if len(names) in found[1] else names
        counts = {(names[a], answers[b]): int(n) for a, b, n in zip(*found, strict=True)}
        records += [
            cell.labels | {"person": person, "taken_for": answer, "probes": count}
            for (person, answer), count in counts.items()
        ]
        if len(names) <= _MOST_PEOPLE_IN_A_GRID:
            rows = [row([a], *(counts.get((a, b), "") for b in answers)) for a in names]
            caption = "How many probes of each person (down) were taken for each person (across)."
            tables.append(TextTable(heading, ("person",), columns(*answers), tuple(rows), caption))
        else:
            mixed = sorted(
                (pair for pair in counts if pair[0] != pair[1]), key=lambda x: -counts[x]
            )
            rows = [row(pair, counts[pair]) for pair in mixed]
            stubs = ("person", "taken for")
            tables.append(TextTable(heading, stubs, columns("probes"), tuple(rows), "The mix-ups."))
    return Listing(records, tables)
