"""The first stage: one coarse template slides over every level of a pyramid."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from facebench import Array
from facebench.scanning import Level, peaks, pyramid, scales_for
from facebench_plugins.detectors.hog.features import CELL, DIRECTIONS, channels
from facebench_plugins.detectors.hog.templates import Templates
from facebench_plugins.detectors.hog.windows import COARSE, FINE, Window, sample, summit

_MARGIN = 4  # added round a level, for faces at its edge
# The centre of the first window, as (x, y) in a level's pixels.
FIRST_CENTRE = COARSE.columns * CELL / 2 + 1 - _MARGIN, COARSE.rows * CELL / 2 + 1 - _MARGIN


def score_maps(
    image: Array,
    template: Templates,
    box: tuple[float, float],
    scales: Sequence[float] | None = None,
    per_octave: int = 4,
) -> Iterator[tuple[Level, Array]]:
    """Each level, with the score of the window at each of its cells."""
    least = box[0], max(box[1], COARSE.rows * CELL)
    if scales is None:
        scales = scales_for(image.shape, least, 2 ** (1 / per_octave))
    for level in pyramid(image, scales, least):
        cells = channels(_edged(level.pixels, _MARGIN))
        yield level, correlate(cells, template.weights[0]) - template.offsets[0]


def correlate(cells: Array, weights: Array) -> Array:
    """The product of the weights with every coarse window that lies within the cells."""
    _, rows, columns = cells.shape
    by_cell = weights.reshape(DIRECTIONS, -1).T
    products = np.empty((len(by_cell), rows, columns), np.float32)
    # Row by row, so that BLAS wakes no threads: on a busy machine, they take ten times as long.
    np.matmul(by_cell, cells.swapaxes(0, 1), out=products.swapaxes(0, 1))
    products = products.reshape(COARSE.rows, COARSE.columns, -1)
    # Flattened, a window's cells lie at fixed distances from its first: strides line them up.
    down, across, step = products.strides
    count = (rows - COARSE.rows + 1) * columns - COARSE.columns + 1
    shape, strides = (*products.shape[:2], count), (down + columns * step, across + step, step)
    scores = np.zeros(count + COARSE.columns - 1, np.float32)
    as_strided(products, shape, strides).sum(axis=(0, 1), out=scores[:count])
    return scores.reshape(-1, columns)[:, : columns - COARSE.columns + 1]


def candidates(scores: Array, floor: float, most: int) -> tuple[Array, Array, Array]:
    """The best peaks: their centres' x and y in the level, between cells, and their scores."""
    rows, columns = peaks(scores, floor)
    best = np.argsort(-scores[rows, columns], kind="stable")[:most]
    rows, columns = rows[best], columns[best]
    here, edged = scores[rows, columns], _edged(scores, 1)
    x = columns + summit(edged[rows + 1, columns], here, edged[rows + 1, columns + 2])
    y = rows + summit(edged[rows, columns + 1], here, edged[rows + 2, columns + 1])
    return FIRST_CENTRE[0] + CELL * x, FIRST_CENTRE[1] + CELL * y, here


def close_ups(level: Level, x: Array, y: Array, window: Window = FINE) -> Array:
    """Patches for the window, centred on these places."""
    across, down = window.grid()
    x, y = x.astype(np.float32), y.astype(np.float32)
    return sample(level.pixels[None], 0, x + COARSE.face * across, y + COARSE.face * down)


def coarse_windows(scene: Array) -> Array:
    """The features of coarse windows all over the scene, at four scales."""
    rows = []
    for level in pyramid(scene, (1, 0.7, 0.5, 0.35), (1, 1)):
        windows = sliding_window_view(channels(level.pixels), (COARSE.rows, COARSE.columns), (1, 2))
        spaced = windows[:, ::2, ::3].transpose(1, 2, 0, 3, 4)
        rows.append(spaced.reshape(-1, spaced[0, 0].size))
    return np.concatenate(rows)


def _edged(values: Array, margin: int) -> Array:
    """With its edges repeated. On small levels, `np.pad` takes several times as long."""
    tall = np.concatenate([values[:1]] * margin + [values] + [values[-1:]] * margin)
    return np.concatenate([tall[:, :1]] * margin + [tall] + [tall[:, -1:]] * margin, axis=1)
