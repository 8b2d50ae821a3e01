"""Steps that change images. Each image's result must not depend on the rest of its batch."""

import typing
from abc import ABC, abstractmethod
from typing import Any

from facebench.contracts.arrays import Array
from facebench.contracts.draws import Draws


class Preprocessor(ABC):
    """Applied alike to training images, gallery and probes, after any perturbation."""

    @abstractmethod
    def apply(self, images: Array) -> Array:
        """Return a new batch. It may have another range or size, or a last axis of channels."""


class Perturbation(ABC):
    """Applied to probes only, after resizing.

    One that moves pixels also defines `transform`, as `Moves` has it.
    """

    @abstractmethod
    def apply(self, images: Array, draws: Draws) -> Array:
        """Return a new batch of the same shape, in 0..1. Take all randomness from `draws`."""


class Moves(typing.Protocol):
    """A perturbation that moves pixels, so that the marked faces of a photograph must follow."""

    def transform(self, shape: tuple[int, ...], draws: Draws) -> Array:
        """For a batch of this shape, (n, 2, 3): each takes a point (x, y, 1) to its new (x, y).

        Points count from the top left corner of the image. `draws` gives what it gives `apply`.
        """


class Sparse(typing.Protocol):
    """A perturbation whose levels differ in few pixels, so that a sweep can update its work."""

    def changes(self, earlier: Any, images: Array, draws: Draws) -> tuple[Array, Array] | None:
        """What turns the result of the `earlier` settings into this one's, on 8-bit `images`.

        Returns the distinct flat places and their 8-bit levels, or None if it cannot tell.
        """
