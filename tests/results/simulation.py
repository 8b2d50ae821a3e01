"""People of logit-normal difficulty, for the tests. Run it to print its figures."""

import itertools

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from facebench.results.statistics import (
    ALPHA,
    PairCounts,
    Tally,
    difference_intervals,
    disparity,
    intervals,
    sign_flip,
)

UNEQUAL = "1 to 57"
GRID = list(itertools.product((0.5, 1, 2), (1, 7, 57, UNEQUAL), (0.002, 0.02, 0.1, 0.2, 0.5)))


def offset(error, spread):
    """The mean logit at which people err at this rate on average."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    return brentq(lambda x: weights @ expit(x + spread * nodes) / weights.sum() - error, -30, 30)


def two_methods(rng, draws, people, spread, probes, errors, shared):
    """Errors of two methods, and probes. `shared` is the correlation of their difficulties."""
    shape = (draws, people)
    sizes = rng.integers(1, 58, shape) if probes == UNEQUAL else np.full(shape, probes)
    common = shared**0.5 * rng.normal(size=shape)
    difficulties = (spread * (common + (1 - shared) ** 0.5 * rng.normal(size=shape)) for _ in "ab")
    first, second = (
        rng.binomial(sizes, expit(offset(error, spread) + difficulty))
        for error, difficulty in zip(errors, difficulties, strict=True)
    )
    return first, second, sizes


def tallies(counts, sizes):
    return [Tally(each, size, size) for each, size in zip(counts, sizes, strict=True)]


def share_covering(limits, truth):
    return np.mean([low <= truth <= high for low, high in limits])


def coverage(rng, draws, people, spread, probes, error):
    counts, _, sizes = two_methods(rng, draws, people, spread, probes, (error, error), 1)
    return share_covering(intervals(tallies(counts, sizes)), error)


def difference_coverage(rng, draws, people, spread, probes, error, ratio=0.5, shared=0.5):
    errors = (error, ratio * error)
    first, second, sizes = two_methods(rng, draws, people, spread, probes, errors, shared)
    pairs = list(zip(tallies(first, sizes), tallies(second, sizes), strict=True))
    return share_covering(difference_intervals(pairs), errors[0] - errors[1])


def called_different(rng, draws, people, spread, probes, errors, shared):
    first, second, _ = two_methods(rng, draws, people, spread, probes, errors, shared)
    return np.mean(np.array(sign_flip(first - second)) < ALPHA)


def least_coverage(covered, people):
    rng = np.random.default_rng(people)
    return min(covered(rng, 1000, people, *point) for point in GRID)


def most_false_alarms(people):
    rng = np.random.default_rng(people)
    return max(called_different(rng, 2000, people, s, m, (e, e), 0) for s, m, e in GRID)


def groups_called_different(sizes, draws, grid=GRID):
    """The most that equal groups of so many people are, by their error rates."""
    rng, worst = np.random.default_rng(0), 0
    for spread, probes, error in grid:
        counts, _, trials = two_methods(rng, draws, sum(sizes), spread, probes, (error, error), 1)
        cuts = np.cumsum(sizes)[:-1]
        found = (
            disparity(list(map(PairCounts, np.split(x, cuts), np.split(y, cuts))))
            for x, y in zip(counts, trials, strict=True)
        )
        worst = max(worst, np.mean([bool(x and x.p < ALPHA) for x in found]))
    return worst


def power(spread, shared=1):
    return called_different(np.random.default_rng(0), 2000, 10, spread, 57, (0.1, 0.2), shared)


if __name__ == "__main__":
    for count in (10, 40):
        rate, gap = (least_coverage(each, count) for each in (coverage, difference_coverage))
        print(f"{count} people: coverage {rate:.1%}, of a difference {gap:.1%}, ", end="")
        print(f"false alarms {most_false_alarms(count):.1%}")
    for correlation in (1, 0.8):
        found = ", ".join(f"{power(spread, correlation):.0%}" for spread in (0.5, 1, 2))
        print(f"Power with difficulties correlated by {correlation}: {found}")
    for groups in ((10, 10), (8, 50), (6, 12, 20, 30)):
        print(f"Equal groups of {groups} people differ {groups_called_different(groups, 1000):.1%}")
