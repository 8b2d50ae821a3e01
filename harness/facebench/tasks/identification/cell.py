"""A cell of `run`: who each probe was taken for."""

import re
import weakref
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, counted
from facebench.linalg import distinct
from facebench.results.curves import Curve, Unresolved
from facebench.results.entries import Metric, rate_in, rate_text
from facebench.results.run import Cell, Convert, Fields
from facebench.results.statistics import at_estimated_threshold, looks_reversed
from facebench.samples.splits import Split
from facebench.tasks.identification.metrics import FAILED, TRIAL, Probes, share_farther
from facebench.tasks.matching import failures_in_words

ERROR = Metric("error", "Error rate", counts="errors", column="error_rate", extras=("sd",))
COLUMNS = ("probes", "errors", "unenrolled", "failed")
ACCURACY = Metric("accuracy", "Accuracy", False, counts="right")
MOST_KEPT_SCORES = 50_000_000

# The finished cells of a split all have the same trials, in one order.
_PROBES: "weakref.WeakKeyDictionary[Split, Probes]" = weakref.WeakKeyDictionary()


def rank_metric(name: str) -> Metric:
    if not (found := re.fullmatch(r"rank-?([1-9]\d{0,8})", name)):
        raise InputError(f"{name} needs a rank of 1 or more, as in rank-5.")
    title = f"Rank-{found[1]}"
    return Metric(title.lower(), f"{title} accuracy", False, counts="right", short=title)


def open_set_metric(name: str) -> Metric:
    rate = rate_text(name)
    if name.startswith("fnir"):
        note = (
            "FNIR@x is the share of enrolled probes that are rejected or wrongly named, "
            "when at most x of the unenrolled probes are accepted."
        )
        return Metric(
            name, f"FNIR at FPIR {rate}", counts="errors", short=f"FNIR@{rate}", note=note
        )
    note = (
        "DIR@x is the share of enrolled probes that are accepted and rightly named, when at most x "
        "of the unenrolled probes are accepted."
    )
    title, short = f"DIR at {rate} false alarms", f"DIR@{rate}"
    return Metric(name, title, lower_is_better=False, counts="right", short=short, note=note)


def score_count(split: Split) -> int:
    """How many distances there are from the probes to the people."""
    return sum(len(x.fold.probes) * len(x.repeats) for x in split.rounds) * len(split.census.people)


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
        if "@" in metric.name:
            try:
                return self._open_set(metric)
            except Unresolved as why:
                reason = f"Too few unenrolled probes for {metric.short}: {why}."
                return [{"value": None, "reason": reason}] * len(self.groups)
        within = int(metric.name[5:]) if metric.name.startswith("rank") else 1
        events = ranks > 1 if metric is ERROR else ranks <= within
        return [x | {"extras": {"sd": x.get("spread")}} for x in self._probes.rates(events)]

    def counts(self) -> list[dict[str, Any]]:
        probes = self._probes
        errors, failed = probes.enrolled(self.trials["rank"] > 1), probes.all(self._failed)
        columns = zip(probes.totals, errors, probes.unenrolled, failed, strict=True)
        return [dict(zip(COLUMNS, each, strict=True)) for each in columns]

    def rescaled(self, convert: Convert) -> Self:
        trials = self.trials.copy()
        rounds = trials["repeat"], trials["fold"]
        for name in ("mated", "top_distances"):
            trials[name] = convert(trials[name], *rounds)
        scores = {} if self.scores is None else {"scores": convert(self.scores, *rounds)}
        return replace(self, arrays={**self.arrays, "trials": trials, **scores})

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
            _PROBES[self.split] = Probes(self.split, self.groups, self.trials)
        return _PROBES[self.split]

    def _open_set(self, metric: Metric) -> list[Fields]:
        """DIR, or FNIR, which is one less that. All groups share the threshold."""
        trials, probes, rate = self.trials, self._probes, rate_in(metric.name)
        right, nearest = trials["rank"] == 1, trials["top_distances"][:, 0]
        curve = Curve(trials["mated"][right], nearest[trials["rank"] == 0])
        threshold = curve.threshold_for(rate, probes.false_alarms(right).repeats)
        false, hits = (
            probes.false_alarms(nearest <= threshold),
            right & (trials["mated"] <= threshold),
        )

        def hits_at(group: int, most: int) -> float:
            named = right & (trials["mated"] <= curve.threshold_accepting(most))
            return probes.enrolled(named)[group] / probes.totals[group]

        figures = probes.rates(~hits if metric.lower_is_better else hits)
        for group, (figure, own) in enumerate(zip(figures, probes.rates(hits), strict=True)):
            if "tally" in figure:
                tally, limits = at_estimated_threshold(
                    own["tally"], false, rate, partial(hits_at, group)
                )
                if metric.lower_is_better:
                    tally = tally._replace(counts=tally.trials - tally.counts)
                    limits = limits and (1 - limits[1], 1 - limits[0])
                figure |= {"tally": tally, "interval": limits}
        return figures

    def exact_matches(self) -> int:
        return int(np.count_nonzero(self.trials["mated"] == 0))

    def omitted(self) -> str:
        if self.scores is not None or (count := score_count(self.split)) <= MOST_KEPT_SCORES:
            return ""
        return (
            f"{count:,} scores are too many to keep. The run has each probe's rank, its own "
            "distance and its five nearest people, from which every metric of `run` follows. "
            "For those of verification, use `verify`."
        )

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
