"""How much like a face each window of an image is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench import Array
from facebench_plugins.detectors.facespace.windows import (
    correlations,
    integral_moments,
    local_means,
    padded,
    window_sums,
)

Weighting = Literal["unit", "variance", "none"]

# The variance that rounding to 8 bits adds to a pixel. It keeps flat windows from dividing by 0.
ROUNDING = 1 / (12 * 255**2)
LEAST_CONTRAST = 0.005
LEAST_SKIN = 0.1


def levelled(grey: Array, radius: int) -> Array:
    """Each pixel as standard deviations from the mean of the square around it.

    Radius 0 only moves mid-grey to zero, which changes no score but spares float32 some digits.
    """
    if not radius:
        return grey - np.float32(0.5)
    side, wider = 2 * radius + 1, padded(grey, radius)
    wider -= 0.5
    mean, spread = window_sums(wider, side, side), window_sums(wider * wider, side, side)
    mean *= 1 / side**2
    spread *= 1 / side**2
    spread -= mean * mean
    spread += LEAST_CONTRAST**2
    centres = wider.ravel()[radius * (wider.shape[1] + 1) :][: mean.size].reshape(mean.shape)
    np.subtract(centres, mean, out=mean)
    mean /= np.sqrt(spread, out=spread)
    return mean[:, : grey.shape[1]]


@dataclass(frozen=True)
class Space:
    faces: Array  # (1 + k, h, w) in float32: the mean face, then the eigenfaces
    weighting: Weighting
    contrast: int

    def scores(self, grey: Array) -> Array:
        """Minus the logarithm of each window's weighted reconstruction error."""
        height, width = self.faces.shape[1:]
        parts = []
        for band, products in correlations(levelled(grey, self.contrast), self.faces):
            if self.contrast:
                sums, squares = (window_sums(each, width, height) for each in (band, band * band))
            else:  # The variance of a bright, flat wall is a difference that float32 loses.
                sums, squares = integral_moments(band, width, height)
            parts.append(self.scores_from(sums, squares, products)[:, : grey.shape[1] - width + 1])
        return np.concatenate(parts)

    def scores_from(self, sums: Array, squares: Array, products: Iterator[Array]) -> Array:
        """From each window's sum, its sum of squares, and its products with each of `faces`."""
        rows = self.faces.reshape(len(self.faces), -1)
        origin, pixels = rows @ rows[0], rows.shape[1]
        scatter = np.asarray(squares - sums * sums / pixels, np.float32)
        np.abs(scatter, out=scatter)
        scatter += pixels * ROUNDING
        if self.weighting == "unit":
            # The faces of this space sum to zero, so a window's own mean drops out.
            gain = 1 / np.sqrt(scatter)
            products = (np.multiply(product, gain, out=product) for product in products)
        energy = 1 if self.weighting == "unit" else np.asarray(squares, np.float32)
        # |x - m|^2 = |x|^2 - 2 x.m + |m|^2. The error is that, less the squared coefficients.
        from_mean = (energy + origin[0]) - 2 * next(products)
        error = from_mean.copy()
        for product, offset in zip(products, origin[1:], strict=True):
            product -= offset
            error -= np.square(product, out=product)
        error.clip(ROUNDING, np.inf, out=error)
        if self.weighting == "variance":  # Both are sums over the window, not means.
            error *= np.sqrt(from_mean.clip(ROUNDING, np.inf)) / scatter
        elif self.weighting == "none":
            error /= pixels
        return np.negative(np.log(error, out=error), out=error)


def centre_surround(scores: Array, radius: int) -> Array:
    """Each score less the mean of a square ring around it, from half the radius outwards."""
    outer, inner = (2 * radius + 1) ** 2, (2 * (radius // 2) + 1) ** 2
    ring = outer * local_means(scores, radius) - inner * local_means(scores, radius // 2)
    return scores - ring / (outer - inner)


def skin_mask(rgb: Array) -> Array:
    """1 where the chroma is in the usual range of skin, and 0 elsewhere."""
    blue = rgb @ np.array([-0.168736, -0.331264, 0.5], np.float32) * 255 + 128
    red = rgb @ np.array([0.5, -0.418688, -0.081312], np.float32) * 255 + 128
    return ((blue >= 77) & (blue <= 127) & (red >= 133) & (red <= 173)).astype(np.float32)


def skin_scores(mask: Array, width: int, height: int) -> Array:
    """The logarithm of each window's share of skin: 0 for all skin, and bounded below."""
    share = window_sums(mask, width, height)[:, : mask.shape[1] - width + 1] / (width * height)
    return np.log(LEAST_SKIN + (1 - LEAST_SKIN) * share)
