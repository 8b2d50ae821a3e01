"""Linear templates from whitened features, after Hariharan, Malik and Ramanan (ECCV 2012)."""

from dataclasses import dataclass

import numpy as np

from facebench import Array


@dataclass(frozen=True, eq=False)
class Templates:
    """Each scores a window in standard deviations of the background, above its mean."""

    weights: Array  # (templates, features)
    offsets: Array

    def score(self, features: Array) -> Array:
        """(n, templates) for rows of features."""
        return features @ self.weights.T - self.offsets


class Background:
    """A Gaussian model of the features of what is no face."""

    def __init__(self, features: Array, ridge: float) -> None:
        self.mean = features.mean(axis=0)
        centred = features - self.mean
        self.covariance = centred.T @ centred / len(centred)
        loading = ridge * self.covariance.diagonal().mean()
        self.precision = np.linalg.inv(
            self.covariance + loading * np.eye(len(self.mean), dtype="f")
        )

    def templates(self, faces: Array) -> Templates:
        """Fisher's discriminant between the background and each row of features."""
        weights = (faces - self.mean) @ self.precision
        spread = np.sqrt((weights @ self.covariance * weights).sum(axis=1, keepdims=True))
        weights /= spread
        return Templates(weights, weights @ self.mean)


def looks(features: Array, count: int, shrink: float) -> Array:
    """Typical rows: the centres of at most `count` k-means clusters, drawn towards the mean."""
    mean = features.mean(axis=0)
    centred = features - mean
    centres = centred[:count]
    for _ in range(8):
        nearest = (centred @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        members = (np.unique(nearest)[:, None] == nearest).astype(np.float32)
        centres = members @ centred / members.sum(axis=1, keepdims=True)
    return mean + (1 - shrink) * centres
