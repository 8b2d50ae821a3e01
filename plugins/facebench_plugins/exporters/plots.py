"""Plots, and the picture of the mistakes."""

import io
from dataclasses import dataclass
from itertools import islice
from typing import Any

from facebench import Exporter, InputError, Results
from facebench.errors import unknown

MISTAKES = "mistakes"
MOST_EXHIBITS = 120
_FRAMES = {True: "#0072b2", False: "#d55e00", None: None}


@dataclass(frozen=True)
class Png(Exporter):
    """The plot that suits the run, or the one that --plot names."""

    extensions = (".png",)

    def export(self, results: Results[Any]) -> str | bytes:
        from facebench.results.charts import draw

        format, name = self.extensions[0][1:], results.view.plot
        if name == MISTAKES:
            return _mistakes(results, format)
        charts = results.charts()
        if not charts:
            raise InputError("There is nothing to plot: no cell has a figure.")
        if name and name not in charts:
            raise unknown("plot for this run", name, [*charts, MISTAKES])
        return draw(charts[name or next(iter(charts))], format)

    def holds_faces(self, results: Results[Any]) -> bool:
        return results.view.plot == MISTAKES


@dataclass(frozen=True)
class Svg(Png):
    """The plot, as SVG."""

    extensions = (".svg",)


@dataclass(frozen=True)
class Pdf(Png):
    """The plot, as PDF."""

    extensions = (".pdf",)


def _mistakes(results: Results[Any], format: str) -> bytes:
    from facebench.sheets import Tile, sheet

    if format == "svg" or results.view.no_images:
        raise InputError("The mistakes are photographs: write .png or .pdf, without --no-images.")
    wanted = (each for each in results.exhibits() if results.view.all or not each.right)
    exhibits = list(islice(wanted, MOST_EXHIBITS + 1))
    if any(picture.pixels is None for each in exhibits for picture in each.pictures):
        raise InputError("The picture of the mistakes needs the run's images, which are not here.")
    groups = [
        [Tile(x.pixels(), x.caption, _FRAMES[x.right]) for x in each.pictures if x.pixels]
        for each in exhibits[:MOST_EXHIBITS]
    ]
    title = results.view.caption or ("Probes" if results.view.all else "Mistakes")
    if len(exhibits) > MOST_EXHIBITS:
        title += f": the first {MOST_EXHIBITS}"
    height = max((x.height for each in exhibits for x in each.pictures), default=112)
    across = 1 if len(groups) <= 6 or height > 200 else 2 if len(groups) <= 24 else 3
    rows = _side_by_side(groups, across)
    file = io.BytesIO()
    undated = {"creationDate": None, "modDate": None, "quality": 95} if format == "pdf" else {}
    sheet(rows, title if groups else "No mistakes", height).save(file, format, **undated)
    return file.getvalue()


def _side_by_side(groups: list[list[Any]], across: int) -> list[list[Any]]:
    """Rows of `across` groups of tiles, with a blank tile between one group and the next."""
    import numpy as np

    from facebench.sheets import Tile

    width = max(map(len, groups), default=0) + 1
    padded = [(group + [Tile(np.ones((8, 1)))] * width)[:width] for group in groups]
    return [
        [tile for group in padded[start : start + across] for tile in group][:-1]
        for start in range(0, len(padded), across)
    ]
