"""A cell of `run`: who each probe was taken for."""

import re
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, counted
from facebench.linalg import distinct
from facebench.results.curves import Curve, Unresolved, threshold_for
from facebench.results.entries import Metric, rate_in
from facebench.results.run import Cell, Fields
from facebench.results.statistics import looks_reversed
from facebench.samples.splits import Split
from facebench.tasks.identification.metrics import FAILED, TRIAL, Probes, share_farther
from facebench.tasks.recognition import failures_in_words

ERROR = Metric("error", "Error rate", counts="errors", column="error_rate", extras=("sd",))
COLUMNS = ("probes", "errors", "unenrolled", "failed")
ACCURACY = Metric("accuracy", "Accuracy", False, counts="right")

# The finished cells of a split all have the same trials, in one order.
_PROBES: "weakref.WeakKeyDictionary[Split, Probes]" = weakref.WeakKeyDictionary()


def rank_metric(name: str) -> Metric:
    if not (found := re.fullmatch(r"rank-?([1-9]\d{0,8})", name)):
        raise InputError(f"{name} needs a rank of 1 or more, as in rank-5.")
    title = f"Rank-{found[1]}"
    return Metric(title.lower(), f"{title} accuracy", False, counts="right", short=title)


def open_set_metric(name: str) -> Metric:
    rate = rate_in(name)
    return Metric(
        f"dir@{rate:g}",
        f"DIR at {100 * rate:g}% false alarms",
        lower_is_better=False,
        counts="right",
        short=f"DIR@{100 * rate:g}%",
        note="DIR@x is the share of enrolled probes that are accepted and rightly named, when x of "
        "the unenrolled probes are accepted. Its interval takes that threshold as given.",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class IdentificationCell(Cell):
    @property
    def trials(self) -> Array:
        """Of `TRIAL`, by repeat, fold and image. Empty unless the cell is ok."""
        return self.arrays.get("trials", np.zeros(0, TRIAL))

    @property
    def scores(self) -> Array | None:
        """If asked for: (trials, people of the dataset), NaN where a person is not enrolled."""
        return self.arrays.get("scores")

    def figures(self, metric: Metric) -> list[Fields]:
        ranks = self.trials["rank"]
        if metric.name.startswith("dir@"):
            try:
                events = self._identified(metric)
            except Unresolved as why:
                return [{"value": None, "reason": str(why)}] * len(self.groups)
        else:
            within = int(metric.name[5:]) if metric.name.startswith("rank") else 1
            events = ranks > 1 if metric is ERROR else ranks <= within
        return [x | {"extras": {"sd": x.get("spread")}} for x in self._probes.rates(events)]

    def counts(self) -> list[dict[str, Any]]:
        probes = self._probes
        errors, failed = probes.enrolled(self.trials["rank"] > 1), probes.all(self._failed)
        columns = zip(probes.totals, errors, probes.unenrolled, failed, strict=True)
        return [dict(zip(COLUMNS, each, strict=True)) for each in columns]

    def failures(self) -> str:
        ranks, failed = self.trials["rank"], self._failed
        said = [
            failures_in_words(self, int((failed & (ranks > 0)).sum()), "probe", "not recognised")
        ]
        if orphans := int(((ranks == FAILED) & ~failed).sum()):
            said.append(f"that left no gallery image of the person of {counted(orphans, 'probe')}")
        if strangers := int((failed & (ranks == 0)).sum()):
            said.append(
                f"{counted(strangers, 'unenrolled probe')} failed to acquire, counted as rejected"
            )
        return "; ".join(filter(None, said))

    def looks_reversed(self) -> bool:
        census, rounds = self.split.census, self.split.rounds
        if self.scores is not None:
            people = int(np.count_nonzero(~np.isnan(self.scores[0])))
        else:
            people = len(distinct(census.labels[rounds[0].fold.enrolled]))
        return looks_reversed(share_farther(self.trials, people))

    @property
    def _failed(self) -> Array:
        unanswered: Array = self.trials["top_people"][:, 0] < 0
        if "failed_references" in self.arrays:  # The fault may lie with the person's gallery.
            return unanswered
        return (self.trials["rank"] == FAILED) | unanswered

    @property
    def _probes(self) -> Probes:
        if self.split not in _PROBES:
            _PROBES[self.split] = Probes(self.split.census, self.split.groups, self.trials)
        return _PROBES[self.split]

    def _identified(self, metric: Metric) -> Array:
        """For each trial, whether it is named rightly and accepted at the metric's threshold."""
        trials = self.trials
        strangers = trials["rank"] == 0
        repeats = max(strangers.sum() // max(len(distinct(trials["image"][strangers])), 1), 1)
        distances = np.sort(trials["top_distances"][strangers, 0])
        try:
            threshold = threshold_for(rate_in(metric.name), distances, int(repeats))
        except Unresolved as why:
            raise Unresolved(f"Too few unenrolled probes for {metric.short}: {why}.") from None
        return (trials["rank"] == 1) & (trials["mated"] <= threshold)

    def open_set_curve(self) -> tuple[Array, Array] | None:
        """False-alarm rates and identification rates, if some probes are enrolled and some not."""
        trials = self.trials
        strangers, right = trials["rank"] == 0, trials["rank"] == 1
        if not (strangers.any() and right.any()):
            return None
        alarms, missed = Curve(
            trials["mated"][right], trials["top_distances"][strangers, 0]
        ).polyline()
        return alarms, (1 - missed) * right.sum() / (~strangers).sum()
