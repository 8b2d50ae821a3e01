"""Plots, and the picture of the mistakes."""

from dataclasses import dataclass
from typing import Any

from facebench import Exporter, InputError, Results
from facebench.errors import unknown

PICTURES = ("mistakes", "people")


@dataclass(frozen=True)
class Png(Exporter):
    """The plot that suits the run, or the one that --plot names."""

    extensions = (".png",)

    def export(self, results: Results[Any]) -> str | bytes:
        from facebench.views.charts import draw

        format, name = self.extensions[0][1:], results.view.plot
        if name in PICTURES:
            from facebench_plugins.exporters.lineup import both_people, lineup

            return (both_people if name == "people" else lineup)(results, format)
        charts = results.charts()
        if not charts:
            raise InputError("There is nothing to plot: no method has a figure.")
        if name and name not in charts:
            raise unknown("plot for this run", name, [*charts, *PICTURES])
        content = draw(charts[name or next(iter(charts))], format)
        return content.decode() if format == "svg" else content

    def holds_faces(self, results: Results[Any]) -> bool:
        return results.view.plot in PICTURES


@dataclass(frozen=True)
class Svg(Png):
    """The plot, as SVG."""

    extensions = (".svg",)


@dataclass(frozen=True)
class Pdf(Png):
    """The plot, as PDF."""

    extensions = (".pdf",)
