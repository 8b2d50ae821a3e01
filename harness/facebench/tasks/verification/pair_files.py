"""Reading the pairs of images that a file lists, as LFW's pairs.txt does."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError, counted
from facebench.samples.labels import loosely
from facebench.tables import read_rows

_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0)?")  # pandas writes 4.0 in a column that has gaps.
_DIGITS = re.compile("[0-9]{1,9}")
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
    number = cache(lambda cell: int(found[1]) if (found := _NUMBER.fullmatch(cell)) else -1)
    for line, row in read_rows(path):
        cells = [cell for cell in row if cell] if len(row) > 2 else " ".join(row).split()
        values = list(map(number, cells))
        shape = "".join(["a" if value < 0 else "9" for value in values])
        if shape[1:] in ("99", "9a9", "999"):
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
    mated = np.array([x.reference[0] == x.probe[0] for x in pairs])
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


def _last_number(name: str) -> int:
    name = name.rpartition("/")[2]
    return int((_DIGITS.findall(name.rpartition(".")[0] or name) or [-1])[-1])


class PairFile:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"--pairs is all, previous or a file, and there is no file {path}.")
        self.path = path
        self._pairs, self.folds = read_pairs(path)

    def images(self, census: Census) -> Array:
        """(2, pairs): references and probes. An image's number is the last in its file's name."""
        known: dict[tuple[object, int], list[int]] = {}
        people = list(map(loosely, census.people))
        for image, label in enumerate(census.labels.tolist()):
            known.setdefault((people[label], _last_number(census.names[image])), []).append(image)

        def image_of(person: str, number: int, line: int) -> int:
            if len(found := known.get((loosely(person), number), [])) != 1:
                raise InputError(
                    f"{self.path}, line {line}: {census.title} has "
                    f"{'several images' if found else 'no image'} numbered {number} of {person}."
                )
            return found[0]

        images = [[image_of(*shot, x.line) for shot in (x.reference, x.probe)] for x in self._pairs]
        for pair, (reference, probe) in zip(self._pairs, images, strict=True):
            if reference == probe:
                raise InputError(f"{self.path}, line {pair.line}: an image is paired with itself.")
        return np.array(images, np.int32).T
