"""The matrix, for documents."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from facebench import Exporter, Results
from facebench.results.matrix import Entry, Table

_LATEX_WORDS = {
    "\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde",
    "<": "textless", ">": "textgreater", "|": "textbar",
}  # fmt: skip
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {character: f"\\{word}{{}}" for character, word in _LATEX_WORDS.items()}
)


def _grid(table: Table, style: str, escape: Callable[[str], str], bold: str) -> str:
    from tabulate import tabulate

    def figure(entry: Entry | None) -> str:
        text = escape(entry.figure) if entry else ""
        return bold % text if entry and entry.mark else text

    names = [f"{each.name} ({each.note})" if each.note else each.name for each in table.columns]
    return tabulate(
        [[*map(escape, row.labels), *map(figure, row.entries)] for row in table.rows],
        [escape(name) for name in (*table.stubs, *names)],
        tablefmt=style,
        colalign=["left"] * len(table.stubs) + ["right"] * len(names),
        disable_numparse=True,
    )


def _caption(table: Table) -> str:
    return " ".join(f"{line.rstrip('.')}." for line in (*table.heading, *table.notes)).replace(
        "* marks", "Bold marks"
    )


@dataclass(frozen=True)
class Markdown(Exporter):
    """The matrix as a Markdown table."""

    extensions = (".md",)

    def export(self, results: Results[Any]) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", text)

        return "\n".join(
            f"{_grid(table, 'pipe', escape, '**%s**')}\n\n{escape(_caption(table))}\n"
            for table in results.tables()
        )


@dataclass(frozen=True)
class Latex(Exporter):
    """The matrix as a LaTeX table, for the booktabs package."""

    extensions = (".tex",)

    def export(self, results: Results[Any]) -> str:
        return "\n".join(map(self._float, results.tables()))

    def _float(self, table: Table) -> str:
        grid = _grid(table, "latex_raw", lambda text: text.translate(_LATEX), r"\textbf{%s}")
        for rule in ("toprule", "midrule", "bottomrule"):
            grid = grid.replace("\\hline", f"\\{rule}", 1)
        caption = _caption(table).translate(_LATEX)
        return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{grid}\n\\end{{table}}\n"
