"""Fitting a face model to probes whose pixels are all noisy, for `robust`."""

import numpy as np

from facebench import Array
from facebench.linalg import energies, principal_axes

_TINY = 1e-30


def centred(rows: Array) -> Array:
    return (rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)).astype(np.float32)


class Shrinkage:
    """Ridge regression, which trusts each axis as far as its signal stands above the noise."""

    def __init__(self, model: Array) -> None:
        pca = principal_axes(centred(model), centre=False)
        self._axes = pca.axes.astype(np.float32)
        self._shares = pca.energies / pca.energies.sum()

    def unexplained(self, units: Array) -> Array:
        """sqrt(1 - R^2) for centred probes of unit length. It is exp(-evidence a pixel)."""
        along = units @ self._axes.T
        explained = np.minimum(energies(along), 1)[:, None]
        signal, noise = explained * self._shares, (1 - explained) / units.shape[1]
        trust = signal / (signal + noise + _TINY)
        # Below this floor, the difference would be float32 rounding.
        return np.sqrt(np.maximum(1 - np.vecdot(trust, along**2), 1e-3))
