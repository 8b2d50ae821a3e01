"""One offline page: the matrix, plots, a viewer of the probes, the method and the provenance."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from facebench import Exporter, InputError, Results
from facebench.escaping import harmless
from facebench.linalg import blocks
from facebench.results.config import config_text
from facebench.results.displays import TextTable
from facebench.results.privacy import anonymous

_STATISTICS = (
    "Intervals are 95% Korn-Graubard intervals over {1}, because one {0}'s probes are not "
    "independent. Methods are told apart by an exact sign-flip test over {1}, with Holm's "
    "correction for all pairs of them. Its p is the chance of so large a difference between two "
    "equal methods."
)
_MOST_CELLS_TO_PAIR = _MOST_COLUMNS = 8
_SECTIONS = {"differences": "Paired differences", "thresholds": "Errors at each threshold"}
_PLOTS = {
    "groups": "The figure for each group of probes",
    "methods": "Each method's figure over all probes",
    "summary": "Each condition, and the mean over them",
    "cmc": "How often the true person is among the nearest few (CMC curve)",
    "open-set": "Probes that are rightly named, as more strangers are let in",
    "roc": "True matches as more false ones are allowed (ROC curve)",
    "det": "Missed matches against false ones (DET curve)",
    "thresholds": "The two kinds of error, as the threshold rises",
    "wrong-decisions": "The share of all decisions that are wrong, as the threshold rises",
    "precision-recall": "How many of the boxes are faces, as more faces are found",
}
_WORDS = {
    "Recognizer": "A method that gives a distance between a face and each known person.",
    "Gallery": "The images of the known people, who are said to be enrolled.",
    "Probe": "A test image, which the recognizer has not seen. In a table, n counts them.",
    "Group": "A condition under which probes were taken, such as a subset of the lights.",
    "Perturbation": "A change to the probes alone, such as noise.",
    "Mated pair": "A claim that is true: both sides show one person. Any other is non-mated.",
    "95% interval": "In square brackets: where the figure would likely lie for all such people.",
}


@dataclass(frozen=True)
class Report(Exporter):
    """One offline page, with the matrix, plots and a viewer of the probes."""

    extensions = (".html", ".htm")

    def export(self, results: Results[Any]) -> str:
        import jinja2
        from markupsafe import Markup

        from facebench.views.charts import draw
        from facebench_plugins.exporters.report.packing import packed

        results = anonymous(results)
        matrix = results.viewed(table="matrix")
        tables = matrix.tables()
        tallied = any(entry.tally for entry in results.entries(results.metrics()[0]))
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        page = pages.get_template("page.html").render(
            title=results.view.caption
            or "; ".join({x.split.heading()[0]: 0 for x in results.cells}),
            matrix=Markup(_html(tables)),
            sections=[
                (name, _SECTIONS.get(name, name.capitalize()), Markup(html))
                for name, html in _further_tables(results)
            ],
            charts=[
                (
                    _PLOTS.get(name, f"{chart.y.label} against {chart.x.label}"),
                    _for_a_reader(chart.note, len(chart.series)),
                    base64.b64encode(draw(chart._replace(title="", note=""), "svg", narrow=True)),
                )
                for name, chart in results.charts().items()
            ],
            viewer=packed(results.exhibits(), not results.view.no_images, results.view.names()),
            method=[
                *results.task.DEFINITIONS,
                *([_STATISTICS.format(*results.task.clusters)] if tallied else []),
            ],
            words=_WORDS if results.task.method == "recognizer" else {},
            config=config_text(results.recipe),
            provenance=json.dumps(results.provenance, indent=2, ensure_ascii=False),
        )
        return harmless(page)

    def holds_faces(self, results: Results[Any]) -> bool:
        return not results.view.no_images


def _further_tables(results: Results[Any]) -> Iterator[tuple[str, str]]:
    """Those that suit the run, the one that was asked for, and the paired differences."""
    few = len(results.cells) <= _MOST_CELLS_TO_PAIR
    usual = [*results.task.report_tables(results), "differences"]
    asked = [results.view.table, results.task.implied_table(results.view)]
    for name in dict.fromkeys(filter(None, [*asked, *usual * few])):
        with suppress(InputError):  # There is nothing to pair.
            if name not in ("matrix", "mistakes", "disparity"):  # The page has these already.
                yield name, _html(results.viewed(table=name).tables())


def _html(tables: Sequence[TextTable]) -> str:
    """A table of many columns is cut into several, so that each fits a printed page."""
    from facebench.views.html import as_html

    parts = []
    for table in tables:
        notes = tuple(filter(None, map(_for_a_reader, table.notes)))
        table = table._replace(notes=notes, heading=tuple(map(_for_a_reader, table.heading)))
        count = -(-len(table.columns) // _MOST_COLUMNS)
        for at, some in enumerate(blocks(len(table.columns), -(-len(table.columns) // count)), 1):
            rows = tuple(row._replace(figures=row.figures[some]) for row in table.rows)
            part = table._replace(
                columns=table.columns[some], rows=rows, heading=table.heading if at == 1 else ()
            )
            parts.append(part if at == count else part._replace(caption="", key=(), notes=()))
    return as_html(parts)


def _for_a_reader(text: str, series: int = 0) -> str:
    """Less any sentence that tells of a flag or a command, which the page's reader cannot use."""
    from facebench.views.charts import MOST_SERIES

    text += f" {MOST_SERIES} of the {series} curves are drawn." * (series > MOST_SERIES)
    sentences = re.split(r"(?<=\.) +", text.strip())
    return " ".join(
        x for x in sentences if not re.search(r"(?:^| )--[a-z]|`facebench |in the CSV", x)
    )
