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

Two columns that could fill one role are refused, unless their cells are the same. `choices` names
the user's parameter that settles it, and `last_resort` the headings that yield to any other.

Rows are read as they are asked for. `table.records()` yields plain `(line, cells)`, and
`table.number(text, line, column)` reads a cell. For millions of rows, `table.blocks()` yields many
at a time, by column. For a file without fixed columns, such as LFW's pairs.txt, `read_rows(path)`
yields `(line, cells)`.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from facebench.errors import InputError, listed
from facebench.escaping import unguarded
from facebench.io.decoding import stand_in
from facebench.io.sources import unreadable

Columns = Mapping[str, Sequence[str]]

# The comma comes late, because it also turns up inside numbers.
_SEPARATORS = "\t;|, "
_MOST_TITLE_LINES = 50
_LINES_THAT_SHOW_THE_DECIMAL_MARK = 10_000
_BLOCK_CHARACTERS, _BLOCK_ROWS = 1 << 22, 1 << 16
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
    with _opened(path) as file:
        start = list(islice(file, _MOST_TITLE_LINES))
        if start and (cause := stand_in("".join(start).encode())):
            raise InputError(f"Cannot read {path}: {cause}.")
        yield from start
        yield from file


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise unreadable(path, error) from error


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


def _has_numbers(cells: Sequence[str]) -> bool:
    return len(cells) > 2 and any(re.fullmatch(r"[+-]?[\d.,]+", cell) for cell in cells[1:])


class Choice(NamedTuple):
    """The parameter by which a user names a column, and the heading that they gave it, if any."""

    parameter: str
    heading: str | None


class _Line(NamedTuple):
    """One of a file's first lines, as one separator splits it."""

    separator: str
    number: int
    cells: list[str]


class Block(NamedTuple):
    """Consecutive rows of a `Table`."""

    lines: Sequence[int]
    columns: dict[str, list[str]]  # those that were asked for, and that the file has
    others: dict[str, list[str]]  # the rest, by their headings


class Table:
    """A delimited file with named columns. Making one finds the header, or raises `InputError`.

    `is_data` tells a row of data from a title or a header, by its cells.
    """

    def __init__(
        self,
        path: Path,
        required: Columns,
        optional: Columns | None = None,
        headerless: Sequence[str] = (),
        *,
        choices: Mapping[str, Choice] | None = None,
        last_resort: Columns | None = None,
        is_data: Callable[[Sequence[str]], bool] = _has_numbers,
    ) -> None:
        self.path = path
        self.required = tuple(required)
        self._aliases = {**required, **(optional or {})}
        self._choices, self._last_resort = choices or {}, last_resort or {}
        self._chosen = {column: x.heading for column, x in self._choices.items() if x.heading}
        self.columns = tuple(self._aliases)
        start, self.has_header = self._find_start(headerless, is_data)
        self.separator, self.first_line = start.separator, start.number + self.has_header
        self._header = start.cells if self.has_header else list(headerless)
        candidates = self._places_in(self._header)
        self._places = {column: places[0] for column, places in candidates.items()}
        for column, places in candidates.items():
            if len(places) > 1:
                self._check_alike(column, places)

    def __contains__(self, column: str) -> bool:
        """Whether the file has this column."""
        return column in self._places

    def __iter__(self) -> Iterator["Row"]:
        for line, cells in self.records():
            yield Row(self, line, dict(zip(self.columns, cells, strict=True)))

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells, in the order of `columns`. An absent column's cells are empty."""
        return self._cells([self._places.get(column, len(self._header)) for column in self.columns])

    @property
    def width(self) -> int:
        return len(self._header)

    def blocks(self) -> Iterator[Block]:
        """All the rows. A cell of a required column may not be empty."""
        rest = [at for at, x in enumerate(self._header) if x and at not in self._places.values()]
        for lines, cells in self._by_column():
            columns = {column: cells[place] for column, place in self._places.items()}
            for column in self.required:
                if not all(columns[column]):
                    raise self.error(lines[columns[column].index("")], f"{column} is empty")
            yield Block(lines, columns, {self._header[at]: cells[at] for at in rest})

    def texts(self) -> Iterator[str]:
        """The rows as they stand in the file, many whole lines at a time."""
        with _opened(self.path) as file:
            deque(islice(file, self.first_line - 1), 0)
            while text := file.read(_BLOCK_CHARACTERS) + file.readline():
                yield text

    def _by_column(self) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
        # A million plain rows are split in 0.1 s, where the csv module and `_cells` take 1.5 s.
        line = self.first_line
        for text in self.texts():
            if not (columns := self._plain(text.removesuffix("\n") + "\n")):
                break
            yield range(line, line := line + len(columns[0])), columns
        else:
            return
        rows = (row for row in self._cells(range(self.width)) if row[0] >= line)
        while some := list(islice(rows, _BLOCK_ROWS)):
            lines, cells = zip(*some, strict=True)
            yield lines, [list(map(unguarded, column)) for column in zip(*cells, strict=True)]

    def _plain(self, text: str) -> list[list[str]] | None:
        """The columns of whole lines, if all are full rows with nothing quoted or to pass over."""
        separator, step, rows = self.separator, self.width + 1, text.count("\n")
        if any(mark in text for mark in '"#\\') or ("'" in text and re.search(r"\B'", text)):
            return None
        cells = text.replace("\n", f"{separator}\n{separator}").split(separator)
        if len(cells) != rows * step + 1 or cells[step - 1 :: step].count("\n") != rows:
            return None
        columns = [cells[at:-1:step] for at in range(self.width)]
        if not text.isascii() or any(x in text for x in " \t" if x != separator):
            columns = [list(map(str.strip, column)) for column in columns]
        full = all(map(all, columns if separator == " " else columns[:1]))
        return columns if full and self._header[0] not in columns[0] else None

    def _cells(self, places: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        width = len(self._header)
        padding = [""] * (width + 1)
        spaced = self.separator == " "
        for line, cells in read_rows(self.path, self.separator):
            comment = cells[0][0] == "#" if len(cells) == 1 else spaced and cells[0] == "#"
            if line < self.first_line or comment or cells == self._header:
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

    def _places_in(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each column that is there, the places of the headings that may be it."""
        keys = [_key(cell) for cell in header]

        def named(names: Sequence[str]) -> list[int]:
            wanted = set(map(_key, names))
            return [at for at, key in enumerate(keys) if key in wanted]

        places = {
            column: [at for at, cell in enumerate(header) if cell == heading] or named([heading])
            for column, heading in self._chosen.items()
        }
        taken = {at for each in places.values() for at in each}
        for column, aliases in self._aliases.items():
            for names in ((column, *aliases), self._last_resort.get(column, ())):
                if column not in self._chosen and not places.get(column):
                    places[column] = [at for at in named(names) if at not in taken]
        return {column: each for column, each in places.items() if each}

    def _check_alike(self, column: str, places: Sequence[int]) -> None:
        if not (line := next((at for at, x in self._cells(places) if len(set(x)) > 1), None)):
            return
        headings = [self._header[place] for place in places]
        way_out = "Keep one, and rename or remove the rest"
        if column in self._choices and len(set(headings)) == len(headings):
            parameter = self._choices[column].parameter
            way_out = "Choose with " + " or ".join(f"{parameter}={each}" for each in headings)
        raise InputError(
            f"{self.path} has {'two' if len(places) == 2 else 'several'} columns for {column}: "
            f"{' and '.join(map(repr, headings))}, which differ on line {line}. {way_out}."
        )

    def _find_start(
        self, headerless: Sequence[str], is_data: Callable[[Sequence[str]], bool]
    ) -> tuple[_Line, bool]:
        """The header and True; or, in a file without one, the first row and False."""
        import csv

        lines = []
        for number, text in _head(self.path):
            for separator in _SEPARATORS:
                bare = text[: csv.field_size_limit()].lstrip("# ").rstrip(separator + " \n")
                cells = next(csv.reader([bare], delimiter=separator, skipinitialspace=True), [])
                lines.append(_Line(separator, number, [cell.strip() for cell in cells]))
        if not lines:
            raise InputError(f"{self.path} is empty.")
        needed = list(dict.fromkeys([*self.required, *self._chosen]))

        def missing(line: _Line) -> list[str]:
            present = self._places_in(line.cells)
            return [column for column in needed if column not in present]

        def above(line: _Line) -> list[_Line]:
            return [x for x in lines if x.separator == line.separator and x.number < line.number]

        # A title may name the columns too, so a space separates them only if nothing else does.
        lines.sort(key=lambda line: line.separator == " ")
        header = min(lines, key=lambda line: (len(missing(line)), len(line.cells) < 2))
        width = 0 if self._chosen else len(headerless)
        row = next((x for x in lines if 0 < width == len(x.cells) and is_data(x.cells)), None)
        if row and (missing(header) or (header.separator == " " and header.number < row.number)):
            row = next((x for x in above(row) if is_data(x.cells)), row)
            # A line that is split like the rows is a header, though its names may be unknown.
            headers = [
                x
                for x in above(row)
                if (len(x.cells) >= width and x.separator != " ")
                or (len(x.cells) == width and len(missing(x)) < len(needed))
                or (len(x.cells) > width > 2 and not missing(x))
            ]
            if not headers:
                return row, False
            header = min(headers, key=lambda line: len(missing(line)))
        if absent := missing(header):
            names = [self._chosen.get(column, column) for column in absent]
            choices = [self._choices[column] for column in absent if column in self._choices]
            settings = [f"{choice.parameter}=HEADING" for choice in choices]
            raise InputError(
                f"{self.path} has no column named {' or '.join(names)}. It needs a header row with "
                f"{', '.join(self.required)}; line {header.number} has "
                f"{listed(map(repr, header.cells), 8)}."
                + f" To use another heading, add {','.join(settings)}."
                * bool(settings)
            )
        for line in above(header):
            if len(line.cells) == len(header.cells) and is_data(line.cells):
                cause = f"it is a row above the header, on line {header.number}. Move the header up"
                raise self.error(line.number, cause)
        return header, True


class Row:
    """One row of a `Table`."""

    def __init__(self, table: Table, line: int, cells: dict[str, str]) -> None:
        self.table, self.line, self._cells = table, line, cells

    def __getitem__(self, column: str) -> str:
        """The cell's text. Only an optional column's may be empty."""
        if not (text := self._cells[column]) and column in self.table.required:
            raise self.error(f"{column} is empty")
        return unguarded(text)

    def number(self, column: str) -> float:
        return self.table.number(self._cells[column], self.line, column)

    def path(self, column: str) -> Path:
        """The file that the cell names, from the table's own folder."""
        return resolve_path(self[column], self.table.path.parent)

    def error(self, cause: str) -> InputError:
        return self.table.error(self.line, cause)
