"""Recognizers that turn each image into a vector, and match the nearest."""

from abc import abstractmethod

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.matching import NearestGallery, Pairwise
from facebench.contracts.recognizers import Gallery, Recognizer


class Embedder(Recognizer):
    """Define `embed`; enrolment and matching are supplied. Set `metric` to change the distance."""

    metric: str | Pairwise = "l2"

    @abstractmethod
    def embed(self, images: Array) -> Array:
        """One vector of features for each image, whatever else is in the batch."""

    def enroll(self, images: Array, labels: Array) -> Gallery:
        return NearestGallery(self.embed, images, labels, self.metric)


class Projection(Embedder):
    """A fitted linear face space: the features are `axes @ (image - mean)`."""

    def __init__(self, mean: Array, axes: Array, metric: str = "l2") -> None:
        self.mean, self.axes, self.metric = mean, axes, metric
        self._origin = axes @ mean
        self._last: tuple[Array, Array] | None = None

    def embed(self, images: Array) -> Array:
        return linalg.inner_products(linalg.flatten(images), self.axes) - self._origin

    def part(self, kept: slice, metric: str = "l2") -> "Projection":
        """The space of some of the axes. All parts share one projection of each batch."""
        return _Part(self, kept, metric)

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
