"""Tables in a terminal, with rich."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table as RichTable
from rich.text import Text

from facebench.results.matrix import BEST, Entry, Table

_LEAST_LABEL_WIDTH = 18
_STATUS_STYLES = {"skipped": "yellow", "failed": "bold red"}


def plain(text: object, style: str = "") -> Text:
    """Users' text as text: no markup is read, and no control character reaches the terminal."""
    shown = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda m: repr(m[0])[1:-1], str(text))
    return Text(shown, style)


@dataclass(frozen=True)
class Matrix:
    tables: Sequence[Table]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for place, table in enumerate(self.tables):
            if place:
                yield ""
            for line, text in enumerate(table.heading):
                yield plain(text, "" if line else "bold")
            for grid in _grids(table, options.max_width):
                yield ""
                yield grid
            yield ""
            for note in table.notes:
                yield plain(note, "dim")


def as_plain_text(tables: Sequence[Table]) -> str:
    output = io.StringIO()
    Console(file=output, width=80, force_jupyter=False, color_system=None).print(Matrix(tables))
    return output.getvalue().rstrip()


def _grids(table: Table, width: int) -> Iterator[RichTable]:
    """The table, in as many parts as it takes for no figure to be cut or wrapped."""
    stubs = [
        [title, *(row.labels[at] for row in table.rows)] for at, title in enumerate(table.stubs)
    ]
    columns = [_column(table, at) for at in range(len(table.columns))]
    widths = [max(_width(cell) for cell in column) + 1 for column in columns]
    needs = [max(map(cell_len, stub)) + 1 for stub in stubs]
    room = width - sum(min(need, _LEAST_LABEL_WIDTH) for need in needs)
    start = 0
    while start < len(columns):
        end = start + 1
        while end < len(columns) and sum(widths[start : end + 1]) <= room:
            end += 1
        spare = width - sum(widths[start:end]) - sum(needs)
        grid = RichTable(box=_RULED, show_edge=False, padding=0, safe_box=True)
        for title, *_ in stubs:
            grid.add_column(plain(_fitted(title, spare)), overflow="fold")
        gap = 1 if spare >= end - start else 0
        for column, needed in zip(columns[start:end], widths[start:end], strict=True):
            grid.add_column(column[0], justify="right", no_wrap=True, width=needed - 1 + gap)
        for at, row in enumerate(table.rows, 1):
            labels = [plain(_fitted(label, spare)) for label in row.labels]
            grid.add_row(*labels, *(column[at] for column in columns[start:end]))
        yield grid
        start = end


class _Ruled(box.Box):
    """A rule under the header, drawn with hyphens where the encoding has no line."""

    def __init__(self, line: str) -> None:
        super().__init__(f"    \n    \n {line * 2} \n" + "    \n" * 5, ascii=line == "-")

    def substitute(self, options: ConsoleOptions, safe: bool = True) -> box.Box:
        return _Ruled("-") if options.ascii_only else self


_RULED = _Ruled("\u2500")


def _fitted(label: str, spare: int) -> str:
    # With spaces, a long spec breaks between its parameters and not inside one.
    return label if spare >= 0 else re.sub(r"([:,/])(?=[a-zA-Z])", r"\1 ", label)


def _width(text: Text) -> int:
    return max(map(cell_len, text.plain.split("\n")))


def _column(table: Table, at: int) -> list[Text]:
    column, entries = table.columns[at], [row.entries[at] for row in table.rows]
    details = max((len(entry.detail) for entry in entries if entry), default=0)
    name = column.name if len(column.name) <= 14 else re.sub(r"([:,])", "\\1\n", column.name)
    header = plain(name).append(f"\n{column.note}" if column.note else "", "dim not bold")
    return [header, *(_figure(entry, details) for entry in entries)]


def _figure(entry: Entry | None, details: int) -> Text:
    if entry is None:
        return Text()
    if entry.status != "ok":
        return Text(entry.status, _STATUS_STYLES[entry.status])
    text = Text().append(entry.mark + entry.text, "bold green" if entry.mark == BEST else "")
    if entry.detail:
        text.append(f"({entry.detail})".rjust(details + 3), "dim")
    return text
