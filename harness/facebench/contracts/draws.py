"""Random numbers that belong to an image, not to the batch that it arrives in."""

import zlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array, read_only


class Draws:
    """One seeded stream for each image of a batch.

    The streams depend on the seed, the repeat, the step's name and the image. They do not depend
    on the step's parameters, so a sweep turns up the same noise rather than drawing new noise.
    """

    def __init__(self, images: Iterable[int], seed: int = 0, repeat: int = 0, step: str = ""):
        self._keys = [(seed, repeat, zlib.crc32(step.encode()), int(image)) for image in images]
        self._calls = 0
        self._drawn: dict[tuple[Any, ...], Array] = {}

    def uniform(self, *shape: int) -> Array:
        """Read-only float32 in [0, 1), of shape (images, *shape)."""
        return self._draw("uniform", shape, lambda stream: stream.random(shape, np.float32))

    def normal(self, *shape: int) -> Array:
        """Read-only standard normal float32, of shape (images, *shape)."""
        return self._draw("normal", shape, lambda stream: stream.standard_normal(shape, np.float32))

    def ranked(self, *shape: int) -> tuple[Array, Array]:
        """The whole batch's numbers of `uniform` in rising order, and their flat places."""
        key, drawn = (self._calls, "ranked", shape), self.uniform(*shape).ravel()
        if key not in self._drawn:
            # Such floats sort as their bits do, and one sort is far quicker than an argsort.
            both = drawn.view(np.uint32).astype(np.uint64) << 32 | np.arange(
                len(drawn), dtype=np.uint64
            )
            both.sort()
            self._drawn[key] = np.array([both >> 32, both], np.uint32)
        return self._drawn[key][0].view(np.float32), self._drawn[key][1]

    def generators(self) -> "list[np.random.Generator]":
        """A NumPy generator for each image, for any other distribution."""
        self._calls += 1
        return [np.random.default_rng((*key, self._calls)) for key in self._keys]

    def rewind(self) -> None:
        """Start again. The same calls then give the same numbers, without drawing them anew."""
        self._calls = 0

    @property
    def nbytes(self) -> int:
        return sum(drawn.nbytes for drawn in self._drawn.values())

    def _draw(
        self, kind: str, shape: tuple[int, ...], draw: "Callable[[np.random.Generator], Array]"
    ) -> Array:
        key = (self._calls, kind, shape)
        if key in self._drawn:
            self._calls += 1
        else:
            self._drawn[key] = read_only(np.array([draw(each) for each in self.generators()]))
        return self._drawn[key]
