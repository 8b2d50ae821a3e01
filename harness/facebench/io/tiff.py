"""The TIFFs that Pillow refuses or misreads: odd depths, deep colour, floats and WhiteIsZero.

Pillow still unpacks their bytes. tifffile would need imagecodecs for LZW or 12 bits.
"""

import io
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facebench import limits

TIFF_START = rb"II[*+]\0|MM\0[*+]"
# None, LZW, Deflate (twice), PackBits, LZMA and Zstandard: these take no notice of what a byte is.
_TIFF_BYTE_COMPRESSIONS = (1, 5, 8, 32946, 32773, 34925, 50000)


def tiff_tags(content: bytes) -> dict[str, Any]:
    """Those of the first page, by name."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    if re.match(TIFF_START, content) and len(content) > 16:
        if content.startswith(b"MM\0+"):
            raise ValueError("it is a big-endian BigTIFF. Save it as a plain TIFF or a PNG")
        directory = ImageFileDirectory_v2(content[: 16 if content[2:3] == b"+" else 8])
        file = io.BytesIO(content)
        file.seek(directory.next)
        with warnings.catch_warnings(action="ignore"):
            directory.load(file)
            tags = {str(name): value for name, value in directory.named().items()}
        if {"ImageWidth", "ImageLength"} <= tags.keys():
            return tags
    raise ValueError("its TIFF header is damaged")


def beyond_pillow(tags: Mapping[str, Any]) -> bool:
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


def tiff_pixels(content: bytes, tags: Mapping[str, Any], name: object) -> NDArray[Any]:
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
