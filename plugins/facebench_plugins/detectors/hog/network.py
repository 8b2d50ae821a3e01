"""The second stage of the shipped state: a small neural network on a window's features."""

from dataclasses import dataclass

import numpy as np

from facebench import Array


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectifiers. The last row of each matrix is its bias."""

    hidden: Array  # (features + 1, units)
    output: Array  # (units + 1, 4)

    def assess(self, features: Array) -> Array:
        """(n, 4): each window's score, and the face's shift across, shift down and log zoom."""
        units = np.maximum(features @ self.hidden[:-1] + self.hidden[-1], 0)
        return units @ self.output[:-1] + self.output[-1]
