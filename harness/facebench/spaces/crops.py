"""The faces that a face space is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.errors import InputError
from facebench.images import to_unit
from facebench.linalg import compact
from facebench.samples.labels import numbered
from facebench.samples.loading import Loaded


@dataclass(frozen=True, eq=False)
class Crops:
    """Each field has one entry for each crop."""

    pixels: Array  # (n, h, w) or (n, h, w, 3): uint8, or float32 in 0..1
    subjects: Array
    names: Array
    trained: Array  # whether the recognizer learns from it
    enrolled: Array  # whether it is in the gallery
    aspects: Array  # the height over the width that its source had before it was resized

    @classmethod
    def of(cls, data: Loaded, aspect: float | None = None) -> Self:
        """All images of a dataset, to be trained on and enrolled."""
        (pixels,), census = (each.whole() for each in data.pixels.values()), data.census
        count, height, width = pixels.shape[:3]
        texts = np.array(census.people)[census.labels], np.array(census.names)
        every = np.ones(count, bool)
        return cls(pixels, *texts, every, every, np.full(count, aspect or height / width))

    def used(self, *, trained: bool, enrolled: bool) -> Self:
        roles = np.full(len(self), trained), np.full(len(self), enrolled)
        return replace(self, trained=roles[0], enrolled=roles[1])

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, chosen: Array) -> "Crops":
        if chosen.dtype == bool and chosen.all():
            return self
        return Crops(*(column[chosen] for column in self._columns))

    @property
    def size(self) -> Size:
        return Size(self.pixels.shape[2], self.pixels.shape[1])

    @property
    def colour(self) -> bool:
        return self.pixels.ndim == 4

    @cached_property
    def people(self) -> tuple[str, ...]:
        """Those who are enrolled, in natural order."""
        return self.labelled(np.flatnonzero(self.enrolled))[0]

    def labelled(self, chosen: Array) -> tuple[tuple[str, ...], Array]:
        """The people among some crops, in natural order, and each crop's index into them."""
        return numbered(self.subjects[chosen])

    @staticmethod
    def joined(parts: "Sequence[Crops]") -> "Crops":
        if len(parts) == 1:
            return parts[0]
        if len({part.pixels.dtype for part in parts}) > 1:
            parts = [replace(part, pixels=to_unit(part.pixels)) for part in parts]
        return Crops(*map(np.concatenate, zip(*(part._columns for part in parts), strict=True)))

    def distinct(self) -> "Crops":
        """Each picture once, in all its roles. A copy would match itself, and spoil calibration."""
        firsts: dict[bytes, int] = {}
        trained, enrolled = self.trained.copy(), self.enrolled.copy()
        for at, pixels in enumerate(self.pixels):
            first = firsts.setdefault(xxhash.xxh3_128_digest(pixels.tobytes()), at)
            if self.subjects[first] != self.subjects[at]:
                raise InputError(
                    f"{self.names[at]} is the same picture as {self.names[first]}, so it cannot "
                    f"show both {self.subjects[at]} and {self.subjects[first]}."
                )
            trained[first] |= trained[at]
            enrolled[first] |= enrolled[at]
        merged = replace(self, pixels=compact(self.pixels), trained=trained, enrolled=enrolled)
        return merged[np.isin(np.arange(len(self)), list(firsts.values()))]

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.pixels, self.subjects, self.names, self.trained, self.enrolled, self.aspects


def is_blank(pixels: Array) -> bool:
    """Whether a crop is of one colour, to within two grey levels. Such a one is near the mean."""
    return bool(np.ptp(to_unit(pixels), axis=(0, 1)).max() < 2.5 / 255)
