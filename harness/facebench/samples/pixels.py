"""Where a run keeps its images: as one array while that is small, and else in a temporary file."""

import math
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
import xxhash

from facebench.contracts.arrays import Array, read_only
from facebench.errors import InputError
from facebench.images import stored_form, to_unit

_MOST_RESIDENT_BYTES = 256 << 20
_NO_MARKS = np.zeros(0, np.uint64)


class Images(ABC):
    """Images in their stored form, by their index in a dataset."""

    key: str  # tells them from any others
    values: int  # in one image. Images of unequal size give more than any batch holds.
    marks: Array  # Empty, or for each image a number that tells it apart: 0 if it was not read.

    @abstractmethod
    def __len__(self) -> int: ...

    def acquired(self, images: Array) -> Array:
        """A mask of those among these that are not a failure to acquire."""
        return np.ones(len(images), bool)

    @abstractmethod
    def __getitem__(self, images: Array) -> Array: ...


def salted(marks: Array, change: str) -> Array:
    """The marks of images that have all been changed in one way."""
    return np.where(marks, marks ^ np.uint64(xxhash.xxh3_64_intdigest(change.encode())), marks)


class Pixels(Images):
    """Images of one size, (n, h, w) or (n, h, w, 3): uint8 where that is lossless, else float32."""

    def __init__(self, array: Array, key: str = "", marks: Array = _NO_MARKS) -> None:
        self.marks, self.values = marks, math.prod(array.shape[1:])
        self.key, self.shape, self.dtype = key, array.shape[1:], array.dtype
        self._array: Array | None = array
        self._file: BinaryIO | None = None
        self._reading = threading.Lock()  # The threads that feed workers share the file's position.
        self._rows = np.arange(len(array))

    @classmethod
    def blank(cls, used: Array, like: Array) -> "Pixels":
        """Room for the images of a mask. The others take none, and must not be asked for."""
        shape = int(used.sum()), *like.shape
        if shape[0] * like.nbytes <= _MOST_RESIDENT_BYTES:
            pixels = cls(np.zeros(shape, like.dtype))
        else:
            pixels = cls(np.broadcast_to(like, shape))
            pixels._array, pixels._file = None, tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        pixels._rows = (np.cumsum(used) - 1).clip(0)
        return pixels

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, images: Array) -> Array:
        if self._array is not None:
            return self._array.take(self._rows[images], axis=0)
        batch = np.zeros((len(images), *self.shape), self.dtype)
        with self._reading:
            for image, row in zip(batch, self._rows[images].tolist(), strict=True):
                self._at(row).readinto(image.data.cast("B"))  # type: ignore[attr-defined]
        return batch

    def put(self, places: Array, images: Array) -> None:
        if images.dtype != self.dtype == np.uint8:  # The first deep picture makes all deep.
            deep = Pixels.blank(used := np.diff(self._rows, prepend=-1) > 0, images[0])
            for place in np.flatnonzero(used)[:, None]:
                deep.put(place, self[place])
            vars(self).update(vars(deep))
        images = images if images.dtype == self.dtype else to_unit(images)
        if self._array is not None:
            self._array[self._rows[places]] = images
            return
        try:
            for row, image in zip(self._rows[places].tolist(), images, strict=True):
                if self._at(row).write(image.tobytes()) != image.nbytes:
                    raise OSError("it is full")
        except OSError as error:
            raise InputError(
                f"Cannot keep the images in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Choose a smaller --size, or another folder with TMPDIR."
            ) from error

    def keeping(self, kept: Array, key: str, marks: Array) -> "Pixels":
        """The images of a mask, numbered afresh. No pixel is copied."""
        some = object.__new__(Pixels)
        vars(some).update(vars(self), key=key, marks=marks, _rows=self._rows[kept])
        return some

    def held(self) -> Array:
        """Only the images that there was room for, with no copy where that can be avoided."""
        if self._array is not None:
            return self._array
        return self[np.flatnonzero(np.diff(self._rows, prepend=-1))]

    def whole(self) -> Array:
        if self._array is not None and len(self._array) == len(self):
            return read_only(self._array)
        return self[np.arange(len(self))]

    def _at(self, row: int) -> BinaryIO:
        assert self._file
        self._file.seek(row * self.values * self.dtype.itemsize)
        return self._file

    def __reduce__(self) -> tuple[Any, ...]:
        return Pixels, (self.whole(), self.key, self.marks)


@dataclass(eq=False)
class Photos(Images):
    """Images of any size, each read when it is asked for."""

    images: Array | Sequence[Array]
    key: str
    by_name: bool = False  # whether another process on this machine can read them as they are
    marks: Array = field(default_factory=_NO_MARKS.copy)
    places: Array | None = None  # in `images`, if only some of those are meant

    values = 1 << 40

    def __len__(self) -> int:
        return len(self.images if self.places is None else self.places)

    def __getitem__(self, images: Array) -> Array:
        (at,) = (images if self.places is None else self.places[images]).tolist()
        return stored_form(np.asarray(self.images[at]), f"image {at + 1}")[None]

    def in_memory(self) -> "Photos":
        return Photos(
            [self[np.array([at])][0] for at in range(len(self))], self.key, True, self.marks
        )
