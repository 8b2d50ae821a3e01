"""Features in place of pixels, for a recognizer that learns from them."""

from dataclasses import dataclass

import numpy as np

from facebench import Array, Preprocessor, parameter
from facebench_plugins.recognizers.lbph import LocalBinaryPatterns

_CODES = np.arange(256)
_UNIFORM = np.bitwise_count(_CODES ^ (_CODES >> 1 | (_CODES & 1) << 7)) <= 2
# From each code to its bin. The 58 with at most two changes of bit have one each, and all others
# share the last.
_BINS = np.eye(59, dtype=np.float32)[np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, 58)]


@dataclass(frozen=True)
class UniformPatterns(Preprocessor):
    """The square roots of `lbph`'s histograms, in 59 uniform bins: a row for each cell.

    Wolf, Hassner and Taigman, "Descriptor based methods in the wild", ECCV workshop, 2008.
    """

    radius: int = parameter(2, "of the circle of 8 neighbours, in pixels", low=1)
    grid: int = parameter(8, "cells across and down", low=1, high=32)

    def apply(self, images: Array) -> Array:
        shares = LocalBinaryPatterns(self.radius, 8, self.grid).embed(images)
        return np.sqrt(shares.reshape(len(images), -1, 256) @ _BINS)
