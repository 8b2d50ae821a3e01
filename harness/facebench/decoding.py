"""From the bytes of a picture's file to its pixels. The content tells the format, not the name."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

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
# None, LZW, Deflate (twice), PackBits, LZMA and Zstandard: these take no notice of what a byte is.
_TIFF_BYTE_COMPRESSIONS = (1, 5, 8, 32946, 32773, 34925, 50000)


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
                # The classic sets are thousands of these, whose bytes are already the pixels.
                return np.ndarray((height, width), np.uint8, content, header.end())
        elif content[:2] in (b"II", b"MM") and _beyond_pillow(tags := _tiff_tags(content)):
            return _turned(_tiff_pixels(content, tags, name), tags.get("Orientation", 1))
        return _with_pillow(content, name)
    except InputError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise _unreadable(name, error) from error


def geometry(content: bytes, name: object) -> Geometry:
    """From the file's header alone."""
    try:
        if format_of(content[:SIGNATURE_BYTES]) == "Tiff":
            tags = _tiff_tags(content)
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


def _tiff_tags(content: bytes) -> dict[str, Any]:
    """Those of the first page, by name."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    if format_of(content[:SIGNATURE_BYTES]) == "Tiff" and len(content) > 16:
        if content.startswith(b"MM\0+"):
            raise ValueError("it is a big-endian BigTIFF. Save it as a plain TIFF or a PNG")
        directory = ImageFileDirectory_v2(content[: 16 if content[2:3] == b"+" else 8])
        file = io.BytesIO(content)
        file.seek(directory.next)
        with warnings.catch_warnings(action="ignore"):
            directory.load(file)
            tags = directory.named()
        if {"ImageWidth", "ImageLength"} <= tags.keys():
            return tags
    raise ValueError("its TIFF header is damaged")


def _beyond_pillow(tags: Mapping[str, Any]) -> bool:
    """Pillow refuses many depths of TIFF, and takes others with a wrong white, sign or polarity."""
    depths, kinds = set(tags.get("BitsPerSample", (1,))), set(tags.get("SampleFormat", (1,)))
    colours = tags.get("PhotometricInterpretation")
    advice = "Save it with 8 or 16 unsigned bits, as grey or RGB, and LZW or no compression"
    if tags.get("NewSubfileType", 0) & 1:
        raise ValueError(f"its first page is only a preview, as in a camera's raw file. {advice}")
    if len(depths) > 1 or len(kinds) > 1:
        raise ValueError(f"its channels differ in depth or type. {advice}")
    if kinds != {3} and (kinds != {1} or max(depths) > 16):
        raise ValueError(f"it holds signed or 32-bit integers, so its white is unknown. {advice}")
    if colours is None:
        raise ValueError(f"it does not say whether 0 is black or white. {advice}")
    if colours in (0, 1, 2) and tags.get("Compression", 1) in _TIFF_BYTE_COMPRESSIONS:
        return depths != {8} or colours == 0
    if max(depths) > 8:
        raise ValueError(f"its colours or compression cannot be read at this depth. {advice}")
    return False


def _tiff_pixels(content: bytes, tags: Mapping[str, Any], name: object) -> NDArray[Any]:
    """A grey or RGB TIFF, as it is stored."""
    width, height = tags["ImageWidth"], tags["ImageLength"]
    channels, bits = tags.get("SamplesPerPixel", 1), tags.get("BitsPerSample", (1,))[0]
    planes = channels if tags.get("PlanarConfiguration") == 2 else 1
    piece = "Tile" if "TileOffsets" in tags else "Strip"
    across = tags.get("TileWidth", width)
    down = tags.get("TileLength") or min(tags.get("RowsPerStrip", height), height)
    limits.within(max(width, across) * max(height, down), limits.MOST_PIXELS, "pixels", name)
    tops, lefts = range(0, height, down), range(0, width, across)
    spans = list(zip(tags[f"{piece}Offsets"], tags[f"{piece}ByteCounts"], strict=True))
    if len(spans) < planes * len(tops) * len(lefts) or max(map(sum, spans)) > len(content):
        raise ValueError("it is cut short")
    pieces = (content[start : start + length] for start, length in spans)

    def samples(top: int) -> NDArray[Any]:
        shape = (min(down, height - top), across, channels // planes)
        return _tiff_samples(next(pieces), tags, shape, ">" if content[:2] == b"MM" else "<")

    values = np.dstack(
        [np.vstack([np.hstack([samples(y) for _ in lefts]) for y in tops]) for _ in range(planes)]
    )
    colours = tags["PhotometricInterpretation"]
    values = values[:, :width, :3] if colours == 2 else values[:, :width, 0]
    white = 1 if values.dtype.kind == "f" else 2**bits - 1
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError("its floats are not in 0..1, so its white is unknown. Scale them to 0..1")
    if colours == 0:
        values = white - values
    if 8 % bits == 0:
        return (values * (255 // white)).astype(np.uint8)
    return values if white == 65535 else (values / white).astype(np.float32)


def _tiff_samples(
    piece: bytes, tags: Mapping[str, Any], shape: tuple[int, int, int], byte_order: str
) -> NDArray[Any]:
    """The numbers of one strip or tile, as (rows, columns, channels)."""
    from PIL import Image
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    rows, columns, channels = shape
    bits, count = tags.get("BitsPerSample", (1,))[0], columns * channels
    # Pillow unpacks the bytes when they are presented as an 8-bit grey TIFF of one strip.
    compression, bit_order = tags.get("Compression", 1), tags.get("FillOrder", 1)
    header, file = ImageFileDirectory_v2(), io.BytesIO()
    header.update({256: -(-count * bits // 8), 257: rows, 258: 8, 259: compression, 262: 1})
    header.update({266: bit_order, 273: 0, 278: rows, 279: len(piece)})
    header.save(file)
    file.write(piece)
    with warnings.catch_warnings(action="ignore"), Image.open(file, formats=["TIFF"]) as image:
        packed = np.asarray(image)
    kind = "f" if tags.get("SampleFormat", (1,))[0] == 3 else "u"
    predictor = tags.get("Predictor", 1) if compression not in (1, 32773) else 1
    if predictor not in (1, 3 if kind == "f" else 2) or (bits % 8 and predictor != 1):
        raise ValueError(f"its predictor, {predictor}, cannot be read. Save it without one")
    if bits % 8:
        digits = np.unpackbits(packed, axis=1, count=count * bits).reshape(*shape, bits)
        return digits @ (1 << np.arange(bits, dtype=np.uint16)[::-1])
    if predictor == 3:  # Differences of bytes, with each row's most significant bytes first.
        summed = packed.reshape(rows, -1, channels).cumsum(axis=1, dtype=np.uint8)
        packed, byte_order = summed.reshape(rows, -1, count).swapaxes(1, 2).copy(), ">"
    dtype = f"{kind}{bits // 8}"
    values = packed.view(byte_order + dtype).reshape(shape).astype(dtype)
    return values.cumsum(axis=1, dtype=dtype) if predictor == 2 else values
