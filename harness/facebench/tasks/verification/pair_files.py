"""Reading the pairs that a file lists: as `a b 0|1` lines, or as LFW's pairs.txt does."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import PairList
from facebench.contracts.protocols import Census
from facebench.errors import InputError, counted
from facebench.io.sources import PICTURE_SUFFIXES, suffix
from facebench.linalg import narrowed, run_starts
from facebench.samples.labels import checked_numbering, loosely
from facebench.samples.names import Names
from facebench.samples.table import need_people
from facebench.tables import Block, Table, read_rows
from facebench.threads import in_threads

_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0)?")  # pandas writes 4.0 in a column that has gaps.
_DIGITS = re.compile("[0-9]{1,9}")
_LEAST_RUN, _TELLING_ROWS = 10, 50
_SIDES = (
    "",
    "image",
    "img",
    "path",
    "file",
    "name",
    "face",
    "template",
    "template id",
    "tid",
    "id",
    "t",
    "p",
)
LABEL = {
    "label": (
        "mated",
        "same",
        "is same",
        "same person",
        "match",
        "is match",
        "genuine",
        "target",
        "y",
    )
}
_COLUMNS = {
    "first": (
        "left",
        "reference",
        "enroll",
        *(side + end for side in _SIDES for end in "1a" if side + end != "1"),
    ),
    "second": (
        "right",
        "probe",
        "verify",
        *(side + end for side in _SIDES for end in "2b" if side + end != "2"),
    ),
} | LABEL
# NumPy's `savetxt` writes 1 as 1.000000000000000000e+00.
_LABEL = re.compile(r"(?:(1|true)|0|-1|false)(?:\.0+)?(?:e\+0+)?", re.IGNORECASE)


def read_pairs(path: Path, census: Census) -> PairList:
    if path.suffix.lower() == ".bin":
        raise InputError(f"{path} holds its own pictures. Give it as -d pack:path={path}.")
    head = [_cells(row) for _, row in islice(read_rows(path), _TELLING_ROWS)]
    labelled = [cells for cells in head if _is_labelled(cells)]
    headed = any(
        len(cells) > 2 and {*map(str.lower, cells)} & {"label", *LABEL["label"]}
        for cells in head[:2]
        if len(cells) == len(head[-1])
    )
    if headed or (2 * len(labelled) >= len(head) > 0 and not _names_a_person(labelled[0], census)):
        return _labelled(path, census)
    return _as_lfw(path, census)


def _cells(row: list[str]) -> list[str]:
    return [cell for cell in row if cell] if len(row) > 2 else " ".join(row).split()


def _is_labelled(cells: Sequence[str]) -> bool:
    pictures = sum(suffix(cell) in PICTURE_SUFFIXES for cell in cells)
    return pictures == 2 or (len(cells) == 3 and is_label(cells[2]))


def _names_a_person(cells: Sequence[str], census: Census) -> bool:
    """As `ada 2 1` does, in LFW's form."""
    numbers = all(map(_NUMBER.fullmatch, cells[1:]))
    return numbers and cells[0] not in census.names and cells[0] in census.people


def is_label(cell: str) -> bool:
    return bool(_LABEL.fullmatch(cell))


def mated_in(table: Table, block: Block) -> Array:
    cells = block.columns["label"]
    meanings = {cell: (x := _LABEL.fullmatch(cell)) and bool(x[1]) for cell in set(cells)}
    if None in meanings.values():
        at = next(at for at, cell in enumerate(cells) if meanings[cell] is None)
        cause = f"the label is {cells[at]!r}. Write 1 for one person and 0 for two"
        raise table.error(block.lines[at], cause)
    return np.fromiter(map(meanings.get, cells), bool, len(cells))


def equal_folds(count: int, folds: int) -> Array | None:
    return np.arange(count, dtype=np.int32) // (count // folds) if folds > 1 else None


def _labelled(path: Path, census: Census) -> PairList:
    table = Table(path, _COLUMNS, {"fold": ()}, tuple(_COLUMNS), is_data=_is_labelled)
    first, second, mated, *folds = _of_numbers(table, census) or _of_names(table, census)
    own = folds[0] if folds else equal_folds(len(mated), evident_folds(mated))
    return PairList(path.name, first, second, mated, own)


def _of_names(table: Table, census: Census) -> list[Array]:
    names, parts, count = Names(census.names, census.title), [], 0
    folds: list[str] = []
    for block in table.blocks():
        sides = [names.places(block.columns[side]) for side in ("first", "second")]
        for side, places in zip(("first", "second"), sides, strict=True):
            if places[at := int(places.argmin())] < 0:
                raise table.error(
                    block.lines[at],
                    f"{census.title} has no {census.noun} {block.columns[side][at]}. "
                    f"Its names are like {census.names[0]}",
                )
        if (same := sides[0] == sides[1]).any():
            raise table.error(
                block.lines[int(same.argmax())], f"one {census.noun} is paired with itself"
            )
        parts.append((*sides, mated_in(table, block)))
        folds += block.columns.get("fold", ())
        limits.within(count := count + len(same), limits.MOST_HELD_SCORES, "pairs", table.path)
    columns = list(map(np.concatenate, zip(*parts, strict=True)))
    return [*columns, checked_numbering(folds, "fold", table.path)[1]] if folds else columns


def _of_numbers(table: Table, census: Census) -> list[Array] | None:
    """IJB's 16 million pairs of numbered templates, ten times as fast.

    None if anything is amiss.
    """
    if table.has_header or not all(re.fullmatch("0|[1-9][0-9]{0,6}", x) for x in census.names):
        return None
    numbers = np.array(census.names, int)
    places = np.full(numbers.max() + 1, -1, np.int32)
    places[numbers] = np.arange(len(numbers))
    places = narrowed(places)
    separator = table.separator.encode()

    def parsed(text: bytes) -> tuple[Array, Array, Array]:
        gaps = text.translate(None, b"0123456789")
        if gaps != (2 * separator + b"\n") * (lines := len(gaps) // 3):
            raise ValueError
        # Unlike `loadtxt`, this leaves Python's lock to the other threads.
        rows = np.fromstring(text.replace(separator, b" "), np.int64, sep=" ").reshape(lines, 3)
        first, second = places.take(rows[:, 0]), places.take(rows[:, 1])
        if min(first.min(), second.min()) < 0 or (first == second).any() or rows[:, 2].max() > 1:
            raise ValueError
        return first, second, rows[:, 2] > 0

    texts = (f"{x.rstrip()}\n".encode() for x in table.texts())
    try:
        parts = in_threads(parsed, texts, ahead=1)
        return list(map(np.concatenate, zip(*parts, strict=True)))
    except (ValueError, IndexError):
        return None


class Pair(NamedTuple):
    line: int
    reference: tuple[str, int]  # a person, and the number of their image
    probe: tuple[str, int]


def _lfw_lines(path: Path) -> tuple[list[Pair], int]:
    """The pairs, and into how many equal folds they fall."""
    pairs: list[Pair] = []
    counts: list[int] = []
    strays: list[int] = []
    number = cache(lambda cell: int(found[1]) if (found := _NUMBER.fullmatch(cell)) else -1)
    for line, row in read_rows(path):
        cells = _cells(row)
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
        raise InputError(
            f"{where}: a pair is 'name 1 2' or 'name 1 other 2', or else 'a.jpg b.jpg 1'."
        )
    mated = np.array([x.reference[0] == x.probe[0] for x in pairs])
    if not counts:
        return pairs, evident_folds(mated)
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


def evident_folds(mated: Array) -> int:
    """Kaggle's copy of LFW lost the line of counts, but its folds show as equal runs."""
    if 2 * np.count_nonzero(mated) != len(mated):
        return 1
    runs = np.diff(run_starts(mated), append=len(mated))
    regular = len(runs) % 2 == 0 and runs.min() == runs.max() >= _LEAST_RUN
    return len(runs) // 2 if regular else 1


def _last_number(name: str) -> int:
    name = name.rpartition("/")[2]
    return int((_DIGITS.findall(name.rpartition(".")[0] or name) or [-1])[-1])


def _as_lfw(path: Path, census: Census) -> PairList:
    """An image's number is the last in its file's name."""
    pairs, folds = _lfw_lines(path)
    need_people(census)
    known: dict[tuple[object, int], list[int]] = {}
    people = list(map(loosely, census.people))
    for image, label in enumerate(census.labels.tolist()):
        known.setdefault((people[label], _last_number(census.names[image])), []).append(image)

    def image_of(person: str, number: int, line: int) -> int:
        if len(found := known.get((loosely(person), number), [])) != 1:
            raise InputError(
                f"{path}, line {line}: {census.title} has "
                f"{'several images' if found else 'no image'} numbered {number} of {person}."
            )
        return found[0]

    images = [[image_of(*shot, x.line) for shot in (x.reference, x.probe)] for x in pairs]
    for pair, (reference, probe) in zip(pairs, images, strict=True):
        if reference == probe:
            raise InputError(f"{path}, line {pair.line}: an image is paired with itself.")
    first, second = np.array(images, np.int32).T.copy()
    mated = census.labels[first] == census.labels[second]
    return PairList(path.name, first, second, mated, equal_folds(len(pairs), folds))
