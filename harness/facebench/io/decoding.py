"""From the bytes of a picture's file to its pixels. The content tells the format, not the name."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facebench import limits
from facebench.errors import InputError, require
from facebench.io.tiff import TIFF_START, beyond_pillow, tiff_pixels, tiff_tags

if TYPE_CHECKING:
    from PIL import Image

SIGNATURE_BYTES = 32
# Pillow's plugins, by how their files begin. Only the one that is needed is imported.
_SIGNATURES = {
    "Ppm": rb"P[1-6]\s+[\d#]",
    "Png": rb"\x89PNG",
    "Jpeg": rb"\xff\xd8\xff",
    "Gif": rb"GIF8[79]a",
    "Bmp": rb"BM.{12}.\0\0\0",
    "Tiff": TIFF_START,
    "WebP": rb"RIFF....WEBP",
    "Avif": rb"....ftypavi[fs]",
    "Heif": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "Jpeg2K": rb"\xff\x4f\xff\x51|....jP  ",
    # TGA has no signature. These are the kinds of image and the depths that its header allows.
    "Tga": rb".(?:\x00[\x02\x03\x0a\x0b]|\x01[\x01\x02\x09\x0a]).{13}[\x01\x08\x10\x18\x20]",
}
_BINARY_PNM = re.compile(rb"P([56])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,9})" * 3 + rb"\s")
# What is found in place of a file that never arrived, by how it begins.
_STAND_INS = {
    rb"version https://git-lfs": "it is a Git LFS pointer, not the file itself. "
    "Run `git lfs pull` in a clone of its repository",
    rb"(?:\.\./)*(?:\.git)?/annex/": "it is a git-annex pointer, not the file itself. "
    "Run `git annex get` in a clone of its repository",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body)\b": "it is a web page (HTML), "
    "as a failed download or a sign-in leaves. Download the file itself",
    rb"\Z": "the file is empty. Copy or download it again",
}
_ORIENTATION = 274
# For each EXIF orientation, what turns stored pixels upright: whether to swap the axes, and then
# the steps down and across.
_TURNS = {
    2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


class Geometry(NamedTuple):
    """A picture's stored width and height, and its EXIF orientation."""

    width: int
    height: int
    orientation: int

    @property
    def turned(self) -> bool:
        return self.orientation in _TURNS

    def size(self, upright: bool) -> tuple[int, int]:
        swapped = upright and self.turned and _TURNS[self.orientation][0]
        return (self.height, self.width) if swapped else (self.width, self.height)


def format_of(head: bytes) -> str | None:
    """The format of a file that begins so, if it is a picture."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.S)), None)


def stand_in(head: bytes) -> str | None:
    """If a file that begins so only stands in for the real one: what it is, and the way out."""
    return next((cause for start, cause in _STAND_INS.items() if re.match(start, head)), None)


def decode(content: bytes, name: object, strict: bool = True) -> NDArray[Any]:
    """Pixels as (h, w) or (h, w, 3), upright: uint8, or uint16 or float32 if the file is deeper.

    Unless `strict`, a PGM or PPM with too many bytes is read as Pillow reads it, without complaint.
    """
    try:
        if header := _BINARY_PNM.match(content):
            kind, width, height, white = map(int, header.groups())
            limits.within(width * height, limits.MOST_PIXELS, "pixels", name)
            expected = width * height * (3 if kind == 6 else 1) * (2 if white > 255 else 1)
            if len(content) - header.end() != expected:
                _check_length(content, header.end(), expected, strict)
            elif kind == 5 and white == 255 and expected:
                # The classic sets are thousands of these, and Pillow takes 30 times as long.
                return np.ndarray((height, width), np.uint8, content, header.end())
        elif content[:2] == b"\xff\xd8" and (pixels := _plain_jpeg(content)) is not None:
            return pixels
        elif content[:2] in (b"II", b"MM") and beyond_pillow(tags := tiff_tags(content)):
            return _turned(tiff_pixels(content, tags, name), tags.get("Orientation", 1))
        return _with_pillow(content, name)
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise _unreadable(name, error) from error


def geometry(content: bytes, name: object) -> Geometry:
    """From the file's header alone."""
    try:
        if format_of(content[:SIGNATURE_BYTES]) == "Tiff":
            tags = tiff_tags(content)
            return Geometry(tags["ImageWidth"], tags["ImageLength"], tags.get("Orientation", 1))
        with _opened(content, name) as image:
            return Geometry(*image.size, image.getexif().get(_ORIENTATION, 1))
    except InputError:
        raise
    except Exception as error:
        raise _unreadable(name, error) from error


def as_stored(upright: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Undo the turn that `decode` gave a picture."""
    return _turned(upright, {6: 8, 8: 6}.get(orientation, orientation))


def _turned(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    swap, down, across = _TURNS.get(orientation, (False, 1, 1))
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across])


def _unreadable(name: object, error: Exception) -> InputError:
    return InputError(f"Cannot read the picture {name}: {str(error).rstrip('.')}.")


def _check_length(content: bytes, start: int, expected: int, strict: bool) -> None:
    found = len(content) - start
    if found < expected:
        raise ValueError(f"it is cut short, with {found:,} of its {expected:,} bytes of pixels")
    if strict and content[start - 1 : start + 1] == b"\r\n":
        raise ValueError(
            "its newlines were converted, as by a text-mode transfer or Git's autocrlf, "
            "which shifts the pixels. Get a fresh copy"
        )
    if strict and content[start + expected :].strip():
        raise ValueError(f"it has {found:,} bytes of pixels, and its header says {expected:,}")


def _plain_jpeg(content: bytes) -> NDArray[Any] | None:
    """Pillow's very pixels, in half its time on two cores. None for anything unusual."""
    at = 2
    while content[at : at + 2] != b"\xff\xda":  # Each segment before the pixels tells its length.
        if content[at : at + 1] != b"\xff" or content[at + 1 : at + 2] in b"\xe1\xff":
            return None  # EXIF or XMP, which may turn the picture, or else damage.
        at += 2 + int.from_bytes(content[at + 2 : at + 4])
    import simplejpeg

    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(content)
        if height * width > limits.MOST_PIXELS or space not in ("Gray", "YCbCr"):
            return None
        pixels: NDArray[Any] = simplejpeg.decode_jpeg(content, "GRAY" if space == "Gray" else "RGB")
    except (ValueError, KeyError):  # The latter is for a rare subsampling.
        return None
    return pixels[..., 0] if space == "Gray" else pixels


def _with_pillow(content: bytes, name: object) -> NDArray[Any]:
    from PIL import ImageOps

    with _opened(content, name) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            return np.asarray(image).astype(np.uint16)
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return np.asarray(image if image.mode == mode else image.convert(mode))


@contextmanager
def _opened(content: bytes, name: object) -> Iterator["Image.Image"]:
    from PIL import Image, UnidentifiedImageError

    plugin = format_of(content[:SIGNATURE_BYTES])
    if plugin is None:
        known = "PGM, PPM, TGA, PNG, JPEG, BMP, GIF, TIFF, WebP or HEIC"
        raise ValueError(stand_in(content) or f"it is damaged, or is not {known}")
    if plugin == "Heif":
        require("pillow_heif", "heic", f"Reading {name}").register_heif_opener()
    else:
        import_module(f"PIL.{plugin}ImagePlugin")
    formats = [plugin.upper().replace("2K", "2000")]
    # Pillow warns of odd metadata, and of sizes that are within our own limit.
    with warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(io.BytesIO(content), formats=formats)
        except UnidentifiedImageError as error:
            raise ValueError(f"its {formats[0]} header is damaged") from error
        except Image.DecompressionBombError as error:
            raise ValueError(f"it is over the limit of {limits.MOST_PIXELS:,} pixels") from error
        with image:
            limits.within(image.width * image.height, limits.MOST_PIXELS, "pixels", name)
            yield image
