"""Nearest-neighbour matching: a person's distance is that of their nearest gallery image."""

from collections.abc import Callable

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.recognizers import Matches

# From gallery rows and probe rows, to distances of shape (gallery, probes).
Pairwise = Callable[[Array, Array], Array]


def features_of(embed: Callable[[Array], Array], images: Array) -> Array:
    """One row of features for each image, checked."""
    features = np.asarray(embed(images))
    if features.ndim == 0 or len(features) != len(images) or not features.size:
        raise ValueError(
            f"embed() must give one row of features for each of the {len(images)} images, "
            f"not shape {features.shape}"
        )
    return linalg.flatten(features)


class NearestGallery:
    """Enrolled feature vectors. `metric` is "l2", "mse", "cosine", or a `Pairwise` function."""

    def __init__(
        self, embed: Callable[[Array], Array], images: Array, labels: Array, metric: str | Pairwise
    ) -> None:
        if isinstance(metric, str) and metric not in ("l2", "mse", "cosine"):
            raise ValueError(f"metric must be 'l2', 'mse', 'cosine' or a function, not {metric!r}")
        self._embed, self._metric = embed, metric
        self._counts = np.bincount(labels)
        # People with equally many images lie side by side, so a reshape finds their minima.
        self._order = np.lexsort((labels, self._counts[labels]))
        self._starts = np.unique(labels[self._order], return_index=True)[1]
        self._cohorts = [np.flatnonzero(self._counts == n) for n in set(self._counts.tolist())]
        self._features = self._features_of(images)
        if (np.diff(self._order) < 0).any():
            self._features = self._features[self._order]
        self._energies = linalg.energies(self._features) if isinstance(metric, str) else None

    def distances(self, probes: Array) -> Array:
        return self.match(probes).distances

    def match(self, probes: Array) -> Matches:
        features = self._features_of(probes)
        if callable(self._metric):
            costs = self._metric(self._features, features)
            distances = self._least_by_person(costs)
        elif self._metric == "cosine":
            costs = -linalg.inner_products(self._features, features)
            distances = 1 + self._least_by_person(costs)
        else:
            # |g - p|^2 / 2 = |g|^2 / 2 - g.p + |p|^2 / 2, whose last term can wait for the minimum.
            assert self._energies is not None
            costs = linalg.inner_products(self._features, features)
            np.subtract(self._energies[:, None] / 2, costs, out=costs)
            energies = linalg.energies(features)[:, None]
            squares = self._least_by_person(costs)
            squares *= 2
            squares += energies
            distances = linalg.root(squares, energies)
            if self._metric == "mse":
                distances = (255 * distances) ** 2 / features.shape[1]
        return Matches(distances, lambda people: self._nearest_images(costs, people))

    def _features_of(self, images: Array) -> Array:
        features = features_of(self._embed, images)
        if callable(self._metric):
            return features
        if self._metric == "cosine":
            return linalg.unit_rows(features.astype(np.float64))
        if features.dtype == np.float32:
            return linalg.compact(features)
        return features.astype(np.float64, copy=False)

    def _least_by_person(self, costs: Array) -> Array:
        least = np.empty((len(self._counts), costs.shape[1]))
        for people in self._cohorts:
            start, each = self._starts[people[0]], self._counts[people[0]]
            block = costs[start : start + each * len(people)].reshape(len(people), each, -1)
            least[people] = block.min(axis=1)
        return least.T

    def _nearest_images(self, costs: Array, people: Array) -> Array:
        offsets = np.minimum(np.arange(self._counts.max()), self._counts[people, None] - 1)
        rows = self._starts[people, None] + offsets
        probes = np.arange(len(people))
        return self._order[rows[probes, costs[rows, probes[:, None]].argmin(axis=1)]]
