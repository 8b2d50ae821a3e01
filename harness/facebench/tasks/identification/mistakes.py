"""The probes that were missed, and who was taken for whom."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.results.displays import Exhibit, Listing, Picture, TextTable, columns, percent, row
from facebench.results.entries import POOLED, pieces, titles
from facebench.results.run import Run
from facebench.samples.labels import grouped
from facebench.tasks.identification.cell import IdentificationCell
from facebench.tasks.identification.metrics import FAILED, confusion
from facebench.tasks.portraits import Portraits, facets_of, group_facet

NOBODY = "(failed)"
_MOST_PEOPLE_IN_A_GRID = 15


def chosen_trials(
    results: Run[IdentificationCell], enrolled: bool = True
) -> list[tuple[IdentificationCell, str, Array]]:
    """Each finished cell, its name, and its trials in the groups that the view shows."""
    cells = [cell for cell in results.cells if cell.status == "ok"]
    groups = tuple(results.view.chosen().get("group", [POOLED]))
    results.shown(results.task.METRICS[:1])  # Refuses an unknown group.
    names = titles([cell.labels for cell in cells], results.view.display) if cells else []
    found = []
    for cell, name in zip(cells, names, strict=True):
        wanted = (cell.trials["rank"] > 0) == enrolled
        if POOLED not in groups:
            wanted &= cell.split.within(groups)[cell.trials["image"]]
        found.append((cell, name, cell.trials[wanted]))
    return found


def _counted(
    results: Run[IdentificationCell],
) -> Iterator[
    tuple[IdentificationCell, dict[str, str], tuple[str, ...], tuple[Array, Array, Array]]
]:
    for cell, name, trials in chosen_trials(results):
        census = cell.split.census
        # With --by, each value has a table of its own.
        for value in (cell.split.values if "group" not in results.view.chosen() else ()) or [""]:
            own = trials[cell.split.within([value])[trials["image"]]] if value else trials
            found = confusion(
                census.labels[own["image"]], own["top_people"][:, 0], len(census.people)
            )
            labels = cell.labels | ({"group": value} if value else {})
            yield (
                cell,
                labels,
                (f"{name}, {value}" if value else name, *cell.split.heading()),
                found,
            )


def strangers(results: Run[IdentificationCell]) -> Listing:
    """Each person who is not enrolled, and who they come nearest to.

    The most deceiving is first.
    """
    records: list[dict[str, Any]] = []
    tables = []
    for cell, name, trials in chosen_trials(results, enrolled=False):
        census, nearest = (
            cell.split.census,
            trials[np.argsort(trials["top_distances"][:, 0], kind="stable")],
        )
        rows = []
        for person, own in grouped(
            range(len(nearest)), census.labels[nearest["image"]].item
        ).items():
            case = Case(cell, name, nearest[own[0]], 0, 0)
            answer, distance = case.nearest[0]
            found = {"stranger": census.people[person], "probes": len(own), "probe": case.probe}
            records.append(cell.labels | found | {"taken_for": answer, "distance": distance})
            rows.append(
                row([census.people[person], case.short_name, answer], f"{distance:.4g}", len(own))
            )
        right = cell.trials["mated"][cell.trials["rank"] == 1]
        caption = "Each stranger's probe that comes nearest to an enrolled person."
        caption += (
            f" Rightly named probes are at {np.median(right):.4g} in the median."
            if len(right)
            else ""
        )
        heading = (f"{name}: strangers", *cell.split.heading()[:2])
        stubs = ("stranger", "nearest probe", "taken for")
        tables.append(
            TextTable(heading, stubs, columns("distance", "probes"), tuple(rows), caption)
        )
    if not records:
        raise InputError(
            "Every probe's person is enrolled. For strangers, use --protocol open-set."
        )
    return Listing(records, tables)


def people(results: Run[IdentificationCell]) -> Listing:
    """Each person's precision and recall."""
    records: list[dict[str, Any]] = []
    tables = []
    for cell, labels, heading, (truths, answers, counts) in _counted(results):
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
                labels
                | {"person": person, "probes": probes, "named": named, "right": right}
                | {"precision": precision, "recall": recall}
            )
            shares = percent(precision, places), percent(recall, places)
            rows.append(row([person], probes, named, right, *shares))
        across = (*columns("probes", "named", "right"), *columns("precision", "recall", unit="%"))
        caption = "Precision is right / named and recall is right / probes, both in %."
        tables.append(TextTable(heading, ("person",), across, tuple(rows), caption))
    return Listing(records, tables)


def confusions(results: Run[IdentificationCell]) -> Listing:
    """The confusion matrix. With many people it is a list of the mix-ups, commonest first."""
    records: list[dict[str, Any]] = []
    tables = []
    for cell, labels, heading, found in _counted(results):
        names = cell.split.census.people
        answers = (*names, NOBODY) if len(names) in found[1] else names
        counts = {(names[a], answers[b]): int(n) for a, b, n in zip(*found, strict=True)}
        records += [
            labels | {"person": person, "taken_for": answer, "probes": count}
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


class Case(NamedTuple):
    """One trial of one cell."""

    cell: IdentificationCell
    method: str
    trial: Any  # a `metrics.TRIAL`
    missed: int  # how often this probe was missed, over all cells and repeats of its split
    tried: int

    @property
    def probe(self) -> str:
        return self.cell.split.census.names[self.trial["image"]]

    @property
    def short_name(self) -> str:
        """Without the folders that tell nothing."""
        parts = self.probe.split("/")
        return parts[-1] if parts[-1].startswith(f"{self.person}_") else "/".join(parts[-2:])

    @property
    def person(self) -> str:
        census = self.cell.split.census
        return census.people[census.labels[self.trial["image"]]]

    @property
    def group(self) -> str:
        census = self.cell.split.census
        return census.group_names[census.groups[self.trial["image"]]] if census.group_names else ""

    @property
    def nearest(self) -> list[tuple[str, float]]:
        pairs = zip(self.trial["top_people"], self.trial["top_distances"].tolist(), strict=True)
        found = [(self.cell.split.census.people[at], x) for at, x in pairs if at >= 0]
        return found or [(NOBODY, math.inf)]

    @property
    def rank(self) -> int | str:
        return "failed" if self.trial["rank"] == FAILED else int(self.trial["rank"])

    @property
    def nearest_text(self) -> str:
        return ", ".join(f"{person}={distance:.4g}" for person, distance in self.nearest)


def _cases(results: Run[IdentificationCell], right: bool) -> Iterator[Case]:
    """Misses or hits. Every probe comes once, the most often missed first, before any again."""
    for chosen in grouped(chosen_trials(results), lambda each: each[0].split).values():
        chosen.sort(key=lambda each: np.count_nonzero(each[2]["rank"] > 1))  # The best cell first.
        size = len(chosen[0][0].split.census)
        images = np.concatenate([trials["image"] for _, _, trials in chosen])
        wrong = np.concatenate([trials["rank"] > 1 for _, _, trials in chosen])
        missed, tried = np.bincount(images[wrong], minlength=size), np.bincount(images)
        places = np.flatnonzero(wrong != right)
        places = places[np.argsort(images[places], kind="stable")]
        probes = images[places]
        turns = np.arange(len(places)) - np.searchsorted(probes, probes)
        places = places[np.lexsort((probes, -missed[probes], turns))]
        starts = np.cumsum([0, *(len(trials) for _, _, trials in chosen)])
        for place, owner in zip(places, np.searchsorted(starts, places, "right") - 1, strict=True):
            cell, name, trials = chosen[owner]
            image = images[place]
            trial = trials[place - starts[owner]]
            yield Case(cell, name, trial, int(missed[image]), int(tried[image]))


def mistakes(results: Run[IdentificationCell]) -> Listing:
    cases = [*_cases(results, False), *(_cases(results, True) if results.view.all else ())]
    caption = "The true person's rank, and the five nearest people with their distances."
    stubs = ("probe", "person", "nearest first")
    by_cell = grouped(cases, lambda case: case.cell)
    tables = []
    for split, chosen in grouped(chosen_trials(results), lambda each: each[0].split).items():
        templates = {tuple("".join(pieces(x)[::2]) for x in c.labels.values()) for c, *_ in chosen}
        if len(templates) < len(chosen):  # A sweep: a table for each cell would bury the point.
            own = grouped((x for x in cases if x.cell.split is split), lambda x: x.trial["image"])
            rows = [
                row((x.short_name, x.person, x.method, x.nearest_text), x.rank, _share(x))
                for x, *_ in own.values()
            ]
            wider = (*stubs[:2], "shown for", stubs[2])
            note = "Probes missed most often come first, each for the best setting that missed it."
            across = columns("rank", "missed")
            tables.append(
                TextTable(split.heading(), wider, across, tuple(rows), f"{note} {caption}")
            )
            continue
        for cell, name, trials in chosen:
            rows = [
                row((x.short_name, x.person, x.nearest_text), x.rank) for x in by_cell.get(cell, ())
            ]
            wrong = int((trials["rank"] > 1).sum())
            heading = (f"{name}: {len(trials) - wrong} right, {wrong} wrong", *split.heading())
            tables.append(TextTable(heading, stubs, columns("rank"), tuple(rows), caption))
    return Listing([_record(case) for case in cases], tables)


def _share(case: Case) -> str:
    return f"{case.missed}/{case.tried}"


def _record(case: Case) -> dict[str, Any]:
    trial = case.trial
    record: dict[str, Any] = (
        case.cell.labels
        | {"repeat": int(trial["repeat"]) + 1, "group": case.group or "all", "probe": case.probe}
        | {"person": case.person, "taken_for": case.nearest[0][0], "rank": case.rank}
        | {"mated_distance": float(trial["mated"]), "times_missed": case.missed}
        | {f"by_{x.name}": x.values[x.codes[trial["image"]]] for x in case.cell.split.by}
    )
    for place, (person, distance) in enumerate(case.nearest, 1):
        record |= {f"person_{place}": person, f"distance_{place}": distance}
    return record


def exhibits(results: Run[IdentificationCell]) -> Iterator[Exhibit]:
    labels = [cell.labels for cell in results.cells]
    facets = dict(zip(results.cells, facets_of(labels, results.view), strict=True))
    portraits = cache(Portraits)
    unknown = (
        Case(cell, name, trial, 0, 0)
        for cell, name, trials in chosen_trials(results, enrolled=False)
        for trial in trials[np.argsort(trials["top_distances"][:, 0], kind="stable")]
    )
    for case in chain(_cases(results, False), unknown, _cases(results, True)):
        group = group_facet(case.cell.split.census, case.trial["image"], results.view)
        yield _exhibit(case, portraits(case.cell), facets[case.cell] | group, len(labels) > 1)


def _exhibit(
    case: Case, portraits: Portraits, facets: dict[str, str], name_method: bool
) -> Exhibit:
    trial, (answer, distance) = case.trial, case.nearest[0]
    probe, repeat, right = int(trial["image"]), int(trial["repeat"]), bool(trial["rank"] == 1)
    taken, truth = trial["top_people"][0], case.cell.split.census.labels[probe]

    def enrolled(person: int, image: int, caption: str, is_true: bool) -> Picture:
        if person < 0:
            return portraits.nobody(probe, caption, is_true)
        if image < 0:
            return portraits.first_enrolled(person, probe, repeat, caption, is_true)
        return portraits.picture(image, caption, is_true)

    caption = [case.short_name, f"is {case.person}"]
    caption += [case.method, *[f"missed {_share(case)}"] * bool(case.tried)] if name_method else []
    taken_for = (
        f"taken for {answer}\nat {distance:.4g}" if taken >= 0 else "no face found,\nso no answer"
    )
    pictures = [
        portraits.picture(probe, "\n".join(caption), repeat=repeat),
        enrolled(taken, trial["match_image"], taken_for, right),
    ]
    lines = [f"Nearest first: {case.nearest_text}"]
    albums = [portraits.album(x, probe, repeat) for x in dict.fromkeys((taken, truth)) if x >= 0]
    if trial["rank"] <= 1:
        return Exhibit(
            case.probe, facets, True, pictures, lines, albums, "" if right else "stranger"
        )
    text = f"true: {case.person}\nrank {case.rank}, at {trial['mated']:.4g}"
    pictures.append(enrolled(truth, trial["mate_image"], text, True))
    return Exhibit(case.probe, facets, False, pictures, lines, albums)
