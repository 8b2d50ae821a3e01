"""Recognizers that turn each image into a vector, and match the nearest."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from facebench import linalg
from facebench.contracts.abilities import Basis
from facebench.contracts.arrays import Array
from facebench.contracts.matching import NearestGallery, Pairwise
from facebench.contracts.recognizers import Gallery, Recognizer


class Embedder(Recognizer):
    """Define `embed`; enrolment and matching are supplied. Set `metric` to change the distance."""

    metric: str | Pairwise = "l2"

    @abstractmethod
    def embed(self, images: Array) -> Array:
        """One vector of features for each image, whatever else is in the batch.

        A vector of NaN says that the image has none, which counts as a failure to acquire.
        """

    @property
    def distance(self) -> str | Pairwise:
        """Override this in place of `metric` where that is a parameter with other names."""
        return self.metric

    def admit(self, count: int) -> None:
        """Raise `Skip` for a gallery of too many images, before any is embedded."""

    def enroll(self, images: Array, labels: Array) -> Gallery:
        self.admit(len(images))
        return NearestGallery(self.embed, images, labels, self.distance)


class Projection(Embedder):
    """A fitted linear face space: the features are `axes @ (image - mean)`.

    It has every ability of a model: basis images, reconstruction, and state as arrays.
    """

    _noun, _first = "Axis", 1

    def __init__(self, mean: Array, axes: Array, metric: str = "l2") -> None:
        self.mean, self.axes, self.metric = mean, axes, metric
        self._origin = axes @ mean
        self._last: tuple[Array, Array] | None = None

    def embed(self, images: Array) -> Array:
        return linalg.inner_products(linalg.flatten(images), self.axes) - self._origin

    def part(self, kept: slice, metric: str = "l2") -> "Projection":
        """The space of some of the axes. All parts share one projection of each batch."""
        return _Part(self, kept, metric)

    def named(self, noun: str, first: int = 1) -> Self:
        """Say what an axis is called in pictures, and the number of the first."""
        self._noun, self._first = noun, first
        return self

    def basis(self) -> Basis:
        return Basis(self.axes, self.mean, self._noun, self._first)

    def reconstruct(self, features: Array) -> Array:
        """The images with these leading features that are nearest to the mean."""
        # Whitened axes are not of unit length, and Fisher's are not orthogonal, so
        # `features @ axes` would be wrong. Least squares is right for all.
        axes = self.axes[: features.shape[1]]
        lengths = np.linalg.norm(axes, axis=1)
        units, along = linalg.unit_rows(axes), features / np.where(lengths > 0, lengths, 1)
        return self.mean + np.linalg.lstsq(units @ units.T, along.T)[0].T @ units

    def state(self) -> dict[str, Array]:
        words = {"metric": self.metric, "noun": self._noun, "first": self._first}
        return {"mean": self.mean, "axes": self.axes} | {k: np.array(v) for k, v in words.items()}

    @staticmethod
    def restore(state: Mapping[str, Array]) -> "Projection":
        """The inverse of `state`, for a recognizer to offer as its own `restore`."""
        space = Projection(state["mean"], state["axes"], str(state["metric"]))
        return space.named(str(state["noun"]), int(state["first"]))

    def _embed_once(self, images: Array) -> Array:
        if self._last is None or self._last[0] is not images or images.flags.writeable:
            self._last = images, self.embed(images)
        return self._last[1]


class _Part(Projection):
    def __init__(self, whole: Projection, kept: slice, metric: str) -> None:
        super().__init__(whole.mean, whole.axes[kept], metric)
        self._whole, self._kept = whole, kept

    def embed(self, images: Array) -> Array:
        return self._whole._embed_once(images)[:, self._kept]
