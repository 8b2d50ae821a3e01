from dataclasses import dataclass

import numpy as np

import facebench


@dataclass(frozen=True)
class Example(facebench.Preprocessor):
    """Stretch each image, so that its darkest and brightest pixels saturate."""

    percent: float = facebench.parameter(1.0, "saturated at each end", low=0, high=49)

    def apply(self, images: facebench.Array) -> facebench.Array:
        """Treat each image on its own, and return a new batch."""
        ends = [self.percent, 100 - self.percent]
        low, high = np.percentile(images, ends, axis=(1, 2), keepdims=True)
        return np.clip((images - low) / np.maximum(high - low, 1e-6), 0, 1)
