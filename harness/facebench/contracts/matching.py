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
        self._cohorts = [
            np.flatnonzero(self._counts == n) for n in sorted(set(self._counts.tolist()))
        ]
        # Among people with equally many images, everyone's first image comes before anyone's
        # second. The minimum for each person is then a reshape and one fast reduction.
        by_person = np.argsort(labels, kind="stable")
        starts = np.cumsum(self._counts) - self._counts
        self._order = np.concatenate(
            [
                by_person[starts[people] + np.arange(self._counts[people[0]])[:, None]]
                for people in self._cohorts
            ],
            axis=None,
        )
        self._firsts = np.argsort(self._order)[by_person[starts]]
        self._strides = np.bincount(self._counts)[self._counts]
        self._features = self._features_of(images)
        if (np.diff(self._order) < 0).any():
            self._features = self._features[self._order]
        self._energies = linalg.energies(self._features) if isinstance(metric, str) else None

    def distances(self, probes: Array) -> Array:
        return self.match(probes).distances

    def match(self, probes: Array) -> Matches:
        features = self._features_of(probes)
        if callable(self._metric):
            costs = np.asarray(self._metric(self._features, features), np.float64).T
            distances = self._least_by_person(costs)
        elif self._metric == "cosine":
            costs = -linalg.inner_products(features, self._features)
            distances = 1 + self._least_by_person(costs)
        else:
            # |g - p|^2 / 2 = |g|^2 / 2 - g.p + |p|^2 / 2, whose last term can wait for the minimum.
            assert self._energies is not None
            costs = linalg.inner_products(features, self._features)
            np.subtract(self._energies / 2, costs, out=costs)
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
        if len(self._cohorts) == 1:
            return costs.reshape(len(costs), -1, len(self._counts)).min(axis=1)
        least = np.empty((len(costs), len(self._counts)))
        for people in self._cohorts:
            start, each = self._firsts[people[0]], self._counts[people[0]]
            block = costs[:, start : start + each * len(people)]
            least[:, people] = block.reshape(len(costs), each, -1).min(axis=1)
        return least

    def _nearest_images(self, costs: Array, people: Array) -> Array:
        shots = np.minimum(np.arange(self._counts.max()), self._counts[people, None] - 1)
        columns = self._firsts[people, None] + shots * self._strides[people, None]
        probes = np.arange(len(people))
        return self._order[columns[probes, costs[probes[:, None], columns].argmin(axis=1)]]
