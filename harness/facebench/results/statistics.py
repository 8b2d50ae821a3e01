"""Intervals and tests for rates whose trials come in clusters: one person's probes are alike."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.linalg import blocks
from facebench.results.quantiles import beta_quantile, t_quantile

Interval = tuple[float, float]

# With few people or few errors the data understate how alike one person's probes are.
LEAST_CORRELATION = 0.1
# Pairs also share images, and are more alike. With 0.1, simulated intervals covered only 92%.
LEAST_PAIR_CORRELATION = 0.2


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
    variances = _cluster_variance(_residuals(counts, trials), people)
    effective = probes / _least_design_effect(distinct)
    np.divide(
        rates * (1 - rates),
        variances,
        out=effective,
        where=variances * effective > rates * (1 - rates) + 1e-15,
    )
    t_probes, t_people = np.split(t_quantile(np.concatenate([probes, people]).clip(2) - 1), 2)
    effective *= (t_probes / t_people) ** 2
    return _clopper_pearson(rates, effective)


def _clopper_pearson(rates: Array, effective: Array, decimals: int = 8) -> tuple[Array, Array]:
    # The upper limit of a rate is one less the lower limit of its complement.
    events = np.concatenate([rates * effective, (1 - rates) * effective])
    limits = beta_quantile(0.025, events, np.tile(effective, 2) - events + 1)
    # Rounded, since the last bits depend on which other cells are computed in the same call.
    return limits[: len(rates)].round(decimals), (1 - limits[len(rates) :]).round(decimals)


def _residuals(counts: Array, trials: Array) -> Array:
    """How far each person moves the rate."""
    total = trials.sum(axis=1, keepdims=True)
    return (counts - counts.sum(axis=1, keepdims=True) / total * trials) / total


def _cluster_variance(residuals: Array, people: Array) -> Array:
    return people / (people - 1) * (residuals**2).sum(axis=1)


def _least_design_effect(distinct: Array) -> Array:
    # The size of the cluster that a probe is in, on average.
    size = (distinct**2).sum(axis=-1) / distinct.sum(axis=-1)
    return 1 + LEAST_CORRELATION * (size - 1)


class PairCounts(NamedTuple):
    """Events among comparisons, person by person.

    With two `sides`, each counts under both people.
    """

    counts: Array
    trials: Array
    repeats: int = 1
    sides: int = 1

    @property
    def pairs(self) -> float:
        return float(self.trials.sum()) / self.sides

    @property
    def rate(self) -> float:
        return float(self.counts.sum() / self.trials.sum())

    @property
    def residuals(self) -> Array:
        """How far each person moves the rate."""
        return (self.counts - self.rate * self.trials) / self.pairs

    def effective_pairs(self, at_most: bool = False) -> float | None:
        """How many independent pairs would tell as much, if there are people enough to say.

        A few people may have most of the pairs. So the variance is the jackknife's, and has the
        degrees of freedom of as many equal people as would weigh the same (Kish 1965). `at_most` is
        for events that are as little clustered as is ever assumed.
        """
        shares = self.trials / self.pairs
        if (people := np.count_nonzero(shares)) <= self.sides:
            return None
        distinct, equals = self.pairs / self.repeats, self.sides**2 / float(shares @ shares)
        t_pairs, t_people, t_equals = t_quantile(np.array([distinct, people, equals]).clip(3) - 1)
        # A cluster is a person's pairs or, with two sides, those between two people.
        size = distinct / equals if self.sides == 1 else 2 * distinct / (people * (people - 1))
        least = 1 + LEAST_PAIR_CORRELATION * max(size - 1, 0)
        observed = 0.0
        if not at_most and (independent := self.rate * (1 - self.rate) / distinct):
            variance = float(((self.residuals / (1 - shares).clip(0.1)) ** 2).sum())
            # A pair's own variance is in the residuals of both its people.
            observed = variance / independent - (self.sides - 1)
        return float(distinct * t_pairs**2 / max(least * t_people**2, observed * t_equals**2))

    def interval(self, rate: float | None = None) -> Interval | None:
        """Clopper and Pearson's, around its own rate or one near it."""
        if not (effective := self.effective_pairs()):
            return None
        rates = np.array([self.rate if rate is None else rate])
        low, high = _clopper_pearson(rates, np.array([effective]), decimals=14)
        return float(low[0]), float(high[0])


def at_estimated_threshold(
    hits: Tally, false: PairCounts, rate: float, hits_at: Callable[[int], float]
) -> tuple[Tally, Interval | None]:
    """A tally for tests, and an interval, of a rate whose threshold was set for a false `rate`.

    `hits_at` gives the rate of hits at the threshold that allows so many false accepts. The true
    threshold lies where the false rate's interval says (Woodruff 1952), which moves the hits. That
    and their own interval are added as variances are (Zou and Donner 2008).
    """
    own = PairCounts(hits.counts, hits.trials, round(hits.trials.sum() / hits.distinct.sum()))
    if not ((given := own.interval()) and (reach := false.interval(rate))):
        return hits, None
    fewest, most = (math.floor(each * false.pairs) for each in reach)
    # The true threshold may lie below every non-mated pair, where nothing is known.
    least = hits_at(fewest) if fewest >= false.repeats else 0
    greatest, value = hits_at(most + 1), hits.rate
    # Whoever has more than their share of the false accepts tightens the threshold for all.
    moved = -(greatest - least) / (reach[1] - reach[0]) * hits.trials.sum() * false.residuals
    lengths = float(np.linalg.norm(own.residuals) * np.linalg.norm(moved))
    alike = max(float(own.residuals @ moved) / (lengths or 1), 0)

    def together(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 + 2 * alike * one * other)

    low = max(value - together(value - given[0], value - least), 0.0)
    high = min(value + together(given[1] - value, greatest - value), 1.0)
    return hits._replace(counts=hits.counts + moved), (round(low, 8), round(high, 8))


def difference_intervals(pairs: Sequence[tuple[Tally, Tally]]) -> list[Interval | None]:
    """For each first rate less the second, on the same probes: a t interval over people.

    Two imagined probes, one won by each side, keep it open when the two never differ. Where a
    few people make most of the difference, Johnson's (1978) term for skew widens their side. All
    the tallies must be of equally many people.
    """
    firsts, trials, distinct = np.array([x[:3] for x, _ in pairs], float).transpose(1, 0, 2)
    gaps = firsts - np.array([second.counts for _, second in pairs])
    people = np.count_nonzero(distinct, axis=1)
    if people.min() < 2:
        return [None] * len(pairs)
    residuals = _residuals(gaps, trials)
    floor = 2 * (_least_design_effect(distinct) / (distinct.sum(axis=1) + 2)) ** 2
    errors, t = np.sqrt(_cluster_variance(residuals, people) + floor), t_quantile(people - 1)
    skews = (residuals**3).sum(axis=1) / np.maximum((residuals**2).sum(axis=1) ** 1.5, 1e-300)
    shifts = skews * (2 * t**2 + 1) / 6
    reaches = errors * np.array([np.minimum(shifts, 0) - t, np.maximum(shifts, 0) + t])
    limits = pairs[0][0].scale * np.clip(gaps.sum(axis=1) / trials.sum(axis=1) + reaches, -1, 1)
    return [(low, high) for low, high in limits.T.tolist()]


ALPHA = 0.05
_GRID = 200
_MOST_EXACT_WORK = 1 << 31  # people x the bits of the table of sums


def sign_flip(differences: Array) -> list[float]:
    """Two-sided p-values, one for each row of (comparisons, people) differences.

    If two methods are alike, each person's difference is as likely to have the other sign. With
    one probe a person this is McNemar's exact test. Fractions and large counts are first rounded
    to a grid, which treats both signs alike and so keeps the test exact.
    """
    largest = np.abs(differences).max(axis=1, keepdims=True, initial=0)
    whole = (differences == np.rint(differences)).all(axis=1, keepdims=True) & (largest <= _GRID)
    steps = np.rint(differences / np.where(whole, 1, largest / _GRID)).astype(np.int64)
    sizes = np.abs(steps)
    lighter = (sizes.sum(axis=1) - np.abs(steps.sum(axis=1))) // 2
    return [
        _both_tails([size for size in row if size], limit)
        for row, limit in zip(sizes.tolist(), lighter.tolist(), strict=True)
    ]


def _both_tails(sizes: list[int], limit: int) -> float:
    """Twice the share of the subsets of `sizes` whose sum is at most `limit`."""
    width = len(sizes) + 2
    if len(sizes) * width * limit > _MOST_EXACT_WORK:
        gap = max(sum(sizes) - 2 * limit - math.gcd(*sizes), 0)
        return math.erfc(gap / math.sqrt(2 * sum(size * size for size in sizes)))
    # One long integer is the table: its digit k, in base 2**width, counts the subsets of sum k.
    table, mask = 1, (1 << width * (limit + 1)) - 1
    for size in sizes:
        if size <= limit:
            table = (table + (table << width * size)) & mask
    subsets = table % ((1 << width) - 1)  # The sum of its digits.
    return min(2 * subsets / (1 << len(sizes)), 1.0)


def holm(p_values: Sequence[float], family: int | None = None) -> list[float]:
    """Holm's correction. Tests of the `family` that are not given count as having p = 1."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for step, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, ((family or len(p_values)) - step) * p_values[at])
        corrected[at] = min(highest, 1.0)
    return corrected


def looks_reversed(wins: Array) -> bool:
    """Whether mated pairs are far worse than chance. Each beats some share of the non-mated."""
    # By chance, a share is uniform: its standard deviation is 0.29.
    return bool(len(wins)) and 0.5 - wins.mean() > max(0.15, 2 * 0.29 / math.sqrt(len(wins)))


def spread(events: Array, parts: Array) -> float | None:
    """The sample standard deviation of a rate over parts, if there are several."""
    sizes = np.bincount(parts)
    rates = np.bincount(parts, events)[sizes > 0] / sizes[sizes > 0]
    if len(rates) < 2:
        return None
    return float(rates.std(ddof=1)) if np.ptp(rates) else 0.0


def probes_key(census: Census, *arrays: Array) -> tuple[str, ...]:
    """Equal for cells that were asked the same questions about the same images."""
    state = xxhash.xxh3_128(repr(list(map(len, arrays))).encode())
    for array in arrays:
        for part in blocks(len(array), 1 << 16):
            state.update(array[part].astype(np.int32).data)
    return census.digest, state.hexdigest()


def count_interval(counts: Array) -> Interval | None:
    """For the sum of each cluster's count: Poisson's exact interval, widened as they vary more."""
    from scipy.special import gammaincinv

    if len(counts) < 2:
        return None
    total = float(counts.sum())
    unit = max(len(counts) * float(counts.var(ddof=1)) / total, 1) if total else 1
    low = gammaincinv(total / unit, 0.025) if total else 0
    return float(unit * low), float(unit * gammaincinv(total / unit + 1, 0.975))


class Disparity(NamedTuple):
    """How unequal the rates of several groups are."""

    worst: int
    best: int
    ratio: float
    interval: Interval  # of the ratio. It allows for the two having been picked among the others.
    p: float  # that all the groups have one rate


def disparity(groups: Sequence[PairCounts]) -> Disparity | None:
    """On each group's effective number of trials, so that it is people who count.

    The test is Pearson's (Rao and Scott 1992). The interval adds the two rates' Wilson intervals as
    variances, on a log scale, at Bonferroni's level. None if no group has any event.
    """
    from statistics import NormalDist

    from scipy.special import chdtrc

    rates = np.array([group.rate for group in groups]).clip(0, 1)
    # A group that is lucky in its people also looks surer than it is. So all count as the most
    # clustered one does.
    sizes, most = (
        np.array([x.effective_pairs(at_most) or 1 for x in groups]) for at_most in (False, True)
    )
    sizes = most * (sizes / most).min()
    if not (pooled := float(rates @ sizes / sizes.sum())) > 0:
        return None
    gaps = float(sizes @ (rates - pooled) ** 2)
    p = float(chdtrc(len(groups) - 1, gaps / (pooled * (1 - pooled)))) if pooled < 1 else 1.0
    z = NormalDist().inv_cdf(1 - ALPHA / (len(groups) * (len(groups) - 1)))
    reach = z * np.sqrt(rates * (1 - rates) / sizes + (z / (2 * sizes)) ** 2)
    lows, highs = (
        (rates + z**2 / (2 * sizes) + sign * reach) / (1 + z**2 / sizes) for sign in (-1, 1)
    )
    best, *_, worst = np.argsort(rates, kind="stable").tolist()
    if not rates[best]:
        return Disparity(worst, best, math.inf, (float(lows[worst] / highs[best]), math.inf), p)
    down = math.hypot(math.log(rates[worst] / lows[worst]), math.log(highs[best] / rates[best]))
    up = math.hypot(math.log(highs[worst] / rates[worst]), math.log(rates[best] / lows[best]))
    ratio = float(rates[worst] / rates[best])
    return Disparity(worst, best, ratio, (ratio * math.exp(-down), ratio * math.exp(up)), p)
