"""The probes that were missed, and whom they were taken for."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from facebench.metrics.trials import FAILED
from facebench.results.confusion import NOBODY, chosen_trials
from facebench.results.entries import grouped, pieces
from facebench.results.exhibits import Exhibit, Picture
from facebench.results.identification import Identification, IdentificationCell
from facebench.results.layout import Listing, TextTable, columns, row
from facebench.results.studio import Studio, facets_of


class Case(NamedTuple):
    """One trial of one cell."""

    cell: IdentificationCell
    method: str
    trial: Any  # a `metrics.trials.TRIAL`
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


def _cases(results: Identification, right: bool) -> Iterator[Case]:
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


def mistakes(results: Identification) -> Listing:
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
            note = "Probes missed most often come first, each for the best cell that missed it."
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
    )
    for place, (person, distance) in enumerate(case.nearest, 1):
        record |= {f"person_{place}": person, f"distance_{place}": distance}
    return record


def exhibits(results: Identification) -> Iterator[Exhibit]:
    labels = [cell.labels for cell in results.cells]
    facets = dict(zip(results.cells, facets_of(labels, results.view), strict=True))
    studio = cache(lambda cell: Studio(cell.split, cell.labels, cell.pictures))
    for right in (False, True):
        for case in _cases(results, right):
            group = {"group": case.group} if case.group else {}
            yield _exhibit(case, studio(case.cell), facets[case.cell] | group, len(labels) > 1)


def _exhibit(case: Case, studio: Studio, facets: dict[str, str], name_method: bool) -> Exhibit:
    trial, (answer, distance) = case.trial, case.nearest[0]
    probe, repeat, right = int(trial["image"]), int(trial["repeat"]), bool(trial["rank"] == 1)
    taken, truth = trial["top_people"][0], case.cell.split.census.labels[probe]

    def enrolled(person: int, image: int, caption: str, is_true: bool) -> Picture:
        if person < 0:
            return Picture(None, None, caption, is_true)
        if image < 0:
            return studio.first_enrolled(person, probe, repeat, caption, is_true)
        return studio.picture(image, caption, is_true)

    caption = [case.short_name, f"is {case.person}"]
    caption += [case.method, f"missed {_share(case)}"] if name_method else []
    pictures = [
        studio.picture(probe, "\n".join(caption), repeat=repeat),
        enrolled(taken, trial["match_image"], f"taken for {answer}\nat {distance:.4g}", right),
    ]
    lines = [f"Nearest first: {case.nearest_text}"]
    if right:
        return Exhibit(case.probe, facets, True, pictures, lines)
    text = f"true: {case.person}\nrank {case.rank}, at {trial['mated']:.4g}"
    pictures.append(enrolled(truth, trial["mate_image"], text, True))
    albums = [studio.album(taken), studio.album(truth)]
    return Exhibit(case.probe, facets, False, pictures, lines, albums)
