"""Folding vectors back into upright pictures.

MATLAB flattens column by column and NumPy row by row, but files are converted from one to the
other. Two things about faces show a wrong fold: a pixel is like its neighbour in the next line,
and their edges are mirrored from left to right, not from top to bottom.
"""

import math

import numpy as np

from facebench import Array, InputError, Size
from facebench_datasets.mat.layout import usual_shape

_SAMPLE = 100
# At the true length of a line, the step is about half of that two pixels along; in noise, equal.
_CLEAR_STEP = 0.8
# In faces of 8x8 or more, neighbours differ by under two thirds of what far pixels do.
_ROUGH = 0.9
# Cropped faces mirror left to right better than top to bottom by about 0.7, in correlation.
_CLEARLY_SIDEWAYS = 0.4


def folded(
    vectors: Array, shape: Size | None, order: str | None, usual_order: str, name: str
) -> tuple[Array, str]:
    """(n, h, w) pictures, and the order in which they were flattened: "columns" or "rows"."""
    length = vectors.shape[1]
    if shape and math.prod(shape) != length:
        raise InputError(f"{name} has {length:,} values an image, which is not shape={shape}.")
    sample = np.nan_to_num(vectors[:: math.ceil(len(vectors) / _SAMPLE)].astype(np.float32))
    line = _line_length(sample)
    size = shape or usual_shape(length)
    orders = sorted(("columns", "rows"), key=lambda each: each != usual_order)
    for each in ([order] if order else orders) if size else ():
        assert size
        if (order and shape) or _coherent(sample, size, each, line, judge_upright=not order):
            return _fold(vectors, size, each), each
    advice = ""
    for each in orders if line else ():
        assert line
        size = Size(length // line, line) if each == "columns" else Size(line, length // line)
        if not advice and _coherent(sample, size, each, line):
            advice = f" Its pixels suggest shape={size}."
    if shape:
        raise InputError(
            f"With shape={shape}, which is width x height, the faces of {name} are scrambled or on "
            f"their side.{advice} To insist, add order=columns or order=rows."
        )
    raise InputError(
        f"{name} has {length:,} values an image, and does not tell their shape. "
        f"Add shape=WIDTHxHEIGHT.{advice}"
    )


def are_embeddings(vectors: Array, has_shape: bool) -> bool:
    """Whether flat values are no pictures: floats that are no more like their
    neighbours than others.

    Those that were given a shape count only if they are of unit length or lie on both sides
    of zero.
    """
    sample = vectors[:: math.ceil(len(vectors) / _SAMPLE)]
    if vectors.dtype.kind != "f" or not len(sample := sample[np.isfinite(sample).all(axis=1)]):
        return False
    near, far = (
        np.abs(sample - np.roll(sample, lag, axis=1)).mean()
        for lag in (1, sample.shape[1] // 3 + 1)
    )
    telling = (sample < 0).mean() > 0.2 or np.allclose(np.linalg.norm(sample, axis=1), 1, 1e-2)
    return bool(near > _ROUGH * far and (telling or not (has_shape or (sample % 1 == 0).all())))


def row_by_row(pictures: Array) -> Array:
    """Pictures that lie column by column, rewritten in their own memory, to spare a second copy."""
    memory = pictures.swapaxes(1, 2)
    if pictures.ndim != 3 or not (memory.flags.c_contiguous and memory.flags.writeable):
        return pictures
    rewritten = memory.reshape(pictures.shape)
    for at, picture in enumerate(pictures):
        rewritten[at] = picture.copy()
    return rewritten


def _fold(vectors: Array, size: Size, order: str) -> Array:
    if order == "rows":
        return vectors.reshape(-1, size.height, size.width)
    return vectors.reshape(-1, size.width, size.height).transpose(0, 2, 1)


def _line_length(sample: Array) -> int | None:
    """How far apart neighbours in the next line are, if the pixels show it."""

    def step(lag: int) -> float:
        return float(np.abs(sample[:, lag:] - sample[:, :-lag]).mean())

    length = sample.shape[1]
    lags = [lag for lag in range(6, length // 6 + 1) if not length % lag]
    lags = [lag for lag in lags if 1 / 8 <= lag * lag / length <= 8]
    dips = {lag: step(lag) / (min(step(lag - 2), step(lag + 2)) or math.nan) for lag in lags}
    return min((lag for lag in lags if dips[lag] < _CLEAR_STEP), key=dips.__getitem__, default=None)


def _coherent(
    sample: Array, size: Size, order: str, line: int | None, judge_upright: bool = True
) -> bool:
    if line is None:
        return True
    if line != (size.width if order == "rows" else size.height):
        return False
    edges = np.hypot(*np.gradient(_fold(sample, size, order), axis=(1, 2))).mean(axis=0)
    edges -= edges.mean()
    sideways = (edges * (edges[::-1] - edges[:, ::-1])).sum() > _CLEARLY_SIDEWAYS * (edges**2).sum()
    return not (judge_upright and sideways)
