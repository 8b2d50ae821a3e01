"""The second stage of the shipped state: a small neural network on a window's features."""

from dataclasses import dataclass

import numpy as np

from facebench import Array

# Products of blocks this small wake no BLAS threads, which are slow on a busy machine.
_WINDOWS, _FEATURES = 32, 80


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectifiers. The last row of each matrix is its bias."""

    hidden: Array  # (features + 1, units)
    output: Array  # (units + 1, 4)

    def assess(self, features: Array) -> Array:
        """(n, 4): each window's score, and the face's shift across, shift down and log zoom."""
        blocks = self.hidden[:-1].reshape(-1, _FEATURES, self.hidden.shape[1])
        rows = features.reshape(len(features), len(blocks), _FEATURES).swapaxes(0, 1)
        sums = [
            (rows[:, at : at + _WINDOWS] @ blocks).sum(axis=0)
            for at in range(0, max(len(features), 1), _WINDOWS)
        ]
        units = np.maximum(np.concatenate(sums) + self.hidden[-1], 0)
        return units @ self.output[:-1] + self.output[-1]
