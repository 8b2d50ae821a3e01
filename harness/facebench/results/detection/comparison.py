"""The results of `detect`: what each detector found in each photograph."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import counted
from facebench.io.files import natural_key
from facebench.metrics.detection import Curve, curve
from facebench.results.base import Cell, Results
from facebench.results.entries import POOLED, Entry, Metric

if TYPE_CHECKING:
    from facebench.results.charts import Chart
    from facebench.results.exhibits import Exhibit

_OWN = "Found is the recall, and False the false alarms, at each detector's own threshold."
_WITHIN = "R@N is the recall with at most N false alarms in all the photos."
_COUNTS = "with counts of faces in brackets"
AP = Metric("ap", "Average precision", False, unit="", decimals=3, short="AP")
RECALL = Metric("recall", "Faces found", False, counts=_COUNTS, short="Found", note=_OWN)
ALARMS = Metric("false-alarms", "False alarms", unit="", decimals=0, short="False", note=_OWN)
TIME = Metric("time", "Time to search", unit="seconds", decimals=2, short="Time")


def recall_within(alarms: int) -> Metric:
    title, short = f"Recall at {counted(alarms, 'false alarm')}", f"R@{alarms}"
    return Metric(f"recall@{alarms}", title, False, counts=_COUNTS, short=short, note=_WITHIN)


class Photos(NamedTuple):
    """A set of scenes, without its pixels."""

    title: str
    names: tuple[str, ...]
    groups: tuple[str, ...]  # for each photo; empty if the set has no parts
    faces: int
    notes: tuple[str, ...]
    digest: str


class Searched(NamedTuple):
    """One photograph."""

    found: Array  # rows of x, y, width, height and score, best first
    taken: Array  # for each of those, as `metrics.detection.match` gives it
    faces: Array  # the marked faces, as boxes
    seconds: float


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionCell(Cell):
    photos: Photos
    searched: Sequence[Searched]  # empty unless ok
    threshold: float | None
    pixels: Callable[[int], Array]  # a photo by its index, as the detector saw it

    @property
    def groups(self) -> list[str]:
        return [*sorted(set(self.photos.groups), key=natural_key), POOLED]

    def members(self, group: str) -> list[Searched]:
        parts = self.photos.groups
        return [x for at, x in enumerate(self.searched) if group == POOLED or parts[at] == group]

    @cached_property
    def curves(self) -> dict[str, Curve]:
        """For each part of the set, and for all."""
        parts = {group: self.members(group) for group in self.groups}
        return {
            group: curve(
                (x.found[:, 4] for x in part),
                (x.taken for x in part),
                sum(len(x.faces) for x in part),
            )
            for group, part in parts.items()
        }

    def figure(self, metric: Metric, group: str) -> tuple[float | None, int | None]:
        """A value, and the count of faces behind it if it is a recall."""
        if self.status != "ok" or self.threshold is None:
            return None, None
        if metric is TIME:
            return sum(each.seconds for each in self.members(group)), None
        own = self.curves[group]
        hits, alarms = own.at(self.threshold)
        if metric is ALARMS:
            return alarms, None
        if not own.faces:
            return None, None
        if metric is AP:
            return own.average_precision, None
        if metric is not RECALL:
            hits = own.hits_within(int(metric.name.partition("@")[2]))
        return hits / own.faces, hits


@dataclass(frozen=True, eq=False, repr=False)
class Detection(Results[DetectionCell]):
    METRICS = (AP, *map(recall_within, (0, 10, 100)), RECALL, ALARMS, TIME)

    @classmethod
    def metric(cls, name: str) -> Metric:
        if found := re.fullmatch(r"recall@(\d{1,9})", name):
            return recall_within(int(found[1]))
        return super().metric(name)

    def metrics(self) -> list[Metric]:
        if self.view.metric:
            return super().metrics()
        return [AP, recall_within(10), RECALL, ALARMS, TIME]

    def entries(self, metric: Metric) -> list[Entry]:
        of_faces = metric not in (ALARMS, TIME)
        return [
            Entry(
                cell.labels | {"group": group, "metric": metric.name},
                self.heading(cell),
                metric,
                *cell.figure(metric, group),
                probes=cell.curves[group].faces if cell.searched and of_faces else None,
                group_noun="part",
                status=cell.status,
                reason=cell.reason,
            )
            for cell in self.cells
            for group in cell.groups
        ]

    def heading(self, cell: DetectionCell) -> tuple[str, ...]:
        photos = cell.photos
        size = f"{counted(photos.faces, 'face')} in {counted(len(photos.names), 'photo')}"
        return (
            f"{photos.title}: {size}",
            f"Fitted on the crops of {self.view.display(cell.labels['faces'])}",
            *photos.notes,
        )

    def rows(self) -> list[dict[str, Any]]:
        # The time differs from run to run, so a choice of other metrics leaves it out.
        metrics = dict.fromkeys([*(x for x in self.METRICS if x is not TIME), *self.metrics()])
        return [
            cell.labels
            | {"seed": self.provenance["seed"], "group": group, "status": cell.status}
            | {"photos": len(cell.members(group)) if cell.searched else None}
            | {"marked": cell.curves[group].faces if cell.searched else None}
            | {metric.name.replace("-", "_"): cell.figure(metric, group)[0] for metric in metrics}
            | {"threshold": _finite(cell.threshold), "reason": cell.reason}
            for cell in self.cells
            for group in cell.groups
        ]

    def charts(self) -> dict[str, "Chart"]:
        from facebench.results.detection.curves import curve_charts

        trends, curves = super().charts(), curve_charts(self)
        return trends | curves if next(iter(trends), "") == "sweep" else curves | trends

    def exhibits(self) -> Iterator["Exhibit"]:
        from facebench.results.detection.mistakes import exhibits

        return exhibits(self)

    def arrays(self) -> dict[str, Array]:
        """For each cell, rows of photo, x, y, width, height, score and matched face."""
        return {
            f"detections-{number}": np.vstack(
                [
                    np.column_stack([np.full(len(each.found), at), each.found, each.taken])
                    for at, each in enumerate(cell.searched)
                ]
            )
            for number, cell in enumerate(self.cells)
            if cell.searched
        }

    def method(self) -> list[str]:
        return [
            "By falling score, each detection takes one free face. A box matches at an "
            "intersection over union of at least 0.5. Landmarks match if all lie in the box, and "
            "its width is 1.25 to 4 times the distance between the eyes.",
            "Average precision is the area under the precision envelope. Detections with equal "
            "scores are accepted together. False alarms are counted over all the photos. The time "
            "leaves out fitting, and reading the files.",
        ]


def _finite(value: float | None) -> float | None:
    return value if value is not None and np.isfinite(value) else None
