"""Whether two methods differ on the same people."""

import math
from collections.abc import Sequence

import numpy as np

from facebench.contracts.arrays import Array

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
