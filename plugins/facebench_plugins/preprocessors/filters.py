"""Preprocessors that look at a pixel's neighbours. The edge is repeated beyond the image."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from facebench import Array, Preprocessor, parameter
from facebench.linalg import flatten
from facebench_plugins.preprocessors.intensity import Gamma

# A slope below this share of the brightest pixel is float32 rounding, and has no direction.
_LEVEL = 1e-6


@dataclass(frozen=True)
class TanTriggs(Preprocessor):
    """Gamma, a difference of Gaussians, then robust contrast equalisation. For hard light.

    Tan and Triggs, "Enhanced local texture feature sets for face recognition under difficult
    lighting conditions", IEEE Trans. Image Processing 19(6), 2010.
    """

    gamma: float = parameter(0.2, "the exponent of the first step", low=0.01, high=10)
    inner: float = parameter(1.0, "sigma of the narrow Gaussian, in pixels", low=0, high=100)
    outer: float = parameter(2.0, "sigma of the wide Gaussian, in pixels", low=0.5, high=100)
    alpha: float = parameter(0.1, "the exponent that tames large values", low=0.05, high=2)
    tau: float = parameter(10.0, "results lie between -tau and tau", low=0.1, high=1000)

    def __post_init__(self) -> None:
        if self.inner >= self.outer:
            raise ValueError("inner must be less than outer")

    def apply(self, images: Array) -> Array:
        bright = Gamma(self.gamma).apply(images).astype(np.float64)
        detail = flatten(_blurred(bright, self.inner) - _blurred(bright, self.outer))
        # The small exponent would blow rounding error in flat regions up to full contrast.
        detail *= np.abs(detail) > 1e-12
        detail = detail.astype(np.float32)
        detail /= self._typical(np.abs(detail))
        detail /= self._typical(np.minimum(np.abs(detail), self.tau))
        return (self.tau * np.tanh(detail / self.tau)).reshape(images.shape)

    def _typical(self, sizes: Array) -> Array:
        """The power mean of each row, or 1 if that is zero."""
        means = np.mean(sizes**self.alpha, axis=1, keepdims=True, dtype=np.float64)
        return np.where(means > 0, np.maximum(means ** (1 / self.alpha), 1e-15), 1)


@dataclass(frozen=True)
class GradientOrientation(Preprocessor):
    """The direction of the gradient, as two channels: its cosine and sine. Zero where flat.

    Tzimiropoulos, Zafeiriou and Pantic, "Subspace learning from image gradient orientations",
    IEEE TPAMI 34(12), 2012.
    """

    sigma: float = parameter(0.75, "of the Gaussian derivative, in pixels", low=0.3, high=100)

    def apply(self, images: Array) -> Array:
        planes = images.reshape(*images.shape[:3], -1)
        right, down = (_blurred(planes, self.sigma, order) for order in ((0, 1), (1, 0)))
        lengths = np.sqrt(right**2 + down**2)
        lengths[lengths <= _LEVEL * np.abs(planes).max(axis=(1, 2), keepdims=True)] = np.inf
        return np.concatenate([right / lengths, down / lengths], axis=3)


@dataclass(frozen=True)
class Median(Preprocessor):
    """The median of each square of pixels. For salt and pepper."""

    radius: int = parameter(1, "1 is a square of 3x3, and 2 of 5x5", low=0, high=15)

    def apply(self, images: Array) -> Array:
        return ndimage.median_filter(images, 2 * self.radius + 1, mode="nearest", axes=(1, 2))


def _blurred(images: Array, sigma: float, order: tuple[int, int] = (0, 0)) -> Array:
    return ndimage.gaussian_filter(images, sigma, order, mode="nearest", axes=(1, 2))
