from dataclasses import dataclass

import numpy as np

from facebench import Array, Recognizer, Size, parameter
from facebench.linalg import blocks
from facebench_plugins.recognizers.lighting.looseness import looseness
from facebench_plugins.recognizers.lighting.patches import (
    COARSE,
    COARSE_REACH,
    FINE,
    edges,
    patches,
    shifted_products,
)
from facebench_plugins.recognizers.limits import need_at_most, need_grey
from facebench_plugins.recognizers.spans import by_person

RANK = 9
MOST_IMAGES = 15_000
_PRODUCTS_AT_ONCE = 1 << 24
_IMAGES_AT_ONCE = 128


@dataclass(frozen=True)
class Lighting(Recognizer):
    """For hard light: regression on edge directions, patch by patch, with a search for shifts.

    Faces are compared twice: finely, moving the probe as a whole, and coarsely, moving each patch
    on its own. The second counts for as much as the gallery's own images are out of line.

    It builds on Chen, Belhumeur and Jacobs, "In search of illumination invariants", CVPR 2000,
    and Naseem, Togneri and Bennamoun, "Linear regression for face recognition", TPAMI 2010.
    """

    reach: int = parameter(1, "of the fine search, in 64ths of the width", low=0, high=4)

    def enroll(self, images: Array, labels: Array) -> "EdgeGallery":
        need_grey(images)
        need_at_most(MOST_IMAGES, len(images), "gallery images")
        people = list(by_person(images, labels))
        return EdgeGallery(
            PatchSpans(people, FINE, self.reach),
            PatchSpans(people, COARSE, COARSE_REACH),
            looseness(people),
        )


class PatchSpans:
    """For each person and patch, the subspace of their edge features."""

    def __init__(self, people: list[Array], size: Size, reach: int) -> None:
        bases = [_leading_axes(patches(edges(images, size))) for images in people]
        self._size, self._reach = size, reach
        self._starts = np.cumsum([0, *(basis.shape[1] for basis in bases[:-1])])
        self._axes = np.concatenate(bases, axis=1)
        self.products_per_probe = (2 * reach + 1) ** 2 * self._axes[..., 0].size

    def scores(self, probes: Array) -> Array:
        """(shifts, patches, probes, people): Fisher's z of the correlation with the subspace."""
        along = shifted_products(self._axes, edges(probes, self._size), self._reach)
        explained = np.add.reduceat(np.square(along, out=along), self._starts, axis=3)
        # The 0.99 keeps one perfect patch from outvoting all others.
        return np.arctanh(np.sqrt(0.99 * explained))


@dataclass(frozen=True)
class EdgeGallery:
    fine: PatchSpans
    coarse: PatchSpans
    coarse_weight: float

    def distances(self, probes: Array) -> Array:
        """One minus the patches' average correlation."""
        widest = max(self.fine.products_per_probe, self.coarse.products_per_probe)
        parts = blocks(len(probes), min(max(_PRODUCTS_AT_ONCE // widest, 8), _IMAGES_AT_ONCE))
        return np.concatenate([1 - np.tanh(self._scores(probes[part])) for part in parts])

    def _scores(self, probes: Array) -> Array:
        scores = self.fine.scores(probes).mean(axis=1, dtype=np.float64).max(axis=0)
        if self.coarse_weight:
            elastic = self.coarse.scores(probes).max(axis=0).mean(axis=0)
            scores += self.coarse_weight * (elastic - scores)
        return scores


def _leading_axes(rows: Array) -> Array:
    """Up to RANK orthonormal axes for each patch. Those that the rows do not span are zero."""
    rows = rows.astype(np.float64)
    values, vectors = np.linalg.eigh(rows @ rows.mT)
    lengths = np.sqrt(np.where(values > 1e-6, values, np.inf))
    return ((vectors / lengths[:, None]).mT[:, -RANK:] @ rows).astype(np.float32)
