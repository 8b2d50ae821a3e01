"""Rates of identification, from each probe's rank."""

import numpy as np

from facebench.contracts.arrays import Array


def cmc(ranks: Array, people: int) -> Array:
    """The share of enrolled probes whose person is among the nearest 1, 2, ... `people`."""
    return np.cumsum(np.bincount(ranks, minlength=people + 1)[1:]) / np.count_nonzero(ranks)


def mean_and_spread(events: Array, parts: Array) -> tuple[float, float] | None:
    """The mean and sample standard deviation of a rate over parts, if there are several."""
    sizes = np.bincount(parts)
    rates = np.bincount(parts, events)[sizes > 0] / sizes[sizes > 0]
    if len(rates) < 2:
        return None
    return float(rates.mean()), float(rates.std(ddof=1)) if np.ptp(rates) else 0.0


def confusion(truths: Array, answers: Array, people: int) -> tuple[Array, Array, Array]:
    """The true person, the answer and the count, for each combination that occurs."""
    codes, counts = np.unique(truths.astype(np.int64) * people + answers, return_counts=True)
    return codes // people, codes % people, counts
