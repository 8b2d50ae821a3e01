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
    across, down = light[1:-1, 2:] - light[1:-1, :-2], light[2:, 1:-1] - light[:-2, 1:-1]
    floor = _TUNING * np.sqrt(across * across + down * down)
    ceiling, base = -floor, _pool(floor)
    sums = []
    for slope in across, down, (across + down) * 0.5**0.5, (across - down) * 0.5**0.5:
        # max(slope - floor, 0) and its opposite, with the subtraction left until after pooling.
        sums += [_pool(np.maximum(slope, floor)) - base, -_pool(np.minimum(slope, ceiling)) - base]
    return np.stack([*sums, base / _TUNING])


def _pool(values: Array) -> Array:
    rows = values[::CELL] + values[1::CELL]
    rows += values[2::CELL]
    return rows[:, ::CELL] + rows[:, 1::CELL] + rows[:, 2::CELL]
