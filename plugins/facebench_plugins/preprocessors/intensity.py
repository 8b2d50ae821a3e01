"""Preprocessors that remap grey levels."""

from dataclasses import dataclass

import numpy as np

from facebench import Array, Preprocessor
from facebench.linalg import flatten, unit_rows


@dataclass(frozen=True)
class ZScore(Preprocessor):
    """Give each image mean 0 and variance 1. A flat image becomes 0."""

    def apply(self, images: Array) -> Array:
        rows = flatten(images).astype(np.float64)
        rows -= rows.mean(axis=1, keepdims=True)
        return (unit_rows(rows) * np.sqrt(rows.shape[1])).reshape(images.shape)
