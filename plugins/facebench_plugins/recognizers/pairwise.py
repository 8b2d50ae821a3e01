"""Distances between rows that no matrix product gives. Each returns (gallery, probes)."""

import numpy as np

from facebench import Array, Skip
from facebench.linalg import blocks

_CACHED_VALUES = 1 << 16


def city_block(gallery: Array, probes: Array) -> Array:
    """The sum of |a - b|."""
    distances = np.empty((len(gallery), len(probes)))
    for rows in blocks(len(gallery), _CACHED_VALUES // gallery.shape[1]):
        for at, probe in enumerate(probes):
            gaps = gallery[rows] - probe
            distances[rows, at] = np.abs(gaps, out=gaps).sum(axis=1)
    return distances


city_block.paired = lambda ours, theirs: np.abs(ours - theirs).sum(axis=1)  # type: ignore[attr-defined]


def chi_squared(gallery: Array, probes: Array) -> Array:
    """The sum of (a - b)^2 / (a + b), where a + b is not zero.

    A term is a + b - 4ab / (a + b), so only the probe's bins that are not empty need a division.
    """
    if min(gallery.min(), probes.min()) < 0:
        raise Skip("the chi-squared distance needs values that are not negative")
    bins = np.ascontiguousarray(gallery.T)
    shared = np.zeros((len(probes), len(gallery)))
    for probe, total in zip(probes, shared, strict=True):
        filled = np.flatnonzero(probe > 0)
        for part in blocks(len(filled), min(_CACHED_VALUES // len(gallery), 512)):
            ours, theirs = probe[filled[part]], bins.take(filled[part], axis=0)
            theirs /= theirs + ours[:, None]
            total += ours @ theirs
    sums = gallery.sum(axis=1, dtype=np.float64)[:, None] + probes.sum(axis=1, dtype=np.float64)
    return np.maximum(sums - 4 * shared.T, 0)
