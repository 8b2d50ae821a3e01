"""Tables in a terminal. They go to rich as finished segments.

Its own `Table` takes 34 ms for the 100 rows of a sweep, which is a tenth of the whole job.
"""

import io
import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from facebench.escaping import harmless
from facebench.results.displays import BEST, TIED, Column, Figure, TextTable

_LEAST_LABEL_WIDTH = 18
_LONGEST_HEADER = 14
_BOLD, _DIM = Style(bold=True), Style(dim=True)
_STYLES = {
    BEST: Style(bold=True, color="green"),
    TIED: Style(color="green"),
    "skipped": Style(color="yellow"),
    "failed": Style(bold=True, color="red"),
}

Line = list[Segment]


def plain(text: object, style: str = "") -> Text:
    """Users' text as text: no markup is read, and no control character reaches the terminal."""
    return Text(harmless(str(text)), style)


class Matrix:
    def __init__(self, tables: Sequence[TextTable]) -> None:
        self.tables = tables

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for place, table in enumerate(self.tables):
            if place:
                yield Segment.line()
            for at, text in enumerate(table.heading):
                yield plain(text, "" if at else "bold")
            for line in _grids(table, options.max_width, "-" if options.ascii_only else "\u2500"):
                yield from line
                yield Segment.line()
            yield Segment.line()
            meanings = (line for each in table.columns for line in each.meaning.splitlines())
            for note in (*table.footer(), *dict.fromkeys(meanings)):
                yield plain(note, "dim")


def as_plain_text(tables: Sequence[TextTable]) -> str:
    output = io.StringIO()
    Console(file=output, width=80, force_jupyter=False, color_system=None).print(Matrix(tables))
    return output.getvalue().rstrip()


def _grids(table: TextTable, width: int, rule: str) -> Iterator[Line]:
    """The table, in as many parts as it takes for no figure to be cut or wrapped."""
    stubs = [
        [harmless(text).replace("\n", " ") for text in (title, *(r.labels[at] for r in table.rows))]
        for at, title in enumerate(table.stubs)
    ]
    needs = [max(map(cell_len, stub)) for stub in stubs]
    headers = [_header(column) for column in table.columns]
    bodies = [_aligned([row.figures[at] for row in table.rows]) for at in range(len(headers))]
    widths = [
        max([body_width, *(line.cell_length for line in header)])
        for header, (body_width, _) in zip(headers, bodies, strict=True)
    ]
    room = width - sum(min(need, _LEAST_LABEL_WIDTH) + 1 for need in needs) + 1
    start = 0
    while not start or start < len(widths):
        end = start + 1
        while end < len(widths) and sum(widths[start : end + 1]) + end + 1 - start <= room:
            end += 1
        part = range(start, min(end, len(widths)))
        figures = sum(widths[start:end])
        gaps = len(part) + len(stubs) - 1
        gap = 2 if sum(needs) + figures + 2 * gaps <= width else 1
        sizes = _shares(needs, width - figures - gap * gaps)
        labels = [_folded([stub[at] for stub in stubs], sizes, gap) for at in range(len(stubs[0]))]
        total = sum(sizes) + gap * (len(stubs) - 1)

        yield []
        height = max([len(labels[0]), *(len(headers[at]) for at in part)])
        for up in range(height, 0, -1):
            line = [Segment(labels[0][-up] if up <= len(labels[0]) else " " * total, _BOLD)]
            for at in part:
                text = headers[at][-up] if up <= len(headers[at]) else Segment("")
                line += [Segment(" " * (gap + widths[at] - text.cell_length)), text]
            yield line
        yield [Segment(rule * (total + figures + gap * len(part)))]
        pads = [Segment(" " * (gap + widths[at] - bodies[at][0])) for at in part]
        for place, (first, *rest) in enumerate(labels[1:]):
            line = [Segment(first)]
            for at, pad in zip(part, pads, strict=True):
                line += [pad, *bodies[at][1][place]]
            yield line
            yield from ([Segment(text.rstrip())] for text in rest)
        start = end


def _shares(needs: Sequence[int], room: int) -> list[int]:
    """Widths for the row labels. If room is short, the longest give way."""
    most = max(needs)
    while most > 4 and sum(min(need, most) for need in needs) > room:
        most -= 1
    return [min(need, most) for need in needs]


def _folded(labels: Sequence[str], sizes: Sequence[int], gap: int) -> list[str]:
    """The lines that one row's labels take, side by side."""
    cells = [_wrapped(label, size) for label, size in zip(labels, sizes, strict=True)]
    return [
        (" " * gap).join(
            (text := cell[at] if at < len(cell) else "") + " " * (size - cell_len(text))
            for cell, size in zip(cells, sizes, strict=True)
        )
        for at in range(max(map(len, cells)))
    ]


def _wrapped(text: str, width: int) -> list[str]:
    """Lines that break between words, or between the parameters of a spec."""
    if cell_len(text) <= width:
        return [text]
    lines = [""]
    for word in re.split(r"(?<=[:,/ ])(?=\S)", text):
        if lines[-1] and cell_len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [piece for line in lines for piece in chop_cells(line.rstrip(), width)]


def _header(column: Column) -> Line:
    words = harmless(column.name).replace("\n", " ")
    note = ", ".join(filter(None, (column.unit, column.note)))
    longest = max(map(cell_len, re.split(r"(?<=[:,/ ])", words)))
    lines = _wrapped(words, min(max(_LONGEST_HEADER, longest), 2 * _LONGEST_HEADER))
    return [Segment(line, _BOLD) for line in lines] + (
        [Segment(harmless(note), _DIM)] if note else []
    )


def _aligned(figures: Sequence[Figure]) -> tuple[int, list[Line]]:
    """The width of a column's figures, and each one at that width, with its details in line."""
    texts = [harmless(figure.mark + figure.text) for figure in figures]
    sizes = [
        max([len(figure.details[at]) + 1 for figure in figures if at < len(figure.details)])
        for at in range(max([len(figure.details) for figure in figures], default=0))
    ]
    details = [
        "".join(map(str.rjust, figure.details, sizes)).ljust(sum(sizes) * (figure.status == "ok"))
        for figure in figures
    ]
    lengths = [cell_len(text) + len(more) for text, more in zip(texts, details, strict=True)]
    width = max(lengths, default=0)
    return width, [
        [
            Segment(" " * (width - length) + text, _STYLES.get(figure.mark or figure.status)),
            Segment(more, _DIM),
        ]
        for figure, text, more, length in zip(figures, texts, details, lengths, strict=True)
    ]
