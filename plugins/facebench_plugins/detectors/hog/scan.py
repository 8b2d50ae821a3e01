"""The first stage: one coarse template slides over every level of a pyramid."""

from collections.abc import Iterator, Sequence

import numpy as np

from facebench import Array
from facebench.scanning import Level, peaks, pyramid, scales_for
from facebench_plugins.detectors.hog.features import CELL, DIRECTIONS, channels
from facebench_plugins.detectors.hog.templates import Templates
from facebench_plugins.detectors.hog.windows import COARSE, FINE, sample, summit

_STEP = 2**0.25  # between the scales of neighbouring levels
_MARGIN = 4  # added round a level, for faces at its edge
# The centre of the first window, as (x, y) in a level's pixels.
FIRST_CENTRE = COARSE.columns * CELL / 2 + 1 - _MARGIN, COARSE.rows * CELL / 2 + 1 - _MARGIN


def score_maps(
    image: Array, template: Templates, box: tuple[float, float], scales: Sequence[float] | None
) -> Iterator[tuple[Level, Array]]:
    """Each level, with the score of the window at each of its cells."""
    least = box[0], max(box[1], COARSE.rows * CELL)
    if scales is None:
        scales = scales_for(image.shape, least, _STEP)
    for level in pyramid(image, scales, least):
        cells = channels(np.pad(level.pixels, _MARGIN, "edge"))
        yield level, correlate(cells, template.weights[0]) - template.offsets[0]


def correlate(cells: Array, weights: Array) -> Array:
    """The product of the weights with every coarse window that lies within the cells."""
    _, rows, columns = cells.shape
    flat, by_cell = cells.reshape(DIRECTIONS, -1), weights.reshape(DIRECTIONS, -1).T
    # Flattened, a window's cells lie at fixed distances from its first.
    distances = np.add.outer(columns * np.arange(COARSE.rows), np.arange(COARSE.columns)).ravel()
    scores = np.zeros((rows - COARSE.rows + 1) * columns, np.float32)
    count = flat.shape[1] - distances[-1]
    for products, distance in zip(by_cell @ flat, distances.tolist(), strict=True):
        scores[:count] += products[distance : distance + count]
    return scores.reshape(-1, columns)[:, : columns - COARSE.columns + 1]


def candidates(scores: Array, floor: float, most: int) -> tuple[Array, Array, Array]:
    """The best peaks: their centres' x and y in the level, between cells, and their scores."""
    rows, columns = peaks(scores, floor)
    best = np.argsort(-scores[rows, columns], kind="stable")[:most]
    rows, columns = rows[best], columns[best]
    here, edged = scores[rows, columns], np.pad(scores, 1, "edge")
    x = columns + summit(edged[rows + 1, columns], here, edged[rows + 1, columns + 2])
    y = rows + summit(edged[rows, columns + 1], here, edged[rows + 2, columns + 1])
    return FIRST_CENTRE[0] + CELL * x, FIRST_CENTRE[1] + CELL * y, here


def close_ups(level: Level, x: Array, y: Array) -> Array:
    """Patches for the fine window, centred on these places."""
    across, down = FINE.grid()
    x, y = x.astype(np.float32), y.astype(np.float32)
    return sample(level.pixels[None], 0, x + COARSE.face * across, y + COARSE.face * down)
