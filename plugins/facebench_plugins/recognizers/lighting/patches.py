"""Edge features on a grid of patches."""

from functools import cache
from itertools import product

import numpy as np

from facebench import Array, Size
from facebench.linalg import unit_rows

FINE, COARSE = Size(64, 72), Size(32, 36)  # Images of any size are resampled to these.
COARSE_REACH = 2
GRID = 4
_SIGMA = 0.6  # of the Gaussian derivative, in working pixels
# An edge counts fully once brightness changes by more than this share across one sigma.
_CONTRAST = 0.1
# This share of the image's mean is added to the local brightness, to quieten noise in shadows.
_GLARE = 0.3


def edges(images: Array, size: Size) -> Array:
    """(n, height, width, 4): the gradient's direction, and twice that angle, fading where flat.

    Light changes the strength of an edge far more than its direction. It can also swap the
    bright and dark sides, which leaves the doubled angle as it was.
    """
    blur_y, slope_y = _filters(images.shape[1], size.height)
    blur_x, slope_x = _filters(images.shape[2], size.width)
    across = images @ blur_x.T
    x, y = blur_y @ (images @ slope_x.T), slope_y @ across
    brightness = np.abs(blur_y @ across)
    brightness += _GLARE * brightness.mean(axis=(1, 2), keepdims=True)
    scale = np.sqrt(x**2 + y**2 + (_CONTRAST * brightness) ** 2)
    # Slopes this small are float32 rounding, as all are in a flat image.
    scale[x**2 + y**2 <= (1e-5 * brightness) ** 2] = np.inf
    x, y = x / scale, y / scale
    return np.stack([x, y, x**2 - y**2, 2 * x * y], axis=-1)


@cache
def _filters(given: int, wanted: int) -> tuple[Array, Array]:
    """Matrices that resample one axis: through a Gaussian, and through its derivative."""
    step = given / wanted
    centres = (np.arange(wanted)[:, None] + 0.5) * step - 0.5
    offsets = (np.arange(given) - centres) / (_SIGMA * max(step, 1))
    blur = np.exp(-(offsets**2) / 2) * (np.abs(offsets) < 4)
    blur /= blur.sum(axis=1, keepdims=True)
    slope = blur * (offsets - np.vecdot(blur, offsets)[:, None])
    return blur.astype(np.float32), slope.astype(np.float32)


def patches(features: Array) -> Array:
    """(patches, n, values), each of unit length or zero."""
    return unit_rows(_cut(features))


def shifted_products(rows: Array, features: Array, reach: int) -> Array:
    """(shifts, patches, n, rows): each patch of `rows` times the unit patches of shifted images.

    The shifts go up to `reach` pixels each way, and the middle one is no shift.
    """
    count, height, width = features.shape[:3]
    padded = np.pad(features, ((0, 0), (reach, reach), (reach, reach), (0, 0)))
    corners = list(product(range(2 * reach + 1), repeat=2))
    products = np.empty((len(corners), GRID**2, count, rows.shape[1]), np.float32)
    for (top, left), out in zip(corners, products, strict=True):
        cut = _cut(padded[:, top : top + height, left : left + width])
        np.matmul(cut, rows.mT, out=out)
        out /= np.sqrt(np.maximum(np.vecdot(cut, cut), 1e-30))[..., None]
    return products


def _cut(features: Array) -> Array:
    count, height = features.shape[:2]
    cells = features.reshape(count, GRID, height // GRID, GRID, -1)
    return cells.transpose(1, 3, 0, 2, 4).reshape(GRID**2, count, -1)
