"""The parts of a sliding-window search. A box is a row of x, y, width and height."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facebench.images import resize

Array = NDArray[Any]


class Level(NamedTuple):
    """A resized image. Its size is whole pixels, so each axis has its own exact scale."""

    pixels: Array
    across: float
    down: float

    def boxes(self, x: Array, y: Array, window: tuple[float, float], scores: Array) -> Array:
        """Rows of box and score in the original image, for windows with these top left corners."""
        found = np.empty((len(scores), 5))
        found[:, 0], found[:, 1], found[:, 2:4], found[:, 4] = x, y, window, scores
        return found / (self.across, self.down, self.across, self.down, 1)


def scales_for(
    shape: Sequence[int], window: tuple[float, float], step: float = 1.15, largest: float = 1.0
) -> list[float]:
    """From `largest` down by factors of `step`, while an image of this shape holds the window."""
    least = max(window[0] / shape[1], window[1] / shape[0])
    count = math.floor(math.log(largest / least, step) + 1e-9) + 1
    return [largest / step**place for place in range(count)]


def pyramid(image: Array, scales: Iterable[float], window: tuple[float, float]) -> Iterator[Level]:
    """The image at each scale at which it holds the window, largest first, antialiased."""
    height, width = image.shape[:2]
    source = image
    for scale in sorted(scales, reverse=True):
        size = round(width * scale), round(height * scale)
        if size[0] < window[0] or size[1] < window[1]:
            return
        # Small levels come from a halved image. A level still depends on its own scale alone.
        while (half := (source.shape[1] // 2, source.shape[0] // 2))[0] >= 1.5 * size[0]:
            source = resize(source, half)
        yield Level(resize(source, size), size[0] / width, size[1] / height)


def peaks(scores: Array, floor: float = -math.inf) -> tuple[Array, Array]:
    """The rows and columns of the scores above `floor` that none of eight neighbours exceeds."""
    padded = np.full((len(scores) + 2, scores.shape[1] + 2), -np.inf, scores.dtype)
    padded[1:-1, 1:-1] = scores
    tall = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    beside = np.maximum(np.maximum(tall[:, :-2], tall[:, 2:]), tall[:, 1:-1])
    places = np.flatnonzero((scores >= beside) & (scores > floor))
    return np.divmod(places, scores.shape[1])


def intersections(boxes: Array, others: Array) -> Array:
    """(boxes, others): the area that each pair shares."""

    def shared(axis: int) -> Array:
        a, b = boxes[:, axis, None], others[:, axis]
        ends = np.minimum(a + boxes[:, axis + 2, None], b + others[:, axis + 2])
        return np.maximum(ends - np.maximum(a, b), 0)

    return shared(0) * shared(1)


def overlaps(boxes: Array, others: Array) -> Array:
    """(boxes, others): intersection over union."""
    shared = intersections(boxes, others)
    return shared / (_areas(boxes)[:, None] + _areas(others) - shared)


def suppress(found: Array, overlap: float = 0.3, most: int = 200) -> Array:
    """Greedy non-maximum suppression of rows of box and score: at most `most`, best first.

    A box goes if it shares more than `overlap` of the smaller one's area with a better box. So a
    mouth goes with its face, which intersection over union would keep apart.
    """
    found = found[np.argsort(-found[:, 4], kind="stable")]
    kept = np.empty((0, 5))
    # In blocks, since the best few hundred of many thousands usually fill the list.
    for start in range(0, len(found), 256):
        block = found[start : start + 256]
        block = block[~_clashes(block, kept, overlap).any(axis=1)]
        clashes, free = _clashes(block, block, overlap), np.ones(len(block), bool)
        for at in range(len(block)):
            if free[at]:
                free[at + 1 :] &= ~clashes[at, at + 1 :]
        kept = np.concatenate([kept, block[free]])
        if len(kept) >= most:
            break
    return kept[:most]


def add_heat(
    heat: Array, level: Level, scores: Array, centre: tuple[float, float], stride: float = 1
) -> None:
    """Raise `heat`, which has the original's size and starts at -inf, to one level's scores.

    `scores[0, 0]` is of the window whose centre is at `centre`, as (x, y) in the level's pixels,
    and neighbouring windows are `stride` pixels apart.
    """
    nearest, covered = [], []
    for axis, scale, first in (0, level.down, centre[1]), (1, level.across, centre[0]):
        places = np.floor(((np.arange(heat.shape[axis]) + 0.5) * scale - first) / stride + 0.5)
        start, stop = np.searchsorted(places, (0, scores.shape[axis]))
        nearest.append(places[start:stop].astype(int))
        covered.append(slice(start, stop))
    part = heat[tuple(covered)]
    np.maximum(part, scores[nearest[0]][:, nearest[1]], out=part)


def crop(image: Array, box: Sequence[float] | Array) -> Array:
    """The pixels of a box. Beyond the image, its edge is repeated, so that the framing holds."""
    x, y, width, height = (round(float(value)) for value in box[:4])
    rows = np.arange(y, y + max(height, 1)).clip(0, image.shape[0] - 1)
    columns = np.arange(x, x + max(width, 1)).clip(0, image.shape[1] - 1)
    return image[rows][:, columns]


def _areas(boxes: Array) -> Array:
    return boxes[:, 2] * boxes[:, 3]


def _clashes(boxes: Array, others: Array, overlap: float) -> Array:
    smaller = np.minimum(_areas(boxes)[:, None], _areas(others))
    return intersections(boxes, others) > overlap * smaller
