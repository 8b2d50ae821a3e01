"""Boxes and heat maps on photographs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from facebench.contracts.arrays import Array
from facebench.images import resize, to_grey
from facebench.sheets import displayable, font

GREEN, BLUE, ORANGE = "#009e73", "#0072b2", "#d55e00"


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
