"""Recognizers: settings are fitted into a model, which enrolls a gallery, which gives distances.

Images are read-only float32 batches, (n, h, w) or with a last axis of channels. Labels number
the people of a batch from 0 with no gaps.
"""

import typing
from abc import ABC
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, runtime_checkable

from facebench.contracts.arrays import Array
from facebench.contracts.frames import Frame
from facebench.errors import Skip


class Gallery(typing.Protocol):
    def distances(self, probes: Array) -> Array:
        """(probes, people): lower is closer, and column j is the person with label j."""


class Model(typing.Protocol):
    def enroll(self, images: Array, labels: Array) -> Gallery:
        """Take in the people to be recognised. They need not be those that were trained on."""


class Recognizer(ABC):  # noqa: B024 (either method may be the one that is overridden)
    """Override `fit` to learn from training images, or only `enroll` if nothing is learned."""

    # Ask for (n, h, w, 3) RGB batches.
    colour: ClassVar[bool] = False

    @property
    def frame(self) -> Frame | None:
        """The crop that it wants when there is a `--detector`. By default, that of `--size`."""
        return None

    @property
    def learns(self) -> bool:
        """Whether the results depend on the training images."""
        return type(self).fit is not Recognizer.fit

    @property
    def gram_only(self) -> bool:
        """Whether the distances depend on nothing but inner products between images.

        If so, the engine may pass float64 coordinates, (n, 1, k), that have the same inner
        products. One Gram matrix then serves every such recognizer, and every fold.
        """
        return False

    def fit(self, images: Array, labels: Array) -> Model:
        """Return the fitted state as a new object. Raise `Skip` if the settings do not apply."""
        return self

    def enroll(self, images: Array, labels: Array) -> Gallery:
        raise NotImplementedError("define enroll(), or a fit() that returns a model which has it")


@runtime_checkable
class FitsMany(typing.Protocol):
    """A recognizer that serves many settings from one fit."""

    @classmethod
    def fit_many(
        cls, settings: Sequence[Self], images: Array, labels: Array
    ) -> Sequence[Model | Skip]:
        """For each of `settings`, what its `fit` would return or raise."""


@dataclass(frozen=True)
class Matches:
    distances: Array
    # From one label for each probe, to the index of that person's nearest gallery image.
    nearest_images: Callable[[Array], Array] | None = None


@runtime_checkable
class MatchesImages(typing.Protocol):
    """A gallery that can tell which of its images matched."""

    def match(self, probes: Array) -> Matches: ...
