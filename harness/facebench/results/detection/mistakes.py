"""Misses and false alarms as pictures, at each detector's own threshold."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import counted
from facebench.metrics.detection import FALSE_ALARM
from facebench.results.detection.comparison import Detection, DetectionCell
from facebench.results.entries import titles, varying
from facebench.results.exhibits import Album, Exhibit, Picture
from facebench.scanning import crop
from facebench.sheets import BLUE, GREEN, ORANGE, Mark, marked

_HEIGHT, _MOST_CLOSE_UPS = 320, 24


def exhibits(results: Detection) -> Iterator[Exhibit]:
    """One for each cell and photograph, those with the most mistakes first."""
    labels = [cell.labels for cell in results.cells]
    axes, groups = {*varying(labels), "detector"}, results.view.chosen().get("group")
    found = []
    for cell, name in zip(results.cells, titles(labels, results.view.display), strict=True):
        facets = {
            x: results.view.display(cell.labels[x]) or "none" for x in cell.labels if x in axes
        }
        for at in range(len(cell.searched)):
            part = {"part": cell.photos.groups[at]} if cell.photos.groups else {}
            if not groups or {*groups} & {"all", *part.values()}:
                found.append(_exhibit(cell, at, name, facets | part))
    return (exhibit for _, exhibit in sorted(found, key=lambda each: -each[0]))


def _exhibit(
    cell: DetectionCell, at: int, name: str, facets: dict[str, str]
) -> tuple[int, Exhibit]:
    found, taken, faces, _ = cell.searched[at]
    accepted = found[:, 4] >= cell.threshold
    hit = accepted & (taken >= 0)
    misses = [Mark(box, "missed", BLUE) for box in np.delete(faces, taken[hit], axis=0)]
    alarms = [Mark(box, "false", ORANGE) for box in found[accepted & (taken == FALSE_ALARM)]]
    wrong, photo = misses + alarms, cell.photos.names[at]
    key = (*cell.labels.values(), at)
    summary = (
        f"{hit.sum()} of {counted(len(faces), 'face')} found, {counted(len(alarms), 'false alarm')}"
    )

    def whole() -> Array:
        marks = [*(Mark(box, "", GREEN) for box in found[hit]), *wrong]
        return np.asarray(marked(cell.pixels(at), marks, _HEIGHT))

    def close_ups() -> list[Picture]:
        pixels = cache(partial(cell.pixels, at))
        return [
            Picture((*key, number), partial(lambda box: crop(pixels(), box), mark.box), mark.label)
            for number, mark in enumerate(wrong[:_MOST_CLOSE_UPS])
        ]

    picture = Picture(key, whole, f"{photo}\n{name}\n{summary}", height=_HEIGHT)
    albums = [Album(key, "The mistakes, close up", close_ups)] if wrong else []
    return len(wrong), Exhibit(photo, facets, not wrong, [picture], albums=albums)
