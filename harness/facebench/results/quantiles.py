"""Quantiles of the beta and t distributions.

Every table has intervals, and importing `scipy.special` takes 0.14 s where a small run takes 0.21.
"""

import math

import numpy as np

from facebench.contracts.arrays import Array

_STEP = 0.2
_MOST_ITERATIONS = 60


def beta_quantile(tail: float, a: Array, b: Array) -> Array:
    """For each a and b, the x with P(X <= x) = `tail`, which is below a half; 0 where a is 0.

    The logit of X has a log-concave density, so Newton's method converges on the log of its
    distribution function. That is integrated by the double-exponential rule.
    """
    empty = a < 1e-9
    a = np.where(empty, 1.0, a)
    log_beta = np.array(
        [math.lgamma(p) + math.lgamma(q) - math.lgamma(p + q) for p, q in zip(a, b, strict=True)]
    )
    nodes = np.arange(-3.0, 4.5, _STEP)
    depths = np.exp(nodes - np.exp(-nodes))
    weights = _STEP * depths * (1 + np.exp(-nodes))

    def log_density(logits: Array) -> Array:
        return a * logits - (a + b) * np.log1p(np.exp(logits)) - log_beta

    logits = np.log(a / b) - 2 * np.sqrt(1 / a + 1 / b)
    for _ in range(_MOST_ITERATIONS):
        x = np.exp(-np.logaddexp(0, -logits))
        reach = 1 / (np.maximum(a - (a + b) * x, 0) + np.sqrt((a + b) * x * (1 - x)))
        here = log_density(logits)
        mass_over_density = reach * (
            weights @ np.exp(log_density(logits - depths[:, None] * reach) - here)
        )
        miss = here + np.log(mass_over_density) - math.log(tail)
        logits -= miss * mass_over_density
        if np.abs(miss).max(initial=0) < 1e-5:
            break
    return np.where(empty, 0.0, np.exp(-np.logaddexp(0, -logits)))


def t_quantile(freedom: Array) -> Array:
    """The 97.5% point of Student's t, for each number of degrees of freedom."""
    distinct = np.array(sorted(set(freedom.tolist())), float)
    x = beta_quantile(0.05, distinct / 2, np.full(len(distinct), 0.5))
    return np.sqrt(distinct * (1 - x) / x)[np.searchsorted(distinct, freedom)]
