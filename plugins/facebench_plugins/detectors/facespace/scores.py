"""How much like a face each window of an image is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench import Array
from facebench_plugins.detectors.facespace.windows import correlations, local_means, moments

Weighting = Literal["unit", "variance", "none"]

# The variance that rounding to 8 bits adds to a pixel. It keeps flat windows from dividing by 0.
ROUNDING = 1 / (12 * 255**2)
LEAST_CONTRAST = 0.005
LEAST_SKIN = 0.1


def levelled(grey: Array, radius: int) -> Array:
    """Each pixel as standard deviations from the mean of the square around it.

    Radius 0 only moves mid-grey to zero, which changes no score but spares float32 some digits.
    """
    grey = grey - np.float32(0.5)
    if not radius:
        return grey
    mean = local_means(grey, radius)
    spread = local_means(grey * grey, radius) - mean * mean
    spread += LEAST_CONTRAST**2
    grey -= mean
    grey /= np.sqrt(spread, out=spread)
    return grey


@dataclass(frozen=True)
class Space:
    faces: Array  # (1 + k, h, w) in float32: the mean face, then the eigenfaces
    weighting: Weighting

    def scores(self, image: Array) -> Array:
        """Minus the logarithm of each window's weighted reconstruction error."""
        height, width = self.faces.shape[1:]
        return np.concatenate(
            [
                self.scores_from(*moments(band, width, height), products)
                for band, products in correlations(image, self.faces)
            ]
        )

    def scores_from(self, sums: Array, squares: Array, products: Iterator[Array]) -> Array:
        """From each window's sum, its sum of squares, and its products with each of `faces`."""
        rows = self.faces.reshape(len(self.faces), -1)
        origin, pixels = rows @ rows[0], rows.shape[1]
        scatter = (squares - sums * sums / pixels).astype(np.float32) + pixels * ROUNDING
        if self.weighting == "unit":
            # The faces of this space sum to zero, so a window's own mean drops out.
            gain = 1 / np.sqrt(scatter)
            products = (product * gain for product in products)
        energy = 1 if self.weighting == "unit" else squares.astype(np.float32)
        # |x - m|^2 = |x|^2 - 2 x.m + |m|^2. The error is that, less the squared coefficients.
        from_mean = (energy + origin[0]) - 2 * next(products)
        error = from_mean.copy()
        for product, offset in zip(products, origin[1:], strict=True):
            error -= np.square(product - offset)
        np.maximum(error, ROUNDING, out=error)
        if self.weighting == "variance":  # Both are sums over the window, not means.
            error *= np.sqrt(np.maximum(from_mean, ROUNDING)) / scatter
        elif self.weighting == "none":
            error /= pixels
        return -np.log(error)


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
    share = moments(mask, width, height)[0].astype(np.float32) / (width * height)
    return np.log(LEAST_SKIN + (1 - LEAST_SKIN) * share)
