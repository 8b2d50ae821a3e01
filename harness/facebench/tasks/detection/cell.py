"""A cell of `detect`: what a detector found in each photograph."""

import math
import re
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, counted
from facebench.results.entries import POOLED, Metric
from facebench.results.run import Cell, Fields
from facebench.results.statistics import Tally, count_interval
from facebench.tasks.detection.metrics import IGNORED, PrecisionRecall, precision_recall

_OWN = "Faces found and False alarms are counted at each detector's own threshold."
_WITHIN = "Found at N alarms is the share of faces found with at most N false alarms in all."
_COUNTS = "with counts of faces in brackets"
AP = Metric(
    "ap",
    "Average precision",
    False,
    unit="",
    decimals=3,
    short="AP",
    meaning="AP: average precision; 1 if every face scores above every false alarm.",
)
RECALL = Metric("recall", "Faces found", False, counts=_COUNTS, note=_OWN)
ALARMS = Metric(
    "false-alarms", "False alarms", unit="", decimals=0, note=_OWN, column="false_alarms"
)
SEARCH_TIME = Metric("time", "Time to search", unit="seconds", decimals=2, short="Time")


COLUMNS = ("photos", "marked", "threshold")

SEARCH = np.dtype([("repeat", "<i4"), ("photo", "<i4"), ("seconds", "<f8"), ("threshold", "<f8")])
MARK = np.dtype([("repeat", "<i4"), ("photo", "<i4"), ("box", "<f8", 4)])
# `taken` is the index of its face among the photo's marks, `FALSE_ALARM` or `IGNORED`.
FOUND = np.dtype([*MARK.descr, ("score", "<f8"), ("taken", "<i4")])


def recall_metric(name: str) -> Metric:
    if not (found := re.fullmatch(r"recall@(\d{1,9})", name)):
        raise InputError(f"{name} needs a number of false alarms, as in recall@10.")
    alarms = int(found[1])
    title, short = (
        f"Recall at {counted(alarms, 'false alarm')}",
        f"Found at {counted(alarms, 'alarm')}",
    )
    return Metric(f"recall@{alarms}", title, False, counts=_COUNTS, short=short, note=_WITHIN)


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionCell(Cell):
    """Its arrays are `searches`, `marks` and `detections`, each by repeat and photo.

    A run of the first release has `figures` in their place, since it did not keep each
    photo's part.
    """

    @property
    def threshold(self) -> float:
        return float(self.arrays["searches"]["threshold"][0])

    @property
    def repeats(self) -> int:
        return int(self.arrays["searches"]["repeat"][-1]) + 1

    def within(self, name: str, group: str) -> Array:
        """The rows of one of the arrays that are of a group's photos."""
        rows = self.arrays[name]
        return (
            rows if group == POOLED else rows[self.split.census.in_groups((group,))[rows["photo"]]]
        )

    @cached_property
    def curves(self) -> dict[str, PrecisionRecall]:
        """For each part of the set, and for all."""
        found = {}
        for group in self.groups[-1:] if "figures" in self.arrays else self.groups:
            own, faces = self.within("detections", group), len(self.within("marks", group))
            found[group] = precision_recall([own["score"]], [own["taken"]], faces)
        return found

    def counts(self) -> list[dict[str, Any]]:
        threshold = self.threshold if math.isfinite(self.threshold) else None
        return [
            {"photos": len(self.within("searches", group)), "threshold": threshold}
            | {"marked": len(self.within("marks", group))}
            for group in self.groups
        ]

    def figures(self, metric: Metric) -> list[Fields]:
        return [self._figure(metric, group) for group in self.groups]

    def _figure(self, metric: Metric, group: str) -> Fields:
        if (saved := self.arrays.get("figures")) is not None:
            for _, _, value, events in saved[
                (saved["metric"] == metric.name) & (saved["group"] == group)
            ].tolist():
                faces = (
                    len(self.within("marks", group))
                    if metric not in (ALARMS, SEARCH_TIME)
                    else None
                )
                known = {"value": value, "events": events if math.isnan(events) else int(events)}
                return {key: None if math.isnan(x) else x for key, x in known.items()} | {
                    "probes": faces
                }
            if group != POOLED:
                return {
                    "value": None,
                    "reason": f"This run was saved without {metric.name} for its parts.",
                }
        figure = self._computed(metric, group)
        return figure if saved is None else figure | {"tally": None, "interval": None}

    def _computed(self, metric: Metric, group: str) -> Fields:
        searches, found = self.within("searches", group), self.within("detections", group)
        if metric is SEARCH_TIME:
            return {"value": float(searches["seconds"].sum()) / self.repeats}
        curve, by_photo = self.curves[group], partial(np.bincount, minlength=len(self.split.census))
        found = found[found["taken"] != IGNORED]
        hit, threshold = found["taken"] >= 0, self.threshold
        if metric is ALARMS:
            alarms = by_photo(found["photo"][~hit & (found["score"] >= threshold)])
            alarms = alarms[np.unique(searches["photo"])]
            total = int(alarms.sum())
            return {
                "value": total / self.repeats if self.repeats > 1 else total,
                "interval": count_interval(alarms / self.repeats),
            }
        faces = by_photo(self.within("marks", group)["photo"])
        if not curve.faces:
            return {"value": None, "probes": 0}
        if metric is AP:
            parts = by_photo(found["photo"], curve.influences(found["score"], hit))
            figure: Fields = {"value": curve.average_precision}
        else:
            if metric is not RECALL:
                threshold = curve.threshold_within(
                    self.repeats * int(metric.name.partition("@")[2])
                )
            parts = by_photo(found["photo"][hit & (found["score"] >= threshold)])
            figure = {"value": int(parts.sum()) / curve.faces, "events": int(parts.sum())}
        tally = Tally(parts, faces, faces / self.repeats, (self.split.census.digest, self.repeats))
        return figure | {"probes": curve.faces, "tally": tally}
