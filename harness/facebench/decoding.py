"""From the bytes of a picture's file to its pixels. The content tells the format, not the name."""

import io
import re
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from facebench import limits
from facebench.errors import InputError
from facebench.extras import require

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
    "Tiff": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF....WEBP",
    "Avif": rb"....ftypavi[fs]",
    "Heif": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "Jpeg2K": rb"\xff\x4f\xff\x51|....jP  ",
    # TGA has no signature. These are the kinds of image and the depths that its header allows.
    "Tga": rb".(?:\x00[\x02\x03\x0a\x0b]|\x01[\x01\x02\x09\x0a]).{13}[\x01\x08\x10\x18\x20]",
}
_BINARY_PNM = re.compile(rb"P([56])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,9})" * 3 + rb"\s")


def format_of(head: bytes) -> str | None:
    """The format of a file that begins so, if it is a picture."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.S)), None)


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
                # The classic sets are thousands of these, whose bytes are already the pixels.
                return np.ndarray((height, width), np.uint8, content, header.end())
        return _with_pillow(content, name)
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise InputError(f"Cannot read the picture {name}: {str(error).rstrip('.')}.") from error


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


def _with_pillow(content: bytes, name: object) -> NDArray[Any]:
    from PIL import Image, ImageOps, UnidentifiedImageError

    plugin = format_of(content[:SIGNATURE_BYTES])
    if plugin is None:
        known = "PGM, PPM, TGA, PNG, JPEG, BMP, GIF, TIFF, WebP or HEIC"
        raise ValueError(f"it is damaged, or is not {known}" if content else "the file is empty")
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
            ImageOps.exif_transpose(image, in_place=True)
            return _pixels(image)


def _pixels(image: "Image.Image") -> NDArray[Any]:
    if not image.mode.startswith(("I", "F")):
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        return np.asarray(image if image.mode == mode else image.convert(mode))
    values = np.asarray(image)
    if image.mode == "F":
        if not (values.min() >= 0 and values.max() <= 1):
            raise ValueError("its floats are not in 0..1, so its white is unknown")
        return values
    if image.mode == "I" and image.format == "TIFF":
        raise ValueError("it holds signed or 32-bit integers, so its white is unknown")
    return values.astype(np.uint16)
