"""The one image reader, and conversions between stored pixels and what plugins see."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np
import xxhash
from numpy.typing import NDArray

from facebench.errors import InputError
from facebench.io.decoding import decode
from facebench.io.sources import Folder, Source, read_file, stamp_of

Array = NDArray[Any]


def read_image(path: Path) -> Array:
    """The pixels of a file, upright: (h, w) if grey, else (h, w, 3). `to_unit` scales them."""
    return decode(read_file(path), path)


def pictures_under(folder: Path) -> list[Path]:
    """The pictures in a folder tree, in natural order, damaged ones included."""
    return [folder / name for name in Folder(folder).pictures()]


class ImageFiles(Sequence[Array]):
    """Pictures that are read on demand. `read` turns one of `paths` into its pixels.

    With the default reader, they are decoded on every core, and once for all runs.
    """

    def __init__(self, paths: Sequence[Any], read: Callable[[Any], Array] = read_image) -> None:
        self.paths, self._read = paths, read
        self._source: Source | None = None
        self.strict = True

    @classmethod
    def within(cls, source: Source, names: Sequence[str], strict: bool = True) -> "ImageFiles":
        files = cls(names, partial(source.image, strict=strict))
        files._source, files.strict = source, strict
        return files

    @property
    def plain(self) -> bool:
        """Whether each picture is just the decoding of its `content`."""
        return self._source is not None or self._read is read_image

    @property
    def portable(self) -> bool:
        """Whether another process can read them too."""
        return self._read is read_image or isinstance(self._source, Folder)

    def content(self, at: int) -> tuple[bytes, str]:
        """A file's bytes, and its name for messages."""
        name = self.paths[at]
        if self._source:
            return self._source.read(name), f"{self._source.path}{os.sep}{name}"
        return read_file(name), str(name)

    def stamp(self, at: int) -> int | None:
        return self._source.stamp(self.paths[at]) if self._source else stamp_of(self.paths[at])

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Array]:
        return map(self._read, self.paths)

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> "ImageFiles": ...
    def __getitem__(self, index: int | slice) -> "Array | ImageFiles":
        if isinstance(index, slice):
            return ImageFiles(self.paths[index], self._read)
        return self._read(self.paths[index])


def stored_form(image: Array, name: str) -> Array:
    """One image in its most compact form, so that equal pictures have equal bytes."""
    if not image.size or not (image.ndim == 2 or image.shape[2:] == (3,)):
        raise InputError(f"{name} has shape {image.shape}; an image is (h, w) or (h, w, 3).")
    if image.dtype != np.uint8:
        if image.dtype != np.uint16 and not (image.min() >= 0 and image.max() <= 1):
            raise InputError(
                f"{name} holds {image.dtype} from {image.min():g} to {image.max():g}. "
                "Pass uint8, uint16, or floats in 0..1 (divide by 255)."
            )
        image = to_unit(image) if image.dtype == np.uint16 else image.astype(np.float32)
        # Rounding is allowed for: v / 255 and v * (1 / 255) are the same grey level.
        scaled = image * np.float32(255)
        if np.abs(scaled - (levels := np.rint(scaled))).max() < 1e-4:
            image = levels.astype(np.uint8)
    if image.ndim == 3 and all(np.array_equal(image[..., 0], image[..., at]) for at in (1, 2)):
        image = image[..., 0]
    return np.ascontiguousarray(image)


def fingerprint(stored: Array) -> str:
    """The size and a digest of a `stored_form`, such as "92x112:1f0e5c6b2a9d8374"."""
    return f"{stored.shape[1]}x{stored.shape[0]}:{xxhash.xxh3_64_hexdigest(stored.data)}"


def to_unit(pixels: Array) -> Array:
    """float32 in 0..1, from uint8, uint16, or floats that are already so."""
    if pixels.dtype.kind == "u":
        return np.divide(pixels, np.float32(np.iinfo(pixels.dtype).max), dtype=np.float32)
    return pixels.astype(np.float32, copy=False)


def to_grey(pixels: Array) -> Array:
    """One picture as (h, w), by Pillow's `L` conversion."""
    if pixels.ndim == 2:
        return pixels
    if pixels.dtype == np.uint8:
        from PIL import Image

        return np.asarray(Image.fromarray(pixels).convert("L"))
    return to_unit(pixels) @ np.array([0.299, 0.587, 0.114], np.float32)


def to_colour(pixels: Array) -> Array:
    """One picture as (h, w, 3)."""
    return pixels if pixels.ndim == 3 else np.repeat(pixels[..., None], 3, axis=2)


def resize(pixels: Array, size: tuple[int, int]) -> Array:
    """One picture at (width, height), by Pillow's bilinear filter, which antialiases."""
    if pixels.shape[1::-1] == tuple(size):
        return pixels
    from PIL import Image

    if pixels.dtype != np.uint8:
        pixels = to_unit(pixels)
        if pixels.ndim == 3:
            return np.dstack([resize(plane, size) for plane in np.moveaxis(pixels, 2, 0)])
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


def resize_all(pictures: Sequence[Array], size: tuple[int, int]) -> Sequence[Array]:
    """`resize` for each. Many grey ones of one size take two thirds of the time."""
    fours = len(pictures) // 4
    alike = all(x.shape == pictures[0].shape and x.dtype == np.uint8 for x in pictures)
    if not (fours and alike and pictures[0].ndim == 2) or pictures[0].shape[::-1] == tuple(size):
        return [resize(each, size) for each in pictures]
    from PIL import Image

    # They go as the four bands of one picture. Pillow resizes across and then down, so they lie
    # one below the other for the first pass, and side by side for the second.
    (width, height), (rows, columns) = size, pictures[0].shape
    bands = np.array(pictures[: 4 * fours]).reshape(4, -1, columns)
    tall = Image.merge("CMYK", [Image.fromarray(band) for band in bands])
    narrow = np.asarray(tall.resize((width, tall.height), Image.Resampling.BILINEAR))
    beside = narrow.reshape(fours, rows, -1).transpose(1, 0, 2).tobytes()
    wide = Image.frombuffer("CMYK", (fours * width, rows), beside, "raw", "CMYK", 0, 1)
    small = np.asarray(wide.resize((wide.width, height), Image.Resampling.BILINEAR))
    small = small.reshape(height, fours, width, 4).transpose(3, 1, 0, 2).reshape(-1, height, width)
    return [*small, *(resize(each, size) for each in pictures[4 * fours :])]
