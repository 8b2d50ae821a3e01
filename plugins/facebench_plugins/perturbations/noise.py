"""Noise on single pixels."""

import math
from dataclasses import dataclass
from typing import Self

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

    def changes(self, earlier: Self, images: Array, draws: Draws) -> tuple[Array, Array] | None:
        if earlier.density > self.density:
            return None
        draw, places = draws.ranked(*images.shape[1:])
        limits = np.array(
            [earlier.density / 2, self.density / 2, earlier.density, self.density], np.float32
        )
        was_black, black, was_hit, hit = np.searchsorted(draw, limits)
        blackened, whitened = places[was_black:black], places[max(was_hit, black) : hit]
        levels = np.repeat(np.array([0, 255], np.uint8), [len(blackened), len(whitened)])
        return np.concatenate([blackened, whitened]), levels


@dataclass(frozen=True)
class Gaussian(Perturbation):
    """Add Gaussian noise and clip to 0..1, as MATLAB's imnoise does."""

    variance: float = parameter(0.01, "of the noise, on pixels of 0 to 1", low=0, high=1000)

    def apply(self, images: Array, draws: Draws) -> Array:
        noise = math.sqrt(self.variance) * draws.normal(*images.shape[1:])
        return np.clip(images + noise, 0, 1)


@dataclass(frozen=True)
class Speckle(Perturbation):
    """Multiply by 1 + uniform noise and clip to 0..1, as MATLAB's imnoise does."""

    variance: float = parameter(0.05, "of the factor on each pixel", low=0, high=1000)

    def apply(self, images: Array, draws: Draws) -> Array:
        noise = math.sqrt(12 * self.variance) * (draws.uniform(*images.shape[1:]) - 0.5)
        return np.clip(images + noise * images, 0, 1)


@dataclass(frozen=True)
class Corrupt(Perturbation):
    """Replace random pixels by uniformly random grey levels.

    Wright et al., "Robust face recognition via sparse representation", IEEE TPAMI 31(2), 2009.
    """

    density: float = parameter(0.5, "share of the pixels that are replaced", low=0, high=1)

    def apply(self, images: Array, draws: Draws) -> Array:
        hit = draws.uniform(*images.shape[1:]) < self.density
        levels = np.floor(256 * draws.uniform(*images.shape[1:])) / 255
        return images * ~hit + levels * hit
