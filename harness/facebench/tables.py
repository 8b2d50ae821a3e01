"""The one reader of delimited text, as spreadsheets and editors save it.

    table = Table(
        path,
        required={"image": ("path", "file"), "x": ("left",)},  # each column, with its aliases
        optional={"note": ()},
        headerless=("image", "x"),  # the columns of a file without a header, if that is allowed
    )
    for row in table:
        picture, x, note = row.path("image"), row.number("x"), row["note"]
        if x < 0:
            raise row.error("x must not be negative")  # "boxes.csv, line 7: x must not ..."

Rows are read as they are asked for. For millions of them, `table.records()` yields plain
`(line, cells)`, and `table.number(text, line, column)` reads a cell. For a file without fixed
columns, such as LFW's pairs.txt, `read_rows(path)` yields `(line, cells)`.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from facebench.errors import InputError, listed

Columns = Mapping[str, Sequence[str]]

# The comma comes late, because it also turns up inside numbers.
_SEPARATORS = "\t;|, "
_MOST_TITLE_LINES = 50
_LINES_THAT_SHOW_THE_DECIMAL_MARK = 10_000
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_rows(path: Path, separator: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything: its line number and its cells, less the empty ones at its end.

    Without a `separator`, it is the first of tab, `;`, `|`, `,` and space that most lines hold.
    """
    import csv

    if separator is None:
        head = [text for _, text in _head(path)]
        common = (each for each in _SEPARATORS if 2 * sum(each in x for x in head) > len(head))
        separator = next(common, ",")
    reader = csv.reader(_lines(path), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if line != reader.line_num and cells and cells[-1].endswith("\n"):
                raise csv.Error("a quotation mark is not closed")
            cells = list(map(str.strip, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}.") from error


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _head(path: Path) -> list[tuple[int, str]]:
    """The first lines that hold more than separators."""
    numbered = enumerate(_lines(path), 1)
    filled = ((line, text) for line, text in numbered if text.strip(_SEPARATORS + "\n"))
    return list(islice(filled, _MOST_TITLE_LINES))


def _key(heading: str) -> str:
    """`Subject ID`, `subject_id` and `# subject-id` are one name. So are `x` and `x (px)`."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading.casefold())


def resolve_path(text: str, folder: Path) -> Path:
    """A path that a file in `folder` names, with either kind of slash."""
    return folder / text.replace("\\", "/")


class Table:
    """A delimited file with named columns. Making one finds the header, or raises `InputError`."""

    def __init__(
        self,
        path: Path,
        required: Columns,
        optional: Columns | None = None,
        headerless: Sequence[str] = (),
    ) -> None:
        self.path = path
        self.required = tuple(required)
        self._aliases = {**required, **(optional or {})}
        self.columns = tuple(self._aliases)
        self.separator, self._first_line, self._header = self._find_header(headerless)
        self._places = self._places_in(self._header)
        for column, place in self._places.items():
            if list(map(_key, self._header)).count(_key(self._header[place])) > 1:
                raise InputError(f"{path} has two columns for {column}. Keep one.")

    def __contains__(self, column: str) -> bool:
        """Whether the file has this column."""
        return column in self._places

    def __iter__(self) -> Iterator["Row"]:
        for line, cells in self.records():
            yield Row(self, line, dict(zip(self.columns, cells, strict=True)))

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells, in the order of `columns`. An absent column's cells are empty."""
        width = len(self._header)
        places = [self._places.get(column, width) for column in self.columns]
        padding = [""] * (width + 1)
        for line, cells in read_rows(self.path, self.separator):
            comment = len(cells) == 1 and cells[0][0] == "#"
            if line < self._first_line or comment or cells == self._header:
                continue
            if len(cells) > width:
                raise self.error(
                    line,
                    f"it has {len(cells)} cells for {width} columns. "
                    f"Put quotation marks around a cell that holds {self.separator!r}",
                )
            cells += padding
            yield line, [cells[place] for place in places]

    def number(self, text: str, line: int, column: str) -> float:
        """A finite number. `1,5` is 1.5, but `1,500` only if other cells show a decimal comma."""
        plain = text.replace("\u2212", "-")
        if "," in plain or self.separator != ",":
            if _MAYBE_THOUSANDS.fullmatch(plain):
                marks = self._decimal_marks
                if marks != {","} if "," in plain else marks == {","}:
                    raise self.error(
                        line,
                        f"{column} is {text}, where {text[-4]!r} may mark decimals or thousands. "
                        "Write numbers with a decimal point and no thousands separator",
                    )
            plain = plain.replace(",", ".")
        try:
            if math.isfinite(value := float(plain)) and "_" not in plain:
                return value
        except ValueError:
            pass
        raise self.error(line, f"{column} must be a number, not {repr(text) if text else 'empty'}")

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause.rstrip('.')}.")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the numbers that can be read in one way only."""
        return {
            found[1]
            for _, cells in islice(self.records(), _LINES_THAT_SHOW_THE_DECIMAL_MARK)
            for cell in cells
            if (found := _DECIMAL.fullmatch(cell)) and not _MAYBE_THOUSANDS.fullmatch(cell)
        }

    def _places_in(self, header: Sequence[str]) -> dict[str, int]:
        keys = [_key(cell) for cell in header]
        places = {}
        for column, aliases in self._aliases.items():
            if present := [key for key in map(_key, (column, *aliases)) if key in keys]:
                places[column] = keys.index(present[0])
        return places

    def _find_header(self, headerless: Sequence[str]) -> tuple[str, int, list[str]]:
        """The separator, the first line that may hold data, and the names of the columns."""
        import csv

        readings = []
        for line, text in _head(self.path):
            for separator in _SEPARATORS:
                bare = text[: csv.field_size_limit()].lstrip("# ").rstrip(separator + " \n")
                cells = next(csv.reader([bare], delimiter=separator, skipinitialspace=True), [])
                readings.append((separator, line, [cell.strip() for cell in cells]))
        if not readings:
            raise InputError(f"{self.path} is empty.")

        def missing(cells: Sequence[str]) -> list[str]:
            present = self._places_in(cells)
            return [column for column in self.required if column not in present]

        # A title may name the columns too, so a space separates them only if nothing else does.
        readings.sort(key=lambda reading: reading[0] == " ")
        separator, line, cells = min(readings, key=lambda reading: len(missing(reading[2])))
        if not (absent := missing(cells)):
            return separator, line + 1, cells
        for separator, line, row in readings if len(absent) == len(self.required) else ():
            if len(row) == len(headerless) and re.fullmatch(r"[+-]?[\d.,]+", row[-1]):
                # Only a title, which is one cell, may come before a row that has no header.
                above = [at for used, at, seen in readings if used == separator and len(seen) > 2]
                return separator, min([line, *above]), list(headerless)
        raise InputError(
            f"{self.path} has no column named {' or '.join(absent)}. It needs a header row with "
            f"{', '.join(self.required)}; line {line} has {listed(map(repr, cells), 8)}."
        )


class Row:
    """One row of a `Table`."""

    def __init__(self, table: Table, line: int, cells: dict[str, str]) -> None:
        self.table, self.line, self._cells = table, line, cells

    def __getitem__(self, column: str) -> str:
        """The cell's text. Only an optional column's may be empty."""
        if not (text := self._cells[column]) and column in self.table.required:
            raise self.error(f"{column} is empty")
        return text

    def number(self, column: str) -> float:
        return self.table.number(self._cells[column], self.line, column)

    def path(self, column: str) -> Path:
        """The file that the cell names, from the table's own folder."""
        return resolve_path(self[column], self.table.path.parent)

    def error(self, cause: str) -> InputError:
        return self.table.error(self.line, cause)
