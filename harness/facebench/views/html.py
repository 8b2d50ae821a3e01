"""Tables as HTML, for notebooks, web pages and the report."""

from collections.abc import Sequence
from html import escape

from facebench.escaping import harmless
from facebench.results.displays import BEST, TIED, Figure, TextTable

_TAGS = {BEST: "b", TIED: "u"}
_LEFT, _RIGHT = 'style="text-align:left"', 'style="text-align:right;white-space:nowrap"'


def as_html(tables: Sequence[TextTable]) -> str:
    # The classes keep a notebook's MathJax from reading $x$ as mathematics.
    body = harmless("".join(map(_table, tables)))
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}</div>\n'


def _table(table: TextTable) -> str:
    head = [f'<th scope="col" {_LEFT}>{escape(stub)}</th>' for stub in table.stubs] + [
        f'<th scope="col" {_RIGHT}>{escape(name)}<br><small>{escape(note)}</small></th>'
        for name, note, *_ in table.columns
    ]
    rows = [
        [f'<th scope="row" {_LEFT}>{escape(label)}</th>' for label in row.labels]
        + [f"<td {_RIGHT}>{_figure(figure)}</td>" for figure in row.figures]
        for row in table.rows
    ]
    footer = table.footer({BEST: "Bold", TIED: "Underlining"})
    return (
        f"<table>\n<caption {_LEFT}>{'<br>'.join(map(escape, table.heading))}</caption>\n"
        f"<thead><tr>{''.join(head)}</tr></thead>\n<tbody>\n"
        + "".join(f"<tr>{''.join(cells)}</tr>\n" for cells in rows)
        + f"</tbody>\n</table>\n<p><small>{'<br>'.join(map(escape, footer))}</small></p>\n"
    )


def _figure(figure: Figure) -> str:
    text = escape(figure.text)
    if tag := _TAGS.get(figure.mark):
        text = f"<{tag}>{text}</{tag}>"
    return f"{text} <small>{escape(' '.join(figure.details))}</small>" if figure.details else text
