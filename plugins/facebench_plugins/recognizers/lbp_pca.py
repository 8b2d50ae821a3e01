from dataclasses import dataclass

import numpy as np

from facebench import Array, Embedder, Projection, Recognizer, Skip, parameter
from facebench.linalg import blocks, flatten, principal_axes
from facebench_plugins.recognizers.lbph import LocalBinaryPatterns

_CODES = np.arange(256)
_UNIFORM = np.bitwise_count(_CODES ^ (_CODES >> 1 | (_CODES & 1) << 7)) <= 2
# From each code to its bin. The 58 with at most two changes of bit have one each, and all others
# share the last.
_BINS = np.eye(59, dtype=np.float32)[np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, 58)]


@dataclass(frozen=True)
class WhitenedPatterns(Recognizer):
    """For photographs in the wild: whitened PCA of local binary patterns, then the cosine.

    The square roots of uniform histograms are from Wolf, Hassner and Taigman, "Descriptor based
    methods in the wild", ECCV workshop, 2008.
    """

    components: int = parameter(300, "axes to keep, or a quarter of the training images", low=1)
    radius: int = parameter(3, "of the circle of 8 neighbours, in pixels", low=1)
    grid: int = parameter(8, "cells across and down", low=1, high=32)
    mirror: bool = parameter(True, "add the histograms of the mirrored image")

    def features(self, images: Array) -> Array:
        patterns, rows = LocalBinaryPatterns(self.radius, 8, self.grid), []
        for part in blocks(len(images), 256):
            sides = [images[part], images[part, :, ::-1]][: 1 + self.mirror]
            shares = np.sum([patterns.embed(side) for side in sides], axis=0)
            rows.append(flatten(np.sqrt(shares.reshape(len(shares), -1, 256) @ _BINS)))
        return np.concatenate(rows)

    def fit(self, images: Array, labels: Array) -> Embedder:
        # Whitening all the axes of a small set would leave its images equally far apart.
        pca = principal_axes(self.features(images), min(self.components, max(len(images) // 4, 2)))
        if len(pca.axes) < 2:
            raise Skip("it needs three training images that differ")
        return _Space(self, Projection(pca.mean, pca.axes / np.sqrt(pca.energies)[:, None]))


@dataclass(frozen=True, eq=False)
class _Space(Embedder):
    settings: WhitenedPatterns
    projection: Projection

    metric = "cosine"

    def embed(self, images: Array) -> Array:
        return self.projection.embed(self.settings.features(images))
