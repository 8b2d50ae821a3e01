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
from facebench.tables import read_rows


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
        shape = "".join("9" if re.fullmatch(r"[0-9]{1,9}", cell) else "a" for cell in cells)
        if re.fullmatch(".99|.9.9", shape):
            second = cells[0] if len(cells) == 3 else cells[2]
            pairs.append(Pair(line, (cells[0], int(cells[1])), (second, int(cells[-1]))))
        elif shape in ("9", "99") and not (counts or pairs):
            counts, strays = [1, *map(int, cells)][-2:], []  # What came before was a title.
        elif not row[0].startswith("#"):
            strays.append(line)
    if strays or not pairs:
        where = f"{path}, line {strays[0]}" if strays else f"{path} has no pairs"
        raise InputError(f"{where}: a pair is 'name 1 2' or 'name 1 other 2'.")
    if counts and len(pairs) != 2 * counts[0] * counts[1]:
        raise InputError(
            f"{path} announces {counted(counts[0], 'fold')} of {counts[1]} mated and {counts[1]} "
            f"non-mated pairs, and lists {len(pairs):,} pairs."
        )
    return pairs, counts[0] if counts else 1


class ListedPairs(Protocol):
    """Each first image is a gallery of its own, so that no pair's distance depends on another."""

    uses_training = uses_rng = False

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
        known: dict[tuple[str, int], list[int]] = {}
        for image, name in enumerate(census.names):
            if numbers := re.findall(r"[0-9]{1,9}", Path(name).stem):
                person = census.people[census.labels[image]].casefold()
                known.setdefault((person, int(numbers[-1])), []).append(image)

        def image_of(person: str, number: int, line: int) -> int:
            if len(found := known.get((person.casefold(), number), [])) != 1:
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
                if (repeat, first, second) in places
            ],
            np.int32,
        ).T
        folds = fold if self._folds > 1 else None
        claims = Claims(probe, census.labels[reference], repeat, folds, reference)
        notes = []
        if copies := len(listed) - len(used) // repeats:
            notes.append(f"Left out {counted(copies, 'pair')} of two copies of one picture")
        split = replace(cell.split, rounds=(), notes=tuple(notes))
        words = f"Pairs from {self._path.name}, in {counted(self._folds, 'fold')}"
        return with_counts(split, claims, words), claims, used
