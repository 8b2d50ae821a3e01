from dataclasses import dataclass

import numpy as np

import facebench


@dataclass(frozen=True)
class Example(facebench.Embedder):
    """Match how brightness changes from row to row."""

    gap: int = facebench.parameter(1, "rows between the two that are compared", low=1)

    # To learn from training images, subclass facebench.Recognizer instead, and return an
    # Embedder from fit(self, images, labels).
    def embed(self, images: facebench.Array) -> facebench.Array:
        """From read-only float32 (n, h, w), to one row of features for each image."""
        return np.tanh(20 * (images[:, self.gap :] - images[:, : -self.gap]))
