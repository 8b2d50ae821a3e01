"""Steps that change images. Each image's result must not depend on the rest of its batch."""

from abc import ABC, abstractmethod

from facebench.contracts.arrays import Array
from facebench.contracts.draws import Draws


class Preprocessor(ABC):
    """Applied alike to training images, gallery and probes, after any perturbation."""

    @abstractmethod
    def apply(self, images: Array) -> Array:
        """Return a new batch. It may have another range or size, or a last axis of channels."""


class Perturbation(ABC):
    """Applied to probes only, after resizing."""

    @abstractmethod
    def apply(self, images: Array, draws: Draws) -> Array:
        """Return a new batch of the same shape, in 0..1. Take all randomness from `draws`."""
