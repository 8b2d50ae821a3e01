"""Sums and inner products over every window of an image at once.

Results are indexed by the window's top left corner, and cover the windows that lie wholly inside.
"""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from facebench import Array

# Bands of about this many rows keep their temporary arrays in the processor's cache.
_BAND_ROWS = 160
_QUICK_LENGTHS = sorted(
    2**a * 3**b * 5**c for a in range(2, 26) for b in range(4) for c in range(3)
)


def moments(image: Array, width: int, height: int) -> tuple[Array, Array]:
    """The sum of each window's pixels and of their squares, from integral images in float64."""
    # As the two parts of a complex number, both are accumulated for the price of one.
    table = np.zeros((image.shape[0] + 1, image.shape[1] + 1), complex)
    table.real[1:, 1:] = image
    np.square(table.real, out=table.imag)
    np.cumsum(table, axis=1, out=table)
    for above, row in zip(table, table[1:], strict=False):
        row += above
    strips = table[height:] - table[:-height]
    sums = strips[:, width:] - strips[:, :-width]
    return sums.real, sums.imag


def local_means(image: Array, radius: int) -> Array:
    """The mean of the square around each pixel, with the edges of the image repeated."""
    padded, side = np.pad(image, radius, "edge"), 2 * radius + 1
    # Along the flat array, a step of one is a column and a step of its width is a row.
    across = padded.shape[1]
    sums = _runs(_runs(padded.ravel(), side, 1), side, across)
    sums *= 1 / side**2
    rows = np.lib.stride_tricks.sliding_window_view(sums, image.shape[1])
    return rows[::across]


def _runs(values: Array, count: int, step: int) -> Array:
    """The sums of `count` values that lie `step` apart, by doubling."""
    if count == 1:
        return values
    half = count // 2
    halves = _runs(values, half, step)
    sums = halves[: -half * step] + halves[half * step :]
    if count % 2:
        sums = sums[:-step]
        sums += values[(count - 1) * step :]
    return sums


def correlations(image: Array, kernels: Array) -> Iterator[tuple[Array, Iterator[Array]]]:
    """Bands of the image, each with its windows' inner products with one kernel after another.

    By the convolution theorem. One transform of a band serves all the kernels.
    """
    height, width = kernels.shape[1:]
    rows, columns = image.shape[0] - height + 1, image.shape[1] - width + 1
    each = -(-rows // -(-rows // _BAND_ROWS))
    tall, wide = (
        _QUICK_LENGTHS[bisect_left(_QUICK_LENGTHS, length)]
        for length in (each + height - 1, image.shape[1])
    )
    # With any norm but the default, NumPy keeps to float32, which is twice as fast.
    spectra = np.fft.rfft2(kernels * (tall * wide), (tall, wide), norm="forward").conj()

    def products(band: Array) -> Iterator[Array]:
        spectrum = np.fft.rfft2(band, (tall, wide), norm="ortho")
        for kernel in spectra:
            kept = np.fft.ifft(spectrum * kernel, axis=0, norm="ortho")[: len(band) - height + 1]
            yield np.fft.irfft(kept, wide, norm="ortho")[:, :columns]

    for top in range(0, rows, each):
        band = image[top : top + each + height - 1]
        yield band, products(band)
