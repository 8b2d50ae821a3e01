"""The linear algebra that recognizers share. Rows are images; results are float64.

A uint8 array stands for its values over 255. Products of such arrays are exact, at the speed of
float32, so they cannot depend on batch size, thread count or processor.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A squared length below this share of the data's energy is rounding error, not signal.
NEGLIGIBLE = 1e-13
# Centred 8-bit products are at most 2**14, so float32 sums 2**10 of them without rounding.
_EXACT_TERMS = 1024
_PANEL_ROWS = 512
_CACHED_VALUES = 1 << 17


def flatten(images: Array) -> Array:
    """One row for each image."""
    return images.reshape(len(images), -1)


def blocks(count: int, size: int) -> Iterator[slice]:
    """Slices of at most `size` that cover `range(count)`."""
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))


def distinct(numbers: Array) -> Array:
    """`np.unique` for indices, without its import of `numpy.ma`, a twentieth of a small job."""
    present = np.zeros(int(numbers.max(initial=0)) + 1, bool)
    present[numbers] = True
    return np.flatnonzero(present).astype(numbers.dtype)


def narrowed(numbers: Array) -> Array:
    """As int16 if they fit, for a table from which millions are picked."""
    return numbers.astype(np.int16 if numbers.max() < np.iinfo(np.int16).max else np.int32)


def ranges(starts: Array, stops: Array) -> Array:
    """Each `range(start, stop)`, end to end."""
    sizes = stops - starts
    return np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]])[: len(values)])


def whole_runs(starts: Array, count: int, size: int) -> list[slice]:
    """Slices of about `size` that cover `range(count)`, and are cut only at `starts`."""
    cuts = starts[run_starts(starts // max(size, 1))].tolist()
    return list(map(slice, cuts, [*cuts[1:], count]))


def linked(firsts: Array, pairs: Array) -> Array:
    """Join the families of each of these (2, n) pairs. `firsts` has each item's first relative."""
    firsts = firsts.copy()
    while ((ends := firsts[pairs])[0] != ends[1]).any():
        np.minimum.at(firsts, ends.max(axis=0), ends.min(axis=0))
        while ((older := firsts[firsts]) != firsts).any():
            firsts = older
    return firsts


def compact(values: Array) -> Array:
    """The uint8 form of float32 values if all are 8-bit grey levels; otherwise the values."""
    if values.dtype != np.float32:
        return values
    levels = np.empty(values.shape, np.uint8)
    for rows in blocks(len(values), _CACHED_VALUES // max(values[:1].size, 1)):
        with np.errstate(invalid="ignore", over="ignore"):
            scaled = values[rows] * np.float32(255)
            levels[rows] = scaled
        if (levels[rows] != scaled).any():
            return values
    return levels


def precise(values: Array) -> Array:
    return values / 255 if values.dtype == np.uint8 else values.astype(np.float64, copy=False)


def _centred(levels: Array) -> Array:
    return (levels ^ 128).view(np.int8).astype(np.float32)


def inner_products(left: Array, right: Array) -> Array:
    """`left @ right.T`, without a full-size float64 copy of either."""
    if left.dtype == right.dtype == np.float64:
        return left @ right.T
    return products_and_energies(left, right)[0]


def products_and_energies(left: Array, right: Array) -> tuple[Array, Array]:
    """`left @ right.T`, and the squared length of each row of `left`, from one pass."""
    if left.dtype == right.dtype == np.float64:
        return left @ right.T, energies(left)
    exact = left.dtype == right.dtype == np.uint8
    convert = _centred if exact else precise
    products, squares = np.zeros((len(left), len(right))), np.zeros(len(left))
    left_sums, right_sums = np.zeros(len(left)), np.zeros(len(right))
    for columns in blocks(left.shape[1], _EXACT_TERMS):
        a = convert(left[:, columns])
        b = a if right is left else convert(right[:, columns])
        for rows in blocks(len(a), _PANEL_ROWS):
            wanted = slice(rows.stop if right is left else None)  # Half of a symmetric result.
            products[rows, wanted] += a[rows] @ b[wanted].T
        squares += np.einsum("ij,ij->i", a, a)
        if exact:
            ones = np.ones(a.shape[1], np.float32)
            left_sums += a @ ones
            right_sums += b @ ones
    for rows in blocks(len(left) if right is left else 0, _PANEL_ROWS):
        products[: rows.start, rows] = products[rows, : rows.start].T
    if not exact:
        return products, squares
    # Undo the centring: (a + 128)(b + 128) = ab + 128a + 128b + 128 * 128.
    constant = 128 * 128 * left.shape[1]
    products += 128 * left_sums[:, None] + constant
    products += 128 * right_sums
    products /= 255**2
    return products, (squares + 256 * left_sums + constant) / 255**2


def centred_columns(rows: Array) -> Array:
    """8-bit rows as `changed_products` takes them: less 128, with a row for each pixel."""
    return np.ascontiguousarray((rows ^ 128).view(np.int8).T)


def changed_products(
    rows: Array, products: Array, squares: Array, columns: Array, places: Array, levels: Array
) -> tuple[Array, Array]:
    """Put `levels` at these flat places of 8-bit rows, and update their products exactly."""
    places, levels = np.divmod(np.sort(places.astype(np.int64) << 8 | levels), 256)
    old, (images, pixels) = rows.take(places), np.divmod(places, rows.shape[1])
    rows.put(places, levels)
    steps = (levels - old).astype(np.float32)
    # In whole squared grey levels, so that nothing accumulates from one update to the next.
    sums = np.rint(products * 255**2) + 128 * np.bincount(images, steps, len(rows))[:, None]
    squares = np.rint(squares * 255**2) + np.bincount(images, steps * (levels + old), len(rows))
    bounds = np.searchsorted(images, np.arange(len(rows) + 1)).tolist()
    for row, (start, stop) in zip(sums, itertools.pairwise(bounds), strict=True):
        # A step is at most 255 and a centred level 128, so half as many terms are exact.
        for at in range(start, stop, _EXACT_TERMS // 2):
            part = slice(at, min(at + _EXACT_TERMS // 2, stop))
            row += steps[part] @ columns.take(pixels[part], axis=0).astype(np.float32)
    return sums / 255**2, squares / 255**2


def energies(rows: Array) -> Array:
    """The squared length of each row."""
    sums = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
    return sums / 255**2 if rows.dtype == np.uint8 else sums


def root(squares: Array, energy: Array) -> Array:
    """Distances from their squares, which are differences of terms as large as `energy`."""
    if squares.min(initial=np.inf) < NEGLIGIBLE * np.max(energy, initial=0):
        squares[squares < NEGLIGIBLE * energy] = 0
    return np.sqrt(squares, out=squares)


def leading_eigenpairs(
    matrix: Array, energy: float, count: int | None = None
) -> tuple[Array, Array]:
    """Eigenvalues, largest first, and eigenvectors, as columns, of a symmetric matrix.

    At most `count` are returned, and none that is negligible beside `energy`.
    """
    size = len(matrix)
    if count is None or size < 300 or 4 * count > size:
        values, vectors = np.linalg.eigh(matrix)
    elif size >= 2000 and 16 * count <= size:
        values, vectors = _lanczos(matrix, count, shift=energy / size)
    else:  # From this size on, a partial solver repays the import of SciPy.
        from scipy.linalg import eigh

        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), check_finite=False)
    keep = np.flatnonzero(values > NEGLIGIBLE * energy)[::-1][:count]
    return values[keep], vectors[:, keep]


def _lanczos(matrix: Array, count: int, shift: float) -> tuple[Array, Array]:
    """The leading eigenpairs, smallest first: seeded, and converged to machine precision."""
    from scipy.linalg.blas import dsymv
    from scipy.sparse.linalg import LinearOperator, eigsh

    # dsymv reads half the matrix. The shift lets null eigenvalues pass the relative stopping test.
    shift = shift or 1
    times = LinearOperator(matrix.shape, lambda x: dsymv(1, matrix.T, x, shift, x), dtype=float)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    values, vectors = eigsh(times, count, which="LA", v0=start)
    return values - shift, vectors


@dataclass(frozen=True)
class PrincipalAxes:
    mean: Array
    axes: Array  # (k, pixels), orthonormal rows, strongest first
    energies: Array  # (k,), the squared singular values
    total_energy: float  # along all axes, also those that were not asked for


def principal_axes(rows: Array, count: int | None = None, *, centre: bool = True) -> PrincipalAxes:
    """Exact PCA, through the smaller Gram matrix: at most `count` axes, and at most the rank."""
    rows = compact(rows)
    samples, pixels = rows.shape
    mean = np.zeros(pixels)
    if centre:
        mean = rows.mean(axis=0, dtype=np.float64) / (255 if rows.dtype == np.uint8 else 1)
    side = rows if samples <= pixels else rows.T
    gram = inner_products(side, side)
    energy = float(np.trace(gram))
    if centre and side is rows:
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
    elif centre:
        for part in blocks(pixels, 64):
            gram[part] -= np.outer(samples * mean[part], mean)
    total = float(np.trace(gram))
    values, vectors = leading_eigenpairs(gram, energy, count)
    if side is rows:
        weights = (vectors / np.sqrt(values)).T
        axes = np.empty((len(values), pixels))
        for part in blocks(pixels, _EXACT_TERMS):
            axes[:, part] = weights @ (precise(rows[:, part]) - mean[part])
    else:
        axes = np.ascontiguousarray(vectors.T)
    return PrincipalAxes(mean, with_fixed_signs(axes), values, total)


def with_fixed_signs(axes: Array) -> Array:
    """Flip each row so that its largest entry is positive: solvers leave the sign open."""
    peaks = axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)]
    return axes * np.sign(peaks)[:, None]


def unit_rows(rows: Array) -> Array:
    """Each row scaled to length one. A row of zeros stays so."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1)


def unit_float32(rows: Array) -> Array:
    """`unit_rows` to float32's precision, and at its speed unless the squares would
    leave its range.
    """
    with np.errstate(over="ignore"):
        narrow = rows.astype(np.float32, copy=False)
        lengths = np.sqrt(np.vecdot(narrow, narrow))[:, None]
    if not (lengths.min() > 1e-15 and lengths.max() < 1e15):
        return unit_rows(rows.astype(np.float64)).astype(np.float32)
    return narrow * (1 / lengths)


def class_means(rows: Array, labels: Array) -> Array:
    """The mean row of each label, for labels 0 to c - 1."""
    sums = np.zeros((labels.max() + 1, rows.shape[1]))
    np.add.at(sums, labels, rows)
    return sums / np.bincount(labels)[:, None]
