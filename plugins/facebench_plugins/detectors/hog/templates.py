"""Linear templates from whitened features, after Hariharan, Malik and Ramanan (ECCV 2012)."""

from dataclasses import dataclass

import numpy as np

from facebench import Array

_LOOKS = 24
_SOFTNESS = 0.5  # of the maximum over looks, in standard deviations
_CHARGE = 0.7  # for each unit of distance from the nearest look


@dataclass(frozen=True, eq=False)
class Templates:
    """Each scores a window in standard deviations of the background, above its mean."""

    weights: Array  # (templates, features)
    offsets: Array

    def score(self, features: Array) -> Array:
        """(n, templates) for rows of features."""
        return features @ self.weights.T - self.offsets


class Background:
    """A Gaussian model of the features of what is no face, and of its mirror image."""

    def __init__(self, features: Array, mirror: Array, ridge: float) -> None:
        mean = features.mean(axis=0)
        self.mean = (mean + mean[mirror]) / 2
        centred = features - self.mean
        scatter = centred.T @ centred
        self.covariance = (scatter + scatter[mirror][:, mirror]) / (2 * len(centred))
        loading = ridge * self.covariance.diagonal().mean() * np.eye(len(mean), dtype=np.float32)
        self.precision = np.linalg.inv(self.covariance + loading)

    def templates(self, faces: Array) -> Templates:
        """Fisher's discriminant between the background and each row of features."""
        weights = (faces - self.mean) @ self.precision
        spread = np.sqrt((weights @ self.covariance * weights).sum(axis=1, keepdims=True))
        weights /= spread
        return Templates(weights, weights @ self.mean)


class Judge:
    """The second stage of a fresh fit: a template for each of the ways in which a face may look."""

    def __init__(self, faces: Array, background: Background) -> None:
        self.background = background
        self.looks = _cluster(faces, _LOOKS)
        # Halfway to the mean, since few people make up each look.
        self.templates = background.templates((self.looks + faces.mean(axis=0)) / 2)
        self.usual_distance = _distances(faces, self.looks).min(axis=1).mean()

    def assess(self, features: Array) -> Array:
        """(n, 4): each window's score, and three zeros, since templates move no box.

        The score is a soft maximum over the templates, less a charge for being far from every look.
        A template alone would let much of one feature make up for the lack of all the others.
        """
        best = _SOFTNESS * np.log(np.exp(self.templates.score(features) / _SOFTNESS).mean(axis=1))
        distance = _distances(features, self.looks).min(axis=1)
        return np.outer(best - _CHARGE * (distance - self.usual_distance), [1, 0, 0, 0])


def _distances(rows: Array, centres: Array) -> Array:
    squares = np.vecdot(rows, rows)[:, None] - 2 * (rows @ centres.T) + np.vecdot(centres, centres)
    return np.sqrt(np.maximum(squares, 0))


def _cluster(rows: Array, count: int) -> Array:
    """The centres of at most `count` k-means clusters. The rows are in random order."""
    centres = rows[:count]
    for _ in range(8):
        nearest = _distances(rows, centres).argmin(axis=1)
        members = (np.unique(nearest)[:, None] == nearest).astype(np.float32)
        centres = members @ rows / members.sum(axis=1, keepdims=True)
    return centres
