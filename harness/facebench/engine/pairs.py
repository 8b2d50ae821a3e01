"""Pairs of images that a file lists, as LFW's pairs.txt does."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold, Protocol, Training
from facebench.errors import InputError, counted
from facebench.results.identification import Identification, IdentificationCell, Split
from facebench.results.pairing import verified, with_counts
from facebench.results.verification import Claims, Verification
from facebench.samples import copies
from facebench.samples.labels import loosely
from facebench.tables import read_rows

_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0)?")  # pandas writes 4.0 in a column that has gaps.
_LEAST_RUN = 10


class Pair(NamedTuple):
    line: int
    reference: tuple[str, int]  # a person, and the number of their image
    probe: tuple[str, int]


def read_pairs(path: Path) -> tuple[list[Pair], int]:
    """The pairs, and into how many equal folds they fall."""
    pairs: list[Pair] = []
    counts: list[int] = []
    strays: list[int] = []
    for line, row in read_rows(path):
        cells = [cell for cell in row if cell] if len(row) > 2 else " ".join(row).split()
        numbers = [_NUMBER.fullmatch(cell) for cell in cells]
        shape = "".join("9" if number else "a" for number in numbers)
        values = [int(number[1]) if number else 0 for number in numbers]
        if re.fullmatch(".99|.9.9", shape):
            second = cells[0] if len(cells) == 3 else cells[2]
            if len(cells) == 4 and loosely(cells[0]) == loosely(second):
                raise InputError(
                    f"{path}, line {line}: it names {second} twice, which is the form of a pair "
                    f"of two people. For one person, write '{second} {values[1]} {values[3]}'."
                )
            pairs.append(Pair(line, (cells[0], values[1]), (second, values[-1])))
        elif shape in ("9", "99") and not (counts or pairs):
            counts, strays = [1, *values][-2:], []  # What came before was a title.
        elif not row[0].startswith("#") and (pairs or _numbered(shape)):
            strays.append(line)
    if strays or not pairs:
        where = f"{path}, line {strays[0]}" if strays else f"{path} has no pairs"
        raise InputError(f"{where}: a pair is 'name 1 2' or 'name 1 other 2'.")
    mated = np.array([loosely(x.reference[0]) == loosely(x.probe[0]) for x in pairs])
    if not counts:
        return pairs, _evident_folds(mated)
    folds, each = counts
    announced = f"{path} announces {counted(folds, 'fold')} of {each} mated and {each} non-mated"
    if len(pairs) != 2 * folds * each:
        raise InputError(f"{announced} pairs, and lists {len(pairs):,} pairs.")
    for fold, found in enumerate(mated.reshape(folds, -1).sum(axis=1)):
        if found != each:
            line = pairs[2 * each * fold].line
            raise InputError(f"{announced} pairs, and the one from line {line} has {found} mated.")
    return pairs, folds


def _numbered(shape: str) -> bool:
    """Whether a line above the pairs may be a mistyped one, and not a title or a header."""
    return "9" in shape and len(shape) <= 5


def _evident_folds(mated: Array) -> int:
    """Kaggle's copy of LFW lost the line of counts, but its folds show as equal runs."""
    runs = np.diff(np.flatnonzero(np.diff(mated, prepend=-1, append=-1)))
    regular = len(runs) % 2 == 0 and runs.min() == runs.max() >= _LEAST_RUN
    return len(runs) // 2 if regular else 1


class ListedPairs(Protocol):
    """Each first image is a gallery of its own, so that no pair's distance depends on another."""

    uses_training = uses_rng = False
    as_listed = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pairs, self._folds = read_pairs(path)

    def describe(self, census: Census, training: Training) -> str:
        return "nothing"

    def folds(self, census: Census, training: Training, rng: object) -> Iterator[Fold]:
        references, probes = self._images(census)
        order = np.argsort(references, kind="stable")
        galleries, starts = np.unique(references[order], return_index=True)
        for image, partners in zip(galleries, np.split(probes[order], starts[1:]), strict=True):
            yield Fold(np.zeros(0, int), partners, np.array([image]))

    def _images(self, census: Census) -> tuple[Array, Array]:
        """An image's number is the last in its file's name, as in Name/Name_0001.jpg."""
        known: dict[tuple[object, int], list[int]] = {}
        people = list(map(loosely, census.people))
        for image, name in enumerate(census.names):
            if numbers := re.findall(r"[0-9]{1,9}", Path(name).stem):
                person = people[census.labels[image]]
                known.setdefault((person, int(numbers[-1])), []).append(image)

        def image_of(person: str, number: int, line: int) -> int:
            if len(found := known.get((loosely(person), number), [])) != 1:
                raise InputError(
                    f"{self._path}, line {line}: {census.title} has "
                    f"{'several images' if found else 'no image'} numbered {number} of {person}."
                )
            return found[0]

        images = [[image_of(*shot, x.line) for shot in (x.reference, x.probe)] for x in self._pairs]
        for pair, (reference, probe) in zip(self._pairs, images, strict=True):
            if reference == probe:
                raise InputError(f"{self._path}, line {pair.line}: an image is paired with itself.")
        references, probes = np.array(images, np.int32).T
        return references, probes

    def verification(self, results: Identification) -> Verification:
        """The listed pairs' distances, from a run of this protocol."""
        return verified(results, self._claims, lambda cell: cell.trials["top_distances"][:, 0])

    def _claims(self, cell: IdentificationCell) -> tuple[Split, Claims, Array]:
        """With the place of each among the cell's trials."""
        census, trials = cell.split.census, cell.trials
        galleries = {each.number: int(each.fold.enrolled[0]) for each in cell.split.rounds}
        tried = zip(*(trials[name].tolist() for name in ("repeat", "fold", "image")), strict=True)
        places = {(x, galleries[fold], image): at for at, (x, fold, image) in enumerate(tried)}
        listed = list(zip(*(each.tolist() for each in self._images(census)), strict=True))
        repeats, each_fold = int(trials["repeat"].max()) + 1, len(listed) // self._folds
        repeat, reference, probe, fold, used = np.array(
            [
                (repeat, first, second, at // each_fold, places[repeat, first, second])
                for repeat in range(repeats)
                for at, (first, second) in enumerate(listed)
            ],
            np.int32,
        ).T
        folds = fold if self._folds > 1 else None
        claims = Claims(probe, census.labels[reference], repeat, folds, reference)
        among = np.bincount(np.concatenate([reference, probe]), minlength=len(census)) > 0
        alike = copies.families(census.pictures, census.names, among)
        notes = [f"Scored as listed, with exact copies: {copies.in_words(alike)}"] if alike else []
        split = replace(cell.split, rounds=(), notes=tuple(notes))
        words = f"Pairs from {self._path.name}, in {counted(self._folds, 'fold')}"
        return with_counts(split, claims, words), claims, used
