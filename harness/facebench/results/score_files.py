"""Scores as bob's CSV, where higher means more alike: a system in any language can write one."""

import array
import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError, listed
from facebench.files import natural_key
from facebench.metrics.trials import rank_probes
from facebench.results.base import Results
from facebench.results.entries import titles
from facebench.results.identification import Identification, IdentificationCell, Split
from facebench.results.pairing import paired, with_counts
from facebench.results.spreadsheets import guarded, unguarded
from facebench.results.verification import Claims, Verification, VerificationCell
from facebench.tables import Table

_NAMES = ("probe_template_id", "probe_subject_id", "bio_ref_subject_id", "bio_ref_template_id")
_AXES = ("dataset", "size", "protocol", "train", "preprocess", "perturb", "recognizer")
MOST_SCORES = 100_000_000


def write_scores(results: Results[Any]) -> str:
    if not isinstance(results, Identification | Verification):
        raise InputError("Only `run` and `verify` have scores for bob's format.")
    if len(finished := [cell for cell in results.cells if cell.status == "ok"]) != 1:
        names = titles([cell.labels for cell in finished], str) if finished else ["none finished"]
        raise InputError(
            f"A score file holds one cell, and there are {len(finished)}: {listed(names)}. "
            "Choose one, as in --only recognizer=fisher."
        )
    verification = paired(results) if isinstance(results, Identification) else results
    cell = next(cell for cell in verification.cells if cell.status == "ok")
    census, claims = cell.split.census, cell.claims
    people = np.array([guarded(name) for name in census.people], object)
    images = np.array([guarded(name) for name in census.names], object)
    templates = people[claims.claimed] if claims.reference is None else images[claims.reference]
    named = images[claims.probe], people[cell.scored.person], people[claims.claimed], templates
    columns = dict(zip(_NAMES, named, strict=True)) | {"score": 0 - cell.distances}
    if claims.repeat.any():
        columns["repeat"] = claims.repeat + 1
    if claims.fold is not None:
        columns["fold"] = claims.fold + 1
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
    return text.getvalue()


class ScoreFile:
    """A file's pairs, each name as a number."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.label = path.stem.removesuffix(".bob").removesuffix(".scores")
        optional = {_NAMES[3]: (), "repeat": (), "fold": ()}
        table = Table(path, dict.fromkeys([*_NAMES[:3], "score"], ()), optional)
        names: list[dict[str, int]] = [{} for _ in range(6)]
        codes, scores = array.array("i"), array.array("d")
        for line, (*first, score, template, repeat, fold) in table.records():
            if not all(first):
                raise table.error(line, f"{_NAMES[first.index('')]} is empty")
            if len(scores) == MOST_SCORES:
                raise InputError(f"{path} has more than {MOST_SCORES:,} scores, the limit.")
            scores.append(table.number(score, line, "score"))
            cells = zip(names, (*first, template, repeat, fold), strict=True)
            codes.extend([known.setdefault(text, len(known)) for known, text in cells])
        if not scores:
            raise InputError(f"{path} holds no scores.")
        self.distances = 0 - np.array(scores)
        self._names = [[unguarded(text) for text in known] for known in names]
        self._codes = np.frombuffer(codes, np.intc).reshape(-1, 6).T

    def _column(self, at: int, known: tuple[str, ...] | None = None, what: str = "") -> Array:
        """A column as places in `known`, or else in its own natural order."""
        own = self._names[at]
        known = tuple(sorted(own, key=natural_key)) if known is None else known
        places = {_loosely(name): place for place, name in enumerate(known)}
        if len(places) < len(known):
            places = {}
        places |= {name: place for place, name in enumerate(known)}
        found = [places.get(name, places.get(_loosely(name), -1)) for name in own]
        if -1 in found:
            raise InputError(
                f"{self.path} names the {what} {own[found.index(-1)]!r}, and the run has none such. "
                f"Its names are like {known[0]!r}."
            )
        return np.array(found, np.int32)[self._codes[at]]

    def _claims(self, census: Census, of_images: bool = False) -> Claims:
        probe = self._column(0, census.names, "probe")
        if (wrong := census.labels[probe] != self._column(1, census.people, "person")).any():
            at = wrong.argmax()
            raise InputError(
                f"{self.path} has {census.names[probe[at]]} as a probe of "
                f"{self._names[1][self._codes[1][at]]}, and it is also given as one of "
                f"{census.people[census.labels[probe[at]]]}."
            )
        return Claims(
            probe,
            self._column(2, census.people, "person"),
            self._column(4),
            self._column(5) if len(self._names[5]) > 1 else None,
            self._column(3, census.names, "reference image") if of_images else None,
        )

    def as_results(self, identification: bool) -> Results[Any]:
        """The file on its own."""
        people = tuple(sorted({*self._names[1], *self._names[2]}, key=natural_key))
        names = tuple(sorted(self._names[0], key=natural_key))
        labels = np.zeros(len(names), np.int32)
        labels[self._column(0)] = self._column(1, people)
        digest = xxhash.xxh3_128_hexdigest(repr((names, people)).encode() + labels.tobytes())
        census = Census(
            people,
            labels,
            (),
            0 * labels,
            names,
            np.arange(len(names)),
            "",
            "Scores",
            digest=digest,
        )
        claims, split = self._claims(census), Split(census, (), "", ())
        cell = dict.fromkeys(_AXES, "") | {"dataset": "scores", "recognizer": self.label}
        if identification:
            asked = np.unique(np.column_stack([claims.repeat, claims.probe]), axis=0)
            enrolled = np.bincount(claims.claimed, minlength=len(people)) > 0
            wanted = np.broadcast_to(enrolled, (len(asked), len(people)))
            made = self._identified(cell, split, asked[:, 0], asked[:, 1], wanted)
            return Identification([made], {"seed": None})
        # In one order, whatever the file's.
        order = np.lexsort((self.distances, claims.claimed, claims.probe, claims.repeat))
        claims = claims._make(None if each is None else each[order] for each in claims)
        split = with_counts(split, claims, "Pairs")
        scored = VerificationCell(
            labels=cell, split=split, claims=claims, distances=self.distances[order]
        )
        return Verification([scored], {"seed": None})

    def beside(self, run: Results[Any]) -> Results[Any]:
        """The file as one more method on the probes of a run."""
        if not isinstance(run, Identification | Verification):
            raise InputError(f"{self.path} can join only a run of `run` or `verify`.")
        cells: list[Any] = [x for x in run.cells if x.status == "ok" and not x.labels["perturb"]]
        if len({cell.split for cell in cells}) != 1:
            raise InputError(
                f"{self.path} can join only a run with one dataset and split, and clean probes."
            )
        base = cells[0]
        labels = base.labels | {"preprocess": "", "recognizer": self.label}
        if isinstance(base, VerificationCell):
            cell: Any = replace(base, labels=labels, distances=self._matched(base), pictures=None)
        else:
            trials, wanted = base.trials, _enrolled(base)
            cell = self._identified(labels, base.split, trials["repeat"], trials["image"], wanted)
            cell.trials["fold"] = trials["fold"]
        return type(run)([cell], {"seed": run.provenance["seed"], "scores": self.path.name})

    def _matched(self, base: VerificationCell) -> Array:
        """The distance of each of a cell's pairs."""
        census, of_images = base.split.census, base.claims.reference is not None

        def keys(claims: Claims) -> Array:
            other = claims.claimed if claims.reference is None else claims.reference
            size = max(len(census), len(census.people))
            return (claims.repeat.astype(np.int64) * size + claims.probe) * size + other

        have, wanted = keys(self._claims(census, of_images)), keys(base.claims)
        order = np.lexsort((self.distances, have))
        if np.array_equal(have[order], wanted):  # Pair for pair, with however many templates.
            return self.distances[order]
        places = order[np.searchsorted(have[order], wanted).clip(max=len(have) - 1)]
        if (absent := have[places] != wanted).any():
            at = absent.argmax()
            raise self._lacks(census, base.claims.probe[at], base.claims.claimed[at], absent.sum())
        return self.distances[places]

    def _identified(
        self, labels: dict[str, str], split: Split, repeats: Array, images: Array, wanted: Array
    ) -> IdentificationCell:
        """`wanted` marks the people that each probe must have a score for."""
        census, claims = split.census, self._claims(split.census)
        if wanted.size > MOST_SCORES:
            raise InputError(f"{self.path} does not score each probe against every person.")
        # Of several templates of a person, the nearest counts.
        every = np.full((max(repeats.max(), claims.repeat.max()) + 1, len(census)), len(images))
        every[repeats, images] = np.arange(len(images))
        scores = np.full((len(images) + 1, len(census.people)), np.inf)
        np.minimum.at(scores, (every[claims.repeat, claims.probe], claims.claimed), self.distances)
        scores = np.where(wanted, scores[every[repeats, images]], np.nan)
        if (absent := np.isinf(scores)).any():
            trial, person = np.argwhere(absent)[0]
            raise self._lacks(census, images[trial], person, absent.sum())
        own = census.labels[images]
        mates = np.where(wanted[np.arange(len(own)), own], own, -1)
        trials = rank_probes(np.where(wanted, scores, np.inf), mates)
        beyond = np.arange(trials["top_people"].shape[1]) >= wanted.sum(axis=1, keepdims=True)
        trials["top_people"][beyond], trials["top_distances"][beyond] = -1, np.nan
        trials["image"], trials["repeat"] = images, repeats
        return IdentificationCell(labels=labels, split=split, trials=trials, scores=scores)

    def _lacks(self, census: Census, probe: int, person: int, count: int) -> InputError:
        return InputError(
            f"{self.path} has no score for {census.names[probe]} against {census.people[person]}. "
            f"It lacks {count:,} of the pairs that are needed."
        )


def _loosely(name: str) -> str:
    return name.replace("\\", "/").casefold()


def _enrolled(cell: IdentificationCell) -> Array:
    """(trials, people): who was in the gallery."""
    if cell.scores is not None:
        return ~np.isnan(cell.scores)
    census, trials = cell.split.census, cell.trials
    enrolled = np.zeros((len(trials), len(census.people)), bool)
    for each in cell.split.rounds:
        own = (trials["fold"] == each.number) & np.isin(trials["repeat"], each.repeats)
        enrolled[own] = np.bincount(census.labels[each.fold.enrolled], minlength=len(census.people))
    return enrolled
