"""What a recognizer may offer beyond distances. A command that needs a missing ability says so.

Nothing is subclassed or declared: an object has an ability if it has the methods.
"""

import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, runtime_checkable

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.recognizers import Model


@dataclass(frozen=True)
class Basis:
    """Directions in the space of images. They may be flat or have the images' shape."""

    axes: Array  # one for each basis image, strongest first, of any length
    mean: Array | None = None  # the origin, if it is not black
    noun: str = "Axis"  # what one of them is called
    first: int = 1  # the number of the first, if stronger ones were dropped
    owners: Array | None = None  # each one's label, if every person has a basis of their own


@runtime_checkable
class HasBasis(typing.Protocol):
    """A model or gallery that `facebench basis` can draw."""

    def basis(self) -> Basis: ...


@runtime_checkable
class Reconstructs(typing.Protocol):
    """A model that turns features back into images, for `reconstruct` and `morph`."""

    def embed(self, images: Array) -> Array:
        """(images, components), strongest first."""

    def reconstruct(self, features: Array) -> Array:
        """An image, flat or not, for each row. The rows may hold only the first k components."""


@runtime_checkable
class HasState(typing.Protocol):
    """A model that can be saved as plain arrays, so that a face space opens without a fit."""

    def state(self) -> Mapping[str, Array]:
        """Arrays of numbers or text, by names that are Python identifiers."""


@runtime_checkable
class HasVectors(typing.Protocol):
    """An embedder whose vectors were computed elsewhere. No picture is read for it.

    Its `embed` is given those vectors, as images of shape (1, length).
    """

    def vectors(self, faces: Faces, images: Array) -> tuple[Any, Array]:
        """The vectors, and the row of each of these images among them.

        They are a 2-D array, or an object with its `shape` that an array of rows can index.
        """


@runtime_checkable
class Restores(typing.Protocol):
    """The recognizer of a model that `HasState`."""

    def restore(self, state: Mapping[str, Array]) -> Model: ...
