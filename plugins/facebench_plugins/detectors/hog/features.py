"""Histograms of oriented gradients, after Dalal and Triggs (CVPR 2005).

Pixels are float32: one image (h, w), or patches (h, w, n). With the patches on the last axis,
every operation runs along contiguous memory, however small they are.
"""

import numpy as np

from facebench import Array

CELL = 3  # pixels a side
DIRECTIONS = 8  # signed: an eye is dark on light, and the reverse is no eye
MIRRORED_DIRECTIONS = [1, 0, 2, 3, 7, 6, 5, 4]
_TUNING = 0.5  # a gradient counts for a direction if the cosine of their angle exceeds this
_FAINT = 0.01  # gradients below this are noise, and are not amplified
_STRIP = 60_000  # pixels that fit in the processor's cache, with their temporaries
_BATCH = 256


def channels(pixels: Array) -> Array:
    """(directions, rows, columns, ...): each direction's share of the gradient near each cell.

    The outermost pixels only serve the gradient: the first cell starts at (1, 1).
    """
    rows, columns = ((side - 2) // CELL for side in pixels.shape[:2])
    pixels = pixels[: rows * CELL + 2, : columns * CELL + 2]
    step = CELL * max(_STRIP // (CELL * pixels[0].size), 1)
    strips = [_histograms(pixels[top : top + step + 2]) for top in range(0, rows * CELL, step)]
    sums = np.concatenate(strips, axis=1)
    shares, strength = sums[:DIRECTIONS], sums[DIRECTIONS]
    shares /= smooth(strength) + _FAINT * CELL**2
    return np.sqrt(np.abs(shares, out=shares), out=shares)  # Rounding can leave -1e-8.


def describe(patches: Array) -> Array:
    """(n, features): the channels of each patch as one row."""
    batches = [
        channels(patches[..., at : at + _BATCH]) for at in range(0, patches.shape[2], _BATCH)
    ]
    return np.concatenate(batches, axis=3).reshape(-1, patches.shape[2]).T


def smooth(values: Array) -> Array:
    """Filter rows and columns with 1 2 1, repeating the edges."""
    for _ in range(2):
        edged = np.concatenate([values[:1], values, values[-1:]])
        pairs = edged[1:] + edged[:-1]
        values = (pairs[1:] + pairs[:-1]).swapaxes(0, 1)
    return values / 16


def _histograms(pixels: Array) -> Array:
    """Sums over each cell: one for each direction, and then the gradient's magnitude."""
    light = np.sqrt(pixels + 0.01)
    across = _by_place(light[1:-1, 2:] - light[1:-1, :-2])
    down = _by_place(light[2:, 1:-1] - light[:-2, 1:-1])
    floor = _TUNING * np.sqrt(across * across + down * down)
    sums = np.empty((DIRECTIONS + 1, *floor.shape[1:]), floor.dtype)
    ceiling, base = -floor, floor.sum(axis=0, out=sums[DIRECTIONS])
    slopes = across, down, (across + down) * 0.5**0.5, (across - down) * 0.5**0.5
    # max(slope - floor, 0) and its opposite, with the subtraction left until after pooling.
    for at, slope in enumerate(slopes):
        np.add.reduce(np.maximum(slope, floor), out=sums[2 * at])
        np.add.reduce(np.minimum(slope, ceiling, out=slope), out=sums[2 * at + 1])
    sums[1::2] *= -1
    sums[:DIRECTIONS] -= base
    base /= _TUNING
    return sums


def _by_place(values: Array) -> Array:
    """(place in a cell, rows, columns, ...), so that pooling adds whole planes."""
    rows, columns, rest = len(values) // CELL, values.shape[1] // CELL, values.shape[2:]
    cells = values.reshape(rows, CELL, columns, CELL, -1).transpose(1, 3, 0, 2, 4)
    return cells.reshape(CELL * CELL, rows, columns, *rest)
