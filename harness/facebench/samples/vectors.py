"""Vectors in place of pictures: stored embeddings, or a 2-D array that is given as a dataset."""

from typing import Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.linalg import blocks
from facebench.samples.pixels import Images

_BLOCK_VALUES = 1 << 22
_NEVER_ALL_ZERO = 8  # In fewer dimensions, the origin is a point like any other.


class Vectors(Images):
    """Each is an image of shape (1, length), and is never rescaled.

    One with a NaN is all NaN. So is a long one of zeros, which many programs write for "no face".
    """

    marks = np.zeros(0, np.uint64)

    def __init__(self, source: Any, rows: Array, owner: str) -> None:
        """`source` is indexed by `rows`, which has an item for each image of the dataset."""
        if isinstance(source, np.ndarray) and (source.dtype.kind not in "fiub" or not source.size):
            raise InputError(f"{owner} holds {source.dtype} of shape {source.shape}, not vectors.")
        self._source, self.rows, self._owner = source, rows, owner
        self.values = source.shape[1]
        self._usable: Array | None = None
        state = xxhash.xxh3_128(np.ascontiguousarray(rows).data)
        if isinstance(source, np.ndarray):
            for part in blocks(len(source), _BLOCK_VALUES // self.values):
                state.update(np.ascontiguousarray(source[part]).view(np.uint8).data)
        self.content = f"{source.shape} {state.hexdigest()}"  # of a file, only which rows are used
        self.key = f"{owner} {self.content}"

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, images: Array) -> Array:
        vectors = self._source[self.rows[images]]
        vectors = vectors.astype(np.result_type(vectors.dtype.type, np.float32), copy=False)
        with np.errstate(all="ignore"):
            sums = vectors @ np.ones(self.values, vectors.dtype)
        odd = np.flatnonzero(~np.isfinite(sums) | ((sums == 0) & (self.values >= _NEVER_ALL_ZERO)))
        vectors[odd[np.isnan(vectors[odd]).any(axis=1) | ~vectors[odd].any(axis=1)]] = np.nan
        if len(endless := odd[np.isinf(vectors[odd]).any(axis=1)]):
            raise InputError(
                f"{self._owner}: vector {self.rows[images[endless[0]]] + 1:,} holds infinity. "
                "Compute it again, or set it to NaN to count it as a failure to acquire."
            )
        return vectors[:, None]

    def without_failures(self) -> "Vectors":
        """Keep the vectors of NaN from every recognizer, as photographs with no face are."""
        every = np.arange(len(self))
        parts = blocks(len(self), _BLOCK_VALUES // self.values)
        self._usable = np.concatenate([~np.isnan(self[every[x]][:, 0, 0]) for x in parts])
        if not self._usable.any():
            raise InputError(f"Every vector of {self._owner} holds NaN.")
        return self

    def acquired(self, images: Array) -> Array:
        return super().acquired(images) if self._usable is None else self._usable[images]
