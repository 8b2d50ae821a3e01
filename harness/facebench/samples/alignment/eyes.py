"""The CSV of eye positions: which row belongs to which picture, and adding rows to it."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from facebench.errors import InputError, listed
from facebench.escaping import csv_lines
from facebench.io.writing import Writer
from facebench.samples.alignment.warp import Eyes
from facebench.samples.labels import loosely
from facebench.tables import Table, read_rows, resolve_path

_COLUMNS = {
    "path": ("image", "file", "filename", "picture", "photo"),
    "x1": ("left_x", "left_eye_x", "x_left", "lx", "eye1_x"),
    "y1": ("left_y", "left_eye_y", "y_left", "ly", "eye1_y"),
    "x2": ("right_x", "right_eye_x", "x_right", "rx", "eye2_x"),
    "y2": ("right_y", "right_eye_y", "y_right", "ry", "eye2_y"),
}
_LEAST_ROWS_FOR_A_CONVENTION = 3


class Original(NamedTuple):
    """A picture to align."""

    name: str
    subject: str
    group: str = ""
    file: Path | None = None


class EyeRow(NamedTuple):
    key: str  # a picture or a person
    line: int
    eyes: Eyes


def _table(path: Path) -> Table:
    return Table(
        path,
        _COLUMNS,
        headerless=tuple(_COLUMNS),
        last_resort={"path": ("name", "subject", "person")},
    )


def read_eyes(path: Path) -> list[EyeRow]:
    """The rows of the file, one for each key, with the picture's left eye first."""
    rows = _as_written(_table(path))
    if _from_the_persons_left(rows):
        return [row._replace(eyes=Eyes(row.eyes.right, row.eyes.left)) for row in rows]
    return rows


def _as_written(table: Table) -> list[EyeRow]:
    rows: dict[str, EyeRow] = {}
    for row in table:
        x1, y1, x2, y2 = map(row.number, ("x1", "y1", "x2", "y2"))
        new = EyeRow(row["path"].replace("\\", "/"), row.line, Eyes(x1 + y1 * 1j, x2 + y2 * 1j))
        if (known := rows.setdefault(new.key, new)).eyes != new.eyes:
            raise row.error(f"line {known.line} has other eyes for {new.key}. Keep one of the two")
    return list(rows.values())


def _from_the_persons_left(rows: Sequence[EyeRow]) -> bool:
    """Whether the file lists the picture's right eye first. One such row among others is a typo."""
    backwards = sum(row.eyes.left.real > row.eyes.right.real for row in rows)
    return backwards >= _LEAST_ROWS_FOR_A_CONVENTION and backwards > 0.75 * len(rows)


def rows_for(
    originals: Sequence[Original], rows: Sequence[EyeRow], path: Path
) -> list[EyeRow | None]:
    """For each picture, the row that names it, else the row that names its person."""
    by_file = {each.file.resolve(): at for at, each in enumerate(originals) if each.file}
    by_ending: dict[tuple[str, ...], list[int]] = {}
    for at, each in enumerate(originals):
        whole = each.file.absolute().as_posix() if each.file else each.name
        for ending in {*_endings(whole), *_endings(each.name)}:
            by_ending.setdefault(ending, []).append(at)
    people = {each.subject for each in originals}
    own: dict[int, EyeRow] = {}
    shared: dict[str, EyeRow] = {}
    for row in rows:
        file = resolve_path(row.key, path.parent).resolve()
        if file in by_file:
            named = [by_file[file]]
        elif row.key in people:
            shared[row.key] = row
            continue
        elif by_file and file.is_file() and len(by_file) == len(originals):
            continue  # It is another picture, however alike their names are.
        else:
            named = _ending_like(row.key, by_ending, originals)
        if len(named) > 1:
            raise InputError(
                f"{path}, line {row.line}: {row.key} could be any of "
                f"{listed(originals[at].name for at in named)}. Write more of its path."
            )
        if named and (known := own.setdefault(named[0], row)).eyes != row.eyes:
            raise InputError(
                f"{path}: lines {known.line} and {row.line} have different eyes for "
                f"{originals[named[0]].name}. Keep one of the two."
            )
    folded = {loosely(row.key): row for row in rows if row.key not in people}
    return [
        own.get(at) or shared.get(each.subject) or folded.get(loosely(each.subject))
        for at, each in enumerate(originals)
    ]


def _endings(name: str) -> list[tuple[str, ...]]:
    """`a/b` ends with `a/b` and with `b`."""
    parts = PurePosixPath(name.casefold()).parts
    return [parts[start:] for start in range(len(parts))]


def _ending_like(
    key: str, by_ending: dict[tuple[str, ...], list[int]], originals: Sequence[Original]
) -> list[int]:
    """The pictures whose path ends with the key, or else with whose whole name the key ends."""
    for place, ending in enumerate(_endings(key)):
        named = by_ending.get(ending, [])
        if place:
            named = [at for at in named if _endings(originals[at].name)[0] == ending]
        if named:
            return named
    return []


class EyeFile:
    """Adds rows below what the file already holds, and saves after each change."""

    def __init__(self, path: Path) -> None:
        self._path, self._separator, self._backwards = path, ",", False
        self._lines = [",".join(_COLUMNS) + "\n"]
        if path.exists():
            table = _table(path)
            first = next(table.records(), None)
            rows = dict(read_rows(path, table.separator))
            if (rows[first[0]] != first[1]) if first else (rows[max(rows)] != list(_COLUMNS)):
                raise InputError(
                    f"Clicks cannot be added to {path}, whose columns are not just "
                    f"{', '.join(_COLUMNS)}, in that order. Name a new file with --eyes."
                )
            self._separator = table.separator
            self._backwards = _from_the_persons_left(_as_written(table))
            self._lines = [path.read_text(encoding="utf-8").rstrip("\n") + "\n"]

    def add(self, key: str, eyes: Eyes) -> None:
        written = Eyes(eyes.right, eyes.left) if self._backwards else eyes
        # As numbers, so that a minus sign is not guarded like a formula.
        numbers = (Decimal(f"{value:.2f}") for value in written.coordinates)
        self._lines.append(csv_lines([[key, *numbers]], self._separator))
        Writer().write(self._path, "".join(self._lines))

    def take_back(self) -> None:
        self._lines.pop()
        Writer().write(self._path, "".join(self._lines))
