"""Precision against recall, and the misses and false alarms as pictures."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import counted
from facebench.results.displays import Album, Axis, Chart, Exhibit, Picture, Series, chart_title
from facebench.results.entries import POOLED, titles, varying
from facebench.results.run import Run
from facebench.scanning import crop
from facebench.sheets import BLUE, GREEN, ORANGE, Mark, marked
from facebench.tasks.detection.cell import DetectionCell
from facebench.tasks.detection.metrics import FALSE_ALARM

_HEIGHT, _MOST_CLOSE_UPS = 320, 24


def curve_charts(results: Run[DetectionCell]) -> dict[str, Chart]:
    groups = results.view.chosen().get("group", [POOLED])
    shown = [
        (cell, group, curve)
        for cell in results.cells
        if cell.status == "ok"
        for group, curve in cell.curves.items()
        if group in groups and curve.faces
    ]
    if not shown:
        return {}
    names = titles(
        [cell.labels | {"group": group} for cell, group, _ in shown], results.view.display
    )
    precision, alarms = [], []
    for name, (cell, _, curve) in zip(names, shown, strict=True):
        # As steps, so that the area under the line is the average precision.
        recall, hit = np.append(0, 100 * curve.recall), np.diff(curve.hits, prepend=0) > 0
        edges = np.column_stack([recall[:-1], recall[1:]])[hit].ravel()
        label = f"{name} (AP {curve.average_precision:.3f})"
        precision.append(Series(label, edges, 100 * curve.envelope[hit].repeat(2), style="curve"))
        counts = np.unique(np.geomspace(1, 1000, 100).round())
        found = [100 * curve.hits_within(count * cell.repeats) / curve.faces for count in counts]
        alarms.append(Series(name, counts, found, style="curve"))
    title = chart_title([cell.split.heading() for cell, _, _ in shown], results.view)
    recall_axis = Axis("Recall (%)", limits=(0, 100))
    return {
        "precision-recall": Chart(
            title, recall_axis, Axis("Precision (%)", limits=(0, 100)), precision
        ),
        "false-alarms": Chart(
            title, Axis("False alarms, in all photos", "log"), recall_axis, alarms
        ),
    }


def exhibits(results: Run[DetectionCell]) -> Iterator[Exhibit]:
    """One for each cell and photograph, in the first repeat, those with the most mistakes first."""
    labels = [cell.labels for cell in results.cells]
    axes, groups = {*varying(labels), "detector"}, results.view.chosen().get("group")
    found = []
    for cell, name in zip(results.cells, titles(labels, results.view.display), strict=True):
        facets = {
            x: results.view.display(cell.labels[x]) or "none" for x in cell.labels if x in axes
        }
        census = cell.split.census
        for at in (
            range(len(census)) if cell.status == "ok" and "figures" not in cell.arrays else ()
        ):
            part = {"part": census.group_names[census.groups[at]]} if census.group_names else {}
            if not groups or {*groups} & {"all", *part.values()}:
                found.append(_exhibit(cell, at, name, facets | part))
    return (exhibit for _, exhibit in sorted(found, key=lambda each: -each[0]))


def _exhibit(
    cell: DetectionCell, at: int, name: str, facets: dict[str, str]
) -> tuple[int, Exhibit]:
    own, marks = (
        rows[(rows["photo"] == at) & (rows["repeat"] == 0)]
        for rows in (cell.arrays["detections"], cell.arrays["marks"])
    )
    found, taken, faces, images = own["box"], own["taken"], marks["box"], cell.images
    accepted = own["score"] >= cell.threshold
    hit = accepted & (taken >= 0)
    misses = [Mark(box, "missed", BLUE) for box in np.delete(faces, taken[hit], axis=0)]
    alarms = [Mark(box, "false", ORANGE) for box in found[accepted & (taken == FALSE_ALARM)]]
    wrong, photo = misses + alarms, cell.split.census.names[at]
    key = (*cell.labels.values(), at)
    summary = (
        f"{hit.sum()} of {counted(len(faces), 'face')} found, {counted(len(alarms), 'false alarm')}"
    )

    def photo_pixels() -> Array:
        assert images
        return images.probes(np.array([at]), 0)[0]

    def whole() -> Array:
        drawn = [*(Mark(box, "", GREEN) for box in found[hit]), *wrong]
        return np.asarray(marked(photo_pixels(), drawn, _HEIGHT))

    def close_ups() -> list[Picture]:
        pixels = cache(photo_pixels)
        return [
            Picture((*key, number), partial(lambda box: crop(pixels(), box), mark.box), mark.label)
            for number, mark in enumerate(wrong[:_MOST_CLOSE_UPS])
        ]

    picture = Picture(key, whole if images else None, f"{photo}\n{name}\n{summary}", height=_HEIGHT)
    albums = [Album(key, "The mistakes, close up", close_ups)] if wrong and images else []
    return len(wrong), Exhibit(photo, facets, not wrong, [picture], albums=albums)
