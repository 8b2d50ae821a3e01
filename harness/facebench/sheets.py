"""Drawing pictures: sheets of labelled faces, and boxes and heat maps on photographs."""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from facebench.errors import InputError
from facebench.escaping import harmless
from facebench.images import Array, resize, to_grey, to_unit
from facebench.io.writing import PICTURE, Signature, Writer, signed

_GAP, _LINE, _TITLE = 10, 16, 30


@dataclass(frozen=True)
class Tile:
    pixels: NDArray[Any]
    label: str = ""  # may have several lines
    frame: str | None = None  # a colour, such as "#d55e00"


def displayable(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """8-bit grey or RGB. Values outside 0..1 are stretched, and other channels lie side by side."""
    if pixels.ndim == 3 and pixels.shape[2] != 3:
        pixels = np.hstack(list(np.moveaxis(pixels, 2, 0)))
    values = to_unit(pixels)
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > 1:
        values = (values - low) / (high - low or 1)
    return np.rint(255 * values).astype(np.uint8)


@cache
def font(size: int = 12) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which has accents. It comes with matplotlib, which need not be imported."""
    from importlib.util import find_spec

    package = find_spec("matplotlib")
    assert package and package.origin
    folder = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(folder / "DejaVuSans.ttf", size)


def sheet(rows: Sequence[Sequence[Tile]], title: str = "", height: int = 128) -> Image.Image:
    """Rows of tiles, each scaled to `height` pixels, with its label underneath."""
    title = harmless(title)
    rows = [[replace(tile, label=harmless(tile.label)) for tile in row] for row in rows]
    scaled = [[_scaled(tile, height) for tile in row] for row in rows]
    lines = [line for row in rows for tile in row for line in tile.label.splitlines()]
    # Columns widen for their labels, up to a point. Longer labels lose their start.
    text_width = min(max((font().getlength(line) for line in lines), default=0), 1.75 * height)
    width = math.ceil(max([text_width, *(image.width for row in scaled for image in row)]))
    steps = [
        height + _GAP + 3 + _LINE * max((len(tile.label.splitlines()) for tile in row), default=0)
        for row in rows
    ]
    top = _GAP + (_TITLE if title else 0)
    across = max(max(map(len, rows), default=0) * (width + _GAP), font(15).getlength(title) + _GAP)
    canvas = Image.new("RGB", (math.ceil(across) + _GAP, top + sum(steps)), "white")
    draw = ImageDraw.Draw(canvas)
    draw.text((_GAP, _GAP), title, "black", font(15))
    for row, images, step in zip(rows, scaled, steps, strict=True):
        for column, (tile, image) in enumerate(zip(row, images, strict=True)):
            middle = _GAP + column * (width + _GAP) + width // 2
            left = middle - image.width // 2
            canvas.paste(image, (left, top))
            if tile.frame:
                box = (left - 3, top - 3, left + image.width + 2, top + height + 2)
                draw.rectangle(box, outline=tile.frame, width=3)
            for at, line in enumerate(tile.label.splitlines()):
                place = (middle, top + height + 4 + at * _LINE)
                draw.text(place, _shortened(line, width), "black", font(), anchor="ma")
        top += step
    return canvas


def _scaled(tile: Tile, height: int) -> Image.Image:
    image = Image.fromarray(displayable(tile.pixels))
    # Enlarged pixels stay square, so that the picture shows what the method saw.
    method = Image.Resampling.NEAREST if height >= 2 * image.height else Image.Resampling.BILINEAR
    return image.resize((max(round(image.width * height / image.height), 1), height), method)


def _shortened(line: str, width: int) -> str:
    while len(line) > 2 and font().getlength(line) > width:
        line = "\u2026" + line[2:]
    return line


def picture_format(path: Path) -> str:
    """Pillow's name for the format of a file. Call it early, so that a typo costs no work."""
    name = Image.registered_extensions().get(path.suffix.lower())
    if name not in Image.SAVE:
        raise InputError(f"Cannot write a picture as {path}. Name it .png, .jpg or .pdf.")
    return str(name)


def encoded(
    image: Image.Image, format: str, signature: Signature = PICTURE, **options: Any
) -> bytes:
    """A picture's file. The signature in its metadata lets a rerun replace it."""
    tag = str(signature).encode()
    metadata: dict[str, dict[str, Any]] = {
        "AVIF": {"xmp": tag},
        "GIF": {"comment": tag},
        "JPEG": {"comment": tag},
        "JPEG2000": {"comment": tag},
        "MPO": {"comment": tag},
        "TGA": {"id_section": tag},
        "TIFF": {"software": str(signature)},
        "WEBP": {"xmp": tag},
    }
    metadata["PNG"] = {
        "compress_level": 1
    }  # The default takes five times as long on a sheet of faces.
    content = io.BytesIO()
    image.save(content, format, **options, **metadata.get(format.upper(), {}))
    return signed(content.getvalue(), signature)


def claim_pictures(writer: Writer, paths: Sequence[Path]) -> None:
    for path in paths:
        picture_format(path)
    writer.claim(paths)


def save_picture(
    image: Image.Image, path: Path, signature: Signature = PICTURE, **options: Any
) -> None:
    """Write in the format of the file's extension."""
    Writer().write(path, encoded(image, picture_format(path), signature, **options), signature)


GREEN, BLUE, ORANGE = "#009e73", "#0072b2", "#d55e00"
BOX = ("x", "y", "width", "height")


class Mark(NamedTuple):
    box: Sequence[float] | Array  # x, y, width and height come first
    label: str = ""
    colour: str = GREEN


def marked(photo: Array, marks: Iterable[Mark], height: int | None = None) -> Image.Image:
    """The photograph, resized to `height` if that is given, with each box drawn and labelled."""
    zoom = (height or len(photo)) / len(photo)
    photo = resize(photo, (max(round(photo.shape[1] * zoom), 1), height or len(photo)))
    image = Image.fromarray(photo if photo.dtype == np.uint8 else displayable(photo)).convert("RGB")
    draw, line = ImageDraw.Draw(image), max(2, max(image.size) // 400)
    letters = font(max(10, max(image.size) // 60))
    for box, label, colour in marks:
        x, y, across, down = zoom * np.asarray(box[:4], float)
        draw.rectangle((x, y, x + across, y + down), outline=colour, width=line)
        if label:
            size = np.array([letters.getlength(label) + 2 * line, letters.size + 2 * line])
            corner = np.maximum(np.minimum([x, y + down], np.array(image.size) - size), 0)
            draw.rectangle([*corner, *(corner + size)], fill=colour)
            draw.text(tuple(corner + size / 2), label, "white", letters, anchor="mm")
    return image


def heated(photo: Array, heat: Array, threshold: float) -> Image.Image:
    """The photograph, dimmed, under a glow that is yellow where a face's centre is most likely.

    The glow starts at the median score. It is full at the best score, or at the threshold if that
    is higher, so that a photograph without a face stays dark.
    """
    glow = np.zeros(heat.shape, np.float32)
    if len(scores := heat[np.isfinite(heat)]):
        low, high = float(np.median(scores)), max(float(scores.max()), threshold)
        glow = ((heat - low) / (high - low or 1)).clip(0, 1) ** 2
    strength = Image.fromarray(displayable(glow)).resize(photo.shape[1::-1])
    colours = ImageOps.colorize(strength, "#3b0f70", "#fcffa4", mid="#e8453c")
    backdrop = Image.fromarray(displayable(to_grey(photo)) // 2).convert("RGB")
    return Image.composite(colours, backdrop, strength.point(lambda value: min(3 * value, 255)))
