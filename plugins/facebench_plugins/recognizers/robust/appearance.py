"""Gaussian models of faces, for `robust`.

A model is an array of rows: a mean, then axes. A face is the mean plus the axes times standard
normal weights.
"""

import numpy as np

from facebench import Array
from facebench.linalg import flatten, principal_axes

RANK = 20
_COMMON_RANK = 8
# Standard deviations of what a probe may do, although the gallery need not show it.
_EXTRAPOLATION = 2.0  # times the gallery's own variation
_GAIN = 0.2  # of the brightness
_OFFSET = 0.5  # of the gallery's contrast
_SHIFT = 0.02  # of the width
_JITTER = 0.07  # of the width, for a gallery whose looseness is 1


def pixel_spreads(people: list[Array]) -> Array:
    """How far each pixel strays from a person's two main modes. The mean square is one."""
    squares = np.zeros(people[0][0].size)
    for images in people:
        rows = _deviations(images)
        if modes := min(2, (len(rows) - 1) // 2):
            axes = principal_axes(rows, modes, centre=False).axes
            rows = rows - rows @ axes.T @ axes
        squares += (rows**2).sum(axis=0)
    # No pixel is trusted without limit, and all alike if the gallery shows no variation.
    squares += squares.mean() / 4 + 1e-9
    return np.sqrt(squares / squares.mean())


def common_variation(people: list[Array], spreads: Array) -> Array:
    """The main ways in which people differ from themselves, as axes."""
    rows = np.concatenate([_deviations(images) for images in people], dtype=np.float32)
    return _strongest(rows, _COMMON_RANK, spreads) / np.sqrt(len(rows))


def jittered(images: Array, looseness: float) -> Array:
    """The images and, if the gallery is loose, copies that are moved up, down, left and right."""
    height, width = images.shape[1:3]
    if not (reach := round(_JITTER * looseness * width)):
        return images
    copies = [
        images.take(np.arange(length) + step, axis, mode="clip")
        for axis, length in ((1, height), (2, width))
        for step in (-reach, reach)
    ]
    return np.concatenate([images, *copies])


def face_model(images: Array, common: Array, spreads: Array) -> Array:
    """The model of these images, which are in units of the gallery's contrast."""
    mean = images.mean(axis=0)
    slopes = [np.gradient(mean, axis=axis) for axis in (0, 1) if mean.shape[axis] > 1]
    unseen = [_GAIN * mean, np.full_like(mean, _OFFSET)]
    unseen += [_SHIFT * mean.shape[1] * slope for slope in slopes]
    own = _deviations(images) * (_EXTRAPOLATION / np.sqrt(len(images)))
    variation = np.vstack([own, flatten(np.array(unseen)), common], dtype=np.float32)
    return np.vstack([mean.ravel(), _strongest(variation, RANK, spreads)])


def _deviations(images: Array) -> Array:
    return flatten(images - images.mean(axis=0))


def _strongest(rows: Array, count: int, spreads: Array) -> Array:
    """Axes that scatter as the rows do, and miss least where the spread is least."""
    pca = principal_axes(rows / spreads.astype(np.float32), count, centre=False)
    return pca.axes * np.sqrt(pca.energies)[:, None] * spreads
