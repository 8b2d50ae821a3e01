"""Sums and inner products over every window of an image at once.

Results are indexed by the window's top left corner. They are as wide as the image, and the last
columns, where the window wraps round, mean nothing: NumPy is far quicker on whole rows.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from facebench import Array
from facebench.linalg import blocks

# Bands of about this many rows keep their temporary arrays in the processor's cache.
_BAND_ROWS = 128
# Small bands take several kernels at a time, which spares calls.
_BATCH_PIXELS = 100_000
_QUICK_LENGTHS = sorted(
    2**a * 3**b * 5**c for a in range(2, 26) for b in range(4) for c in range(3)
)


def integral_moments(image: Array, width: int, height: int) -> tuple[Array, Array]:
    """The sum of each window's pixels and of their squares, from integral images in float64."""
    across = image.shape[1]
    # As the two parts of a complex number, both are accumulated for the price of one.
    table = np.zeros(image.size + across + width, complex)
    body = table[across + 1 :][: image.size]
    body.real, body.imag = image.ravel(), np.square(image.ravel(), dtype=float)
    np.cumsum(table, out=table)
    strips = (table[width:] - table[:-width]).reshape(-1, across)
    for above, row in pairwise(strips):
        row += above
    sums = strips[height:] - strips[:-height]
    return sums.real, sums.imag


def window_sums(image: Array, width: int, height: int) -> Array:
    """The sum of each window, in the image's own precision, in about log(area) passes."""
    across = image.shape[1]
    sums = np.empty((len(image) - height + 1, across), image.dtype)
    flat = sums.reshape(-1)
    flat[len(flat) - width + 1 :] = 0
    _runs(_runs(image.ravel(), height, across), width, 1, flat[: len(flat) - width + 1])
    return sums


def _runs(values: Array, count: int, step: int, out: Array | None = None) -> Array:
    """The sums of `count` values that lie `step` apart, by doubling. `count` is above 1."""
    half, length = count // 2, len(values) - (count - 1) * step
    halves = _runs(values, half, step) if half > 1 else values
    sums = np.add(halves[:length], halves[half * step :][:length], out=out)
    if count % 2:
        sums += values[(count - 1) * step :]
    return sums


def local_means(image: Array, radius: int) -> Array:
    """The mean of the square around each pixel, with the edges of the image repeated."""
    if not radius:
        return image
    side = 2 * radius + 1
    return window_sums(padded(image, radius), side, side)[:, : image.shape[1]] / side**2


def padded(image: Array, margin: int) -> Array:
    """As `np.pad(image, margin, "edge")`, which is slow to start."""
    height, width = image.shape
    larger = np.empty((height + 2 * margin, width + 2 * margin), image.dtype)
    middle = larger[margin : margin + height]
    middle[:, margin : margin + width] = image
    middle[:, :margin], middle[:, margin + width :] = image[:, :1], image[:, -1:]
    larger[:margin], larger[margin + height :] = middle[0], middle[-1]
    return larger


def correlations(image: Array, kernels: Array) -> Iterator[tuple[Array, Iterator[Array]]]:
    """Widened bands of the image, each with its windows' products with one kernel after another.

    By the convolution theorem. One transform of a band serves all the kernels.
    """
    height = kernels.shape[1]
    rows = len(image) - height + 1
    each = -(-rows // -(-rows // _BAND_ROWS))
    tall, wide = (
        _QUICK_LENGTHS[bisect_left(_QUICK_LENGTHS, length)]
        for length in (each + height - 1, image.shape[1])
    )
    # With any norm but the default, NumPy keeps to float32, which is twice as fast.
    by_rows = np.fft.rfft(kernels * wide, wide, norm="forward").conj()
    # A kernel is mostly padding, so a matrix product transforms its columns faster than the FFT.
    spectra = _waves(tall, height) @ by_rows

    def products(band: Array, rows: int) -> Iterator[Array]:
        spectrum = np.fft.rfft(band, norm="ortho")
        np.fft.fft(spectrum, axis=0, norm="ortho", out=spectrum)
        for some in blocks(len(spectra), _BATCH_PIXELS // band.size):
            work = spectra[some] * spectrum
            np.fft.ifft(work, axis=1, norm="ortho", out=work)
            yield from np.fft.irfft(work[:, :rows], wide, norm="ortho")

    for top in range(0, rows, each):
        part, band = image[top : top + each + height - 1], np.zeros((tall, wide), np.float32)
        band[: len(part), : part.shape[1]] = part
        yield band[: len(part)], products(band, len(part) - height + 1)


@cache
def _waves(length: int, taps: int) -> Array:
    return np.exp(2j * np.pi / length * np.outer(range(length), range(taps))).astype(np.complex64)
