"""Scores as bob's CSV, where higher means more alike: a system in any language can write one."""

import array
import csv
import io
import re
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError
from facebench.escaping import guarded, unguarded
from facebench.io.files import natural_key
from facebench.results.run import Run
from facebench.samples.labels import as_label, checked_labels
from facebench.samples.splits import Split
from facebench.tables import Table
from facebench.tasks.identification.task import IDENTIFICATION
from facebench.tasks.recognition import Recognition
from facebench.tasks.verification.cell import VerificationCell
from facebench.tasks.verification.pairs import SCHEMES, Pairs, with_pairs
from facebench.tasks.verification.task import VERIFICATION

# bob's loaders and releases differ in what they call a template. The first that a file has counts.
_PROBES = ("probe_template_id", "probe_key", "probe_reference_id")
_TEMPLATES = ("bio_ref_template_id", "bio_ref_reference_id")
_PEOPLE = ("probe_subject_id", "bio_ref_subject_id")
_PARTS = ("repeat", "fold", "gallery")
PROBE, PERSON, CLAIMED, TEMPLATE, REPEAT, FOLD, GALLERY = range(7)


def as_verification(run: Run[Any]) -> Run[VerificationCell]:
    """A run of identification that kept its scores, with each probe against everyone enrolled."""
    splits: dict[Split, Split] = {}
    cells = []
    for cell in run.cells:
        arrays: dict[str, Array] = {}
        if cell.status == "ok":
            if cell.scores is None:
                raise InputError(
                    cell.omitted()
                    or "This run kept only each probe's five nearest. Run it with --save or "
                    "keep_scores=True."
                )
            used = ~np.isnan(cell.scores)
            if cell.split not in splits:
                rows, claimed = np.nonzero(used)
                probe, repeat, folds = (cell.trials[x][rows] for x in ("image", "repeat", "fold"))
                pairs = Pairs(
                    probe, claimed.astype(np.int32), repeat, gallery=folds if folds.any() else None
                )
                splits[cell.split] = with_pairs(cell.split, pairs, SCHEMES["all"])
            arrays = {"distances": cell.scores[used], **splits[cell.split].arrays}
        cells.append((cell, arrays))
    made = [
        VerificationCell(**vars(x) | {"split": splits.get(x.split, x.split), "arrays": arrays})
        for x, arrays in cells
    ]
    return replace(run, task=VERIFICATION, cells=made)


def write_scores(results: Run[Any]) -> str:
    if not isinstance(results.task, Recognition):
        raise InputError("Only `run` and `verify` have scores for bob's format.")
    results.only_cell("A score file")
    verification = as_verification(results) if results.task is IDENTIFICATION else results
    cell = next(cell for cell in verification.cells if cell.status == "ok")
    if cell.omitted():
        raise InputError(f"A score file needs every score. {cell.omitted()}")
    census, pairs = cell.split.census, cell.pairs
    people = np.array([guarded(name) for name in census.people], object)
    images = np.array([guarded(name) for name in census.names], object)
    templates = people[pairs.claimed] if pairs.reference is None else images[pairs.reference]
    columns = {
        _PROBES[0]: images[pairs.probe],
        _PEOPLE[0]: people[cell.scored.person],
        _PEOPLE[1]: people[pairs.claimed],
        _TEMPLATES[0]: templates,
        "score": np.where(cell.distances < np.inf, 0 - cell.distances, np.nan),
    }
    parts = pairs.repeat if pairs.repeat.any() else None, pairs.fold, pairs.gallery
    columns |= {name: x + 1 for name, x in zip(_PARTS, parts, strict=True) if x is not None}
    columns[_PROBES[1]] = columns[_PROBES[0]]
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
        optional = (*_PROBES, *_TEMPLATES, *_PARTS)
        table = Table(path, dict.fromkeys((*_PEOPLE, "score"), ()), dict.fromkeys(optional, ()))
        probe, template = (
            next((x for x in each if x in table), each[0]) for each in (_PROBES, _TEMPLATES)
        )
        if probe not in table:
            raise InputError(f"{path} has no column named {' or '.join(_PROBES[:2])}.")
        wanted = (probe, *_PEOPLE, template, *_PARTS)
        pick = itemgetter(*map(table.columns.index, ("score", *wanted)))
        names: list[dict[str, int]] = [{} for _ in wanted]
        codes, scores, lines = array.array("i"), array.array("d"), array.array("i")
        for line, cells in table.records():
            score, *texts = pick(cells)
            if not all(texts[:TEMPLATE]):
                raise table.error(line, f"{wanted[texts.index('')]} is empty")
            if len(scores) == limits.MOST_HELD_SCORES:
                raise InputError(
                    f"{path} has more than {limits.MOST_HELD_SCORES:,} scores, the limit."
                )
            # As in bob, nan is a failure to acquire.
            scores.append(-np.inf if score.lower() == "nan" else table.number(score, line, "score"))
            lines.append(line)
            codes.extend([x.setdefault(text, len(x)) for x, text in zip(names, texts, strict=True)])
        if not scores:
            raise InputError(f"{path} holds no scores.")
        self.distances, self._lines = 0 - np.array(scores), lines
        self._codes = np.frombuffer(codes, np.intc).reshape(-1, len(wanted)).T
        self.names = [[as_label(unguarded(text)) for text in known] for known in names]
        for at in (PERSON, CLAIMED):
            firsts = np.unique(self._codes[at], return_index=True)[1]
            checked_labels(self.names[at], "person", path, [f"line {lines[x]}" for x in firsts])
        checked_labels(self.names[PERSON] + self.names[CLAIMED], "person", path)
        self._refuse_two([PROBE], self._codes[PERSON], "another person for this probe")
        if "" not in self.names[TEMPLATE]:
            pair = [PROBE, CLAIMED, TEMPLATE, REPEAT, FOLD, GALLERY]
            self._refuse_two(pair, self.distances, "another score for this pair")

    def _refuse_two(self, columns: list[int], values: Array, what: str) -> None:
        """Rows that agree in these columns must have one value."""
        keys = self._codes[[at for at in columns if len(self.names[at]) > 1] or columns]
        order = np.lexsort(keys)
        clash = (np.diff(keys[:, order]) == 0).all(axis=0) & (
            values[order[1:]] != values[order[:-1]]
        )
        if clash.any():
            at = np.flatnonzero(clash)[order[1:][clash].argmin()]
            first, second = self._lines[order[at]], self._lines[order[at + 1]]
            raise InputError(f"{self.path}, line {second}: line {first} has {what}. Keep one.")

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

    def pairs(self, census: Census, of_images: bool = False) -> Pairs:
        probe = self.column(PROBE, census.names, "probe")
        if (wrong := census.labels[probe] != self.column(PERSON, census.people, "person")).any():
            at = wrong.argmax()
            raise InputError(
                f"{self.path}, line {self._lines[at]}: {census.names[probe[at]]} is a probe of "
                f"{self.names[PERSON][self._codes[PERSON][at]]}, and the run has it as one of "
                f"{census.people[census.labels[probe[at]]]}."
            )
        return Pairs(
            probe,
            self.column(CLAIMED, census.people, "person"),
            self.column(REPEAT),
            self.column(FOLD) if len(self.names[FOLD]) > 1 else None,
            self.column(TEMPLATE, census.names, "reference image") if of_images else None,
            self._galleries(),
        )

    def _galleries(self) -> Array | None:
        """Numbers are kept as they are, since a fold that had no probes leaves a gap."""
        names = self.names[GALLERY]
        if all(re.fullmatch("[1-9][0-9]{0,5}", name) for name in names):
            return np.array([int(name) - 1 for name in names], np.int32)[self._codes[GALLERY]]
        return self.column(GALLERY) if len(names) > 1 else None


def _loosely(name: str) -> str:
    return as_label(name).replace("\\", "/").casefold()
