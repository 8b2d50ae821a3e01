"""Tables for documents."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from facebench import Exporter, Results
from facebench.escaping import harmless
from facebench.results.displays import BEST, TIED, Figure, TextTable

_LATEX_WORDS = {
    "\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde", "`": "textasciigrave",
    "<": "textless", ">": "textgreater", "|": "textbar",
}  # fmt: skip
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    character: f"\\{word}{{}}" for character, word in _LATEX_WORDS.items()
}
_MOST_ROWS_IN_A_FLOAT = 40
_COLUMN_LETTERS = 44  # A wider table spans both columns of a two-column page.
_PAD, _COMMANDS = "\ue002", r"\\[a-zA-Z]+|[{}$^_]"


def _one_line(text: str) -> str:
    return harmless(re.sub(r"[\x00-\x1f\x7f]+", " ", text))


def _rows(
    table: TextTable, escape: Callable[[str], str], marks: Mapping[str, str]
) -> list[list[str]]:
    def text(figure: Figure) -> str:
        return " ".join([marks.get(figure.mark, "%s") % escape(figure.text), *figure.details])

    return [[*map(escape, row.labels), *map(text, row.figures)] for row in table.rows]


def _caption(table: TextTable, marks: Mapping[str, str]) -> str:
    lines = (*table.heading, *table.footer(marks))
    return " ".join(line if line[-1] in ".?!" else f"{line}." for line in lines if line)


@dataclass(frozen=True)
class Markdown(Exporter):
    """The table in Markdown."""

    extensions = (".md",)

    def export(self, results: Results[Any]) -> str:
        return "\n".join(map(self._table, results.tables()))

    def _table(self, table: TextTable) -> str:
        from tabulate import tabulate

        header = [*map(self._escape, (*table.stubs, *(each.title for each in table.columns)))]
        rows = _rows(table, self._escape, {BEST: "**%s**", TIED: "*%s*"})
        sides = ["left"] * len(table.stubs) + ["right"] * len(table.columns)
        grid = tabulate(
            rows, header, "pipe", colalign=sides if rows else None, disable_numparse=True
        )
        caption = self._escape(_caption(table, {BEST: "Bold", TIED: "Italic"})).lstrip()
        caption = re.sub(r"^(?=[-+])|^\d+(?=[.)] )", r"\g<0>\\", caption)  # Or it starts a list.
        return f"{grid}\n\n{caption}\n"

    def _escape(self, text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", _one_line(text))


@dataclass(frozen=True)
class Latex(Exporter):
    """The table in LaTeX. It needs the booktabs package, and longtable past 40 rows."""

    extensions = (".tex",)

    def export(self, results: Results[Any]) -> str:
        # A raw name is shown as characters for private use, which no escaping touches, and
        # then put in.
        raw = list(results.view.names(latex=True).items())
        marks = {
            f"\ue000{at}{_PAD * len(re.sub(_COMMANDS, '', x))}\ue001": x
            for at, (_, x) in enumerate(raw)
        }
        names = (
            *results.view.name,
            *(f"{label}={mark}" for (label, _), mark in zip(raw, marks, strict=True)),
        )
        shown = replace(results, view=replace(results.view, name=names))
        text = "\n".join(map(self._table, shown.tables()))
        return re.sub("\ue000.*?\ue001", lambda found: f"{{{marks.get(found[0], '')}}}", text)

    def _table(self, table: TextTable) -> str:
        def lines_of(cells: list[list[str]]) -> list[str]:
            return [" & ".join(line) + r" \\" for line in cells if any(line)]

        names = [*table.stubs, *(column.name for column in table.columns)]
        notes = [""] * len(table.stubs) + [column.note for column in table.columns]
        header = lines_of([[*map(self._escape, line)] for line in (names, notes)])
        rows = lines_of(_rows(table, self._escape, {BEST: r"\textbf{%s}", TIED: r"\underline{%s}"}))
        caption = self._escape(_caption(table, {BEST: "Bold", TIED: "Underlining"}))
        sides = "l" * len(table.stubs) + "r" * len(table.columns)
        head = [r"\toprule", *header, r"\midrule"]
        if len(rows) > _MOST_ROWS_IN_A_FLOAT:
            lines = [
                r"% Needs \usepackage{booktabs,longtable}",
                rf"{{{_size(table)}\begin{{longtable}}{{{sides}}}",
                rf"\caption{{{caption}}} \\",
                *(*head, r"\endfirsthead", *head, r"\endhead", *rows, r"\bottomrule"),
                r"\end{longtable}}",
            ]
        else:
            kind = "table*" if _width(table) > _COLUMN_LETTERS else "table"
            lines = [
                r"% Needs \usepackage{booktabs}",
                *(
                    rf"\begin{{{kind}}}",
                    r"\centering",
                    rf"\caption{{{caption}}}\smallskip",
                    _size(table),
                ),
                *(rf"\begin{{tabular}}{{{sides}}}", *head, *rows, r"\bottomrule"),
                *(r"\end{tabular}", rf"\end{{{kind}}}"),
            ]
        return "\n".join(filter(None, lines)) + "\n"

    def _escape(self, text: str) -> str:
        escaped = "".join(_LATEX.get(character, character) for character in _one_line(text))
        # After the \\ that ends a row, [ and * would be read as its arguments. -- is a dash.
        return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", "{}", escaped)


def _width(table: TextTable) -> int:
    """In letters."""
    header = [*table.stubs, *(column.name for column in table.columns)]
    return sum(max(map(len, x)) + 2 for x in zip(header, *_rows(table, str, {}), strict=True))


def _size(table: TextTable) -> str:
    """A smaller font for a table that would be wider than a page of text."""
    if (width := _width(table)) <= 70:
        return ""
    return (r"\footnotesize" if width <= 95 else r"\scriptsize") + r"\setlength{\tabcolsep}{3pt}"


@dataclass(frozen=True)
class Html(Exporter):
    """The table in HTML, to paste into a page."""

    extensions = (".table.html",)

    def export(self, results: Results[Any]) -> str:
        from facebench.views.html import as_html

        return as_html(results.tables())
