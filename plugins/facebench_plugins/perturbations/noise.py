"""Noise on single pixels."""

from dataclasses import dataclass

import numpy as np

from facebench import Array, Draws, Perturbation, parameter


@dataclass(frozen=True)
class SaltPepper(Perturbation):
    """Turn random pixels black or white, as MATLAB's imnoise does."""

    density: float = parameter(0.05, "share of the pixels that are hit", low=0, high=1)

    def apply(self, images: Array, draws: Draws) -> Array:
        draw = draws.uniform(*images.shape[1:])
        # Arithmetic on masks is several times faster than np.where on random ones.
        noisy = np.maximum(images, draw < self.density)
        noisy *= draw >= self.density / 2
        return noisy
