"""Preprocessors that remap grey levels."""

import math
from dataclasses import dataclass

import numpy as np

from facebench import Array, Preprocessor, parameter
from facebench.linalg import compact, flatten, unit_rows


@dataclass(frozen=True)
class ZScore(Preprocessor):
    """Give each image mean 0 and variance 1. A flat image becomes 0."""

    def apply(self, images: Array) -> Array:
        rows = flatten(images).astype(np.float64)
        rows -= rows.mean(axis=1, keepdims=True)
        return (unit_rows(rows) * np.sqrt(rows.shape[1])).reshape(images.shape)


@dataclass(frozen=True)
class Equalise(Preprocessor):
    """Histogram equalisation: each pixel becomes the share of pixels that are no brighter."""

    def apply(self, images: Array) -> Array:
        shares = []
        for row in compact(flatten(images)):
            levels = row if row.dtype == np.uint8 else np.unique(row, return_inverse=True)[1]
            shares.append((np.bincount(levels).cumsum() / len(row))[levels])
        return np.array(shares, np.float32).reshape(images.shape)


@dataclass(frozen=True)
class Gamma(Preprocessor):
    """Raise each pixel to a power. Below 1, that brightens shadows."""

    power: float = parameter(0.2, "the exponent", low=0.01, high=10)

    def apply(self, images: Array) -> Array:
        return np.copysign(np.abs(images) ** self.power, images)


@dataclass(frozen=True)
class Log(Preprocessor):
    """Take log(1 + grey level), scaled to 0..1. That turns a change of light into an offset."""

    def apply(self, images: Array) -> Array:
        return np.copysign(np.log1p(255 * np.abs(images)) / math.log(256), images)
