"""The windows through which a face is seen, and the cutting of patches.

Places are in widths of a face's box, from its centre, with y downwards.
"""

from typing import NamedTuple

import numpy as np

from facebench import Array
from facebench_plugins.detectors.hog.features import CELL, MIRRORED_DIRECTIONS


class Window(NamedTuple):
    columns: int  # in cells
    rows: int
    face: float  # the width of a face's box, in the window's pixels

    def grid(self) -> tuple[Array, Array]:
        """The x (1, w, 1) and y (h, 1, 1) of a patch's pixels."""
        x, y = (np.arange(n * CELL + 2, dtype=np.float32) - (n * CELL + 1) / 2 for n in self[:2])
        return x[None, :, None] / self.face, y[:, None, None] / self.face

    def mirror(self) -> Array:
        """The order of a patch's features that gives those of its mirror image."""
        order = np.arange(len(MIRRORED_DIRECTIONS) * self.rows * self.columns)
        return order.reshape(-1, self.rows, self.columns)[MIRRORED_DIRECTIONS, :, ::-1].ravel()


COARSE = Window(columns=8, rows=9, face=26)  # slides over the whole photograph
FINE = Window(columns=10, rows=13, face=31)  # looks again at the best places


def posed(x: Array, y: Array, poses: Array) -> tuple[Array, Array]:
    """Places (h, w, n) after each pose: a row of shift across, shift down, log zoom and turn."""
    across, down, zoom, turn = poses.T.astype(np.float32)
    cosine, sine = np.exp(zoom) * np.cos(turn), np.exp(zoom) * np.sin(turn)
    return (x * cosine + across) - y * sine, (x * sine + down) + y * cosine


def sample(images: Array, which: Array | int, x: Array, y: Array) -> Array:
    """Bilinear values of `images[which]` at x and y, in pixels from the corner. Edges repeat."""
    _, height, width = images.shape
    x, y = np.clip(x - 0.5, 0, width - 1), np.clip(y - 0.5, 0, height - 1)
    left, top = np.minimum(np.floor(x), width - 2), np.minimum(np.floor(y), height - 2)
    at = (top.astype(np.intp) + which * height) * width + left.astype(np.intp)
    pixels, x = images.ravel(), x - left
    upper, lower = pixels.take(at), pixels[width:].take(at)
    upper += x * (pixels[1:].take(at) - upper)
    lower += x * (pixels[width + 1 :].take(at) - lower)
    return upper + (y - top) * (lower - upper)


def summit(before: Array, here: Array, after: Array) -> Array:
    """Where a parabola through three scores peaks, in steps from the middle one: -1 to 1."""
    return np.clip((after - before) / np.maximum(2 * (2 * here - before - after), 1e-6), -1, 1)
