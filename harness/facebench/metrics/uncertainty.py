"""95% intervals for rates whose trials come in clusters: one person's probes are alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.metrics.quantiles import beta_quantile, t_quantile

Interval = tuple[float, float]

# With few people or few errors the data understate how alike one person's probes are.
LEAST_CORRELATION = 0.1


class Tally(NamedTuple):
    """A rate, person by person: `scale * counts.sum() / trials.sum()`."""

    counts: Array
    trials: Array
    distinct: Array  # the different probes behind the trials: a repeat is no new evidence
    probes: object = None  # equal for tallies that are of the same probes, and so can be paired
    scale: float = 1.0

    @property
    def rate(self) -> float:
        return self.scale * float(self.counts.sum() / self.trials.sum())


def intervals(tallies: Sequence[Tally]) -> list[Interval | None]:
    """Korn and Graubard's (1998) intervals: Clopper-Pearson on an effective number of trials.

    The design effect is the observed one, or that of `LEAST_CORRELATION` if that is larger.
    A tally of fewer than two people has no interval.
    """
    found: list[Interval | None] = [None] * len(tallies)
    for size in {len(tally.counts) for tally in tallies}:
        places = [
            at
            for at, tally in enumerate(tallies)
            if len(tally.counts) == size and np.count_nonzero(tally.distinct) > 1
        ]
        if places:
            stacked = np.array([tallies[at][:3] for at in places], float)
            lows, highs = _korn_graubard(*stacked.transpose(1, 0, 2))
            for at, low, high in zip(places, lows.tolist(), highs.tolist(), strict=True):
                found[at] = (tallies[at].scale * low, tallies[at].scale * high)
    return found


def _korn_graubard(counts: Array, trials: Array, distinct: Array) -> tuple[Array, Array]:
    people, probes = np.count_nonzero(distinct, axis=1), distinct.sum(axis=1)
    rates = np.clip(counts.sum(axis=1) / trials.sum(axis=1), 0, 1)
    variances = _cluster_variance(counts, trials, people)
    effective = probes / _least_design_effect(distinct)
    np.divide(
        rates * (1 - rates),
        variances,
        out=effective,
        where=variances * effective > rates * (1 - rates) + 1e-15,
    )
    t_probes, t_people = np.split(t_quantile(np.concatenate([probes, people]) - 1), 2)
    effective *= (t_probes / t_people) ** 2
    # The upper limit of a rate is one less the lower limit of its complement.
    events = np.concatenate([rates * effective, (1 - rates) * effective])
    limits = beta_quantile(0.025, events, np.tile(effective, 2) - events + 1)
    return limits[: len(rates)], 1 - limits[len(rates) :]


def _cluster_variance(counts: Array, trials: Array, people: Array | int) -> Array:
    total = trials.sum(axis=-1)
    residuals = counts - (counts.sum(axis=-1) / total)[..., None] * trials
    return people / (people - 1) * (residuals**2).sum(axis=-1) / total**2


def _least_design_effect(distinct: Array) -> Array:
    # The size of the cluster that a probe is in, on average.
    size = (distinct**2).sum(axis=-1) / distinct.sum(axis=-1)
    return 1 + LEAST_CORRELATION * (size - 1)


def difference_interval(first: Tally, second: Tally) -> Interval | None:
    """For the first rate less the second, on the same probes: a t interval over people.

    Two imagined probes, one won by each side, keep it open when the two never differ.
    """
    people = int(np.count_nonzero(first.distinct))
    if people < 2:
        return None
    gaps, probes = (first.counts - second.counts).astype(float), float(first.distinct.sum())
    gap = float(gaps.sum() / first.trials.sum())
    variance = float(_cluster_variance(gaps, first.trials, people))
    variance += 2 * float(_least_design_effect(first.distinct)) / (probes + 2) ** 2
    reach = float(t_quantile(np.array([people - 1]))[0]) * variance**0.5
    return first.scale * max(gap - reach, -1), first.scale * min(gap + reach, 1)
