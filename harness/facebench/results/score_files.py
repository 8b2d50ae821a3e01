"""Scores as bob's CSV, where higher means more alike: a system in any language can write one."""

import array
import csv
import io
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError, listed
from facebench.files import natural_key
from facebench.results.base import Results
from facebench.results.entries import titles
from facebench.results.identification import Identification
from facebench.results.pairing import paired
from facebench.results.spreadsheets import guarded, unguarded
from facebench.results.verification import Claims, Verification
from facebench.tables import Table

_NAMES = ("probe_template_id", "probe_subject_id", "bio_ref_subject_id", "bio_ref_template_id")
# Older releases of bob call a template a reference.
_REQUIRED = {_NAMES[0]: ("probe_reference_id",), _NAMES[1]: (), _NAMES[2]: (), "score": ()}
_OPTIONAL = {_NAMES[3]: ("bio_ref_reference_id",), "repeat": (), "fold": ()}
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
        table = Table(path, _REQUIRED, _OPTIONAL)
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
        self.names = [[unguarded(text) for text in known] for known in names]
        self._codes = np.frombuffer(codes, np.intc).reshape(-1, 6).T

    def column(self, at: int, known: tuple[str, ...] | None = None, what: str = "") -> Array:
        """A column as places in `known`, or else in its own natural order."""
        own = self.names[at]
        known = tuple(sorted(own, key=natural_key)) if known is None else known
        places = {_loosely(name): place for place, name in enumerate(known)}
        if len(places) < len(known):
            places = {}
        places |= {name: place for place, name in enumerate(known)}
        found = [places.get(name, places.get(_loosely(name), -1)) for name in own]
        if -1 in found:
            raise InputError(
                f"{self.path} names the {what} {own[found.index(-1)]!r}, which the run lacks. "
                f"Its names are like {known[0]!r}."
            )
        return np.array(found, np.int32)[self._codes[at]]

    def claims(self, census: Census, of_images: bool = False) -> Claims:
        probe = self.column(0, census.names, "probe")
        if (wrong := census.labels[probe] != self.column(1, census.people, "person")).any():
            at = wrong.argmax()
            raise InputError(
                f"{self.path} has {census.names[probe[at]]} as a probe of "
                f"{self.names[1][self._codes[1][at]]}, and it is also given as one of "
                f"{census.people[census.labels[probe[at]]]}."
            )
        return Claims(
            probe,
            self.column(2, census.people, "person"),
            self.column(4),
            self.column(5) if len(self.names[5]) > 1 else None,
            self.column(3, census.names, "reference image") if of_images else None,
        )


def _loosely(name: str) -> str:
    return name.replace("\\", "/").casefold()
