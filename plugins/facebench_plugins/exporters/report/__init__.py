"""One offline page: the matrix, plots, a viewer of the probes, the method and the provenance."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from facebench import Exporter, InputError, Results
from facebench.escaping import harmless
from facebench.results.config import config_text
from facebench.results.privacy import anonymous

_STATISTICS = (
    "Intervals are 95% Korn-Graubard intervals over {1}, because one {0}'s probes are not "
    "independent. Methods are told apart by an exact sign-flip test over {1}, with Holm's "
    "correction for all pairs of them."
)
_MOST_CELLS_TO_PAIR = 8


@dataclass(frozen=True)
class Report(Exporter):
    """One offline page, with the matrix, plots and a viewer of the probes."""

    extensions = (".html", ".htm")

    def export(self, results: Results[Any]) -> str:
        import jinja2
        from markupsafe import Markup

        from facebench.views.charts import draw
        from facebench.views.html import as_html
        from facebench_plugins.exporters.report.packing import packed

        results = anonymous(results)
        matrix = results.viewed(table="matrix")
        tables = matrix.tables()
        metric = results.metrics()[0]
        tallied = any(entry.tally for entry in results.entries(metric))
        pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True)
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        page = pages.get_template("page.html").render(
            title=results.view.caption or "; ".join({x.heading[0]: 0 for x in tables if x.heading}),
            matrix=Markup(as_html(tables)),
            differences=Markup(_differences(matrix)),
            charts=[
                (f"{chart.y.label} against {chart.x.label}", base64.b64encode(draw(chart, "svg")))
                for chart in results.charts().values()
            ],
            viewer=packed(results.exhibits(), images=not results.view.no_images),
            method=[
                *results.task.DEFINITIONS,
                *([_STATISTICS.format(*results.task.clusters)] if tallied else []),
            ],
            config=config_text(results.recipe),
            provenance=json.dumps(results.provenance, indent=2, ensure_ascii=False),
        )
        return harmless(page)

    def holds_faces(self, results: Results[Any]) -> bool:
        return not results.view.no_images


def _differences(results: Results[Any]) -> str:
    from facebench.views.html import as_html

    if len(results.cells) > _MOST_CELLS_TO_PAIR:
        return ""
    try:
        return as_html(results.viewed(table="differences").tables())
    except InputError:  # There is nothing to pair.
        return ""
