import math
from dataclasses import dataclass

import numpy as np

from facebench import Array, Embedder, Skip, parameter
from facebench.linalg import blocks
from facebench_plugins.recognizers.limits import need_at_most, need_grey
from facebench_plugins.recognizers.pairwise import chi_squared

MOST_BINS = 500_000_000
# A neighbour that is darker by less than this is a tie. One 8-bit grey level is 4e-3.
_TIE = 1e-6
_CACHED_PIXELS = 1 << 16


@dataclass(frozen=True)
class LocalBinaryPatterns(Embedder):
    """Histograms of local binary patterns on a grid, with OpenCV's layout and distance.

    Ahonen, Hadid and Pietikäinen, "Face description with local binary patterns",
    IEEE TPAMI 28(12), 2006.
    """

    radius: int = parameter(1, "of the circle of neighbours, in pixels", low=1)
    neighbours: int = parameter(8, "points on that circle", low=2, high=12)
    grid: int = parameter(8, "cells across and down", low=1, high=32)

    @staticmethod
    def metric(gallery: Array, probes: Array) -> Array:
        return 2 * chi_squared(gallery, probes)

    def admit(self, count: int) -> None:
        bins = count * self.grid**2 * 2**self.neighbours
        need_at_most(MOST_BINS, bins, "histogram bins in a gallery")

    def embed(self, images: Array) -> Array:
        need_grey(images)
        if min(images.shape[1:]) < (side := self.grid + 2 * self.radius):
            raise Skip(f"it needs images of at least {side}x{side}, for its grid and radius")
        parts = blocks(len(images), _CACHED_PIXELS // images[0].size)
        return np.concatenate([self._histograms(self.codes(images[part])) for part in parts])

    def codes(self, images: Array) -> Array:
        """For each pixel away from the edge, one bit for each neighbour that is no darker."""
        edge, (height, width) = self.radius, images.shape[1:]

        def moved(y: int, x: int) -> Array:
            return images[:, edge + y : height - edge + y, edge + x : width - edge + x]

        centre = moved(0, 0)
        codes = np.zeros(centre.shape, np.uint16)
        for bit in range(self.neighbours):
            angle = 2 * math.pi * bit / self.neighbours
            # Differences are interpolated, not levels: a flat patch gives exactly 0 at any level.
            rise = sum(
                y_weight * x_weight * (moved(y, x) - centre)
                for y, y_weight in _between(-edge * math.sin(angle))
                for x, x_weight in _between(edge * math.cos(angle))
                if x or y
            )
            codes |= (rise > -_TIE) * np.uint16(1 << bit)
        return codes

    def _histograms(self, codes: Array) -> Array:
        count, grid, patterns = len(codes), self.grid, 2**self.neighbours
        height, width = codes.shape[1] // grid, codes.shape[2] // grid
        cells = codes[:, : grid * height, : grid * width].reshape(count, grid, height, grid, width)
        starts = patterns * np.arange(count * grid**2).reshape(count, grid, 1, grid, 1)
        counts = np.bincount((starts + cells).ravel(), minlength=starts.size * patterns)
        return counts.reshape(count, -1).astype(np.float32) / (height * width)


def _between(position: float) -> list[tuple[int, float]]:
    """The whole positions around this one, with their weights in linear interpolation."""
    below, share = divmod(round(position, 9), 1)
    return [(int(below), 1 - share), (int(below) + 1, share)] if share else [(int(below), 1.0)]
