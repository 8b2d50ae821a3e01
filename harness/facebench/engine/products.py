"""Inner products with fixed rows, for a stream of batches that often repeat themselves.

One level of a sweep over sparse noise differs from the last in a few pixels. For 8-bit images its
products follow exactly from the last level's, at a fraction of the cost.
"""

import itertools
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array

# Past this share of changed pixels, a full matrix product is the quicker.
_MOST_CHANGED = 0.03
_MOST_KEPT_BYTES = 32 << 20
# A change is at most 255 and a centred level 128, so float32 sums this many without rounding.
_EXACT_TERMS = 512


class RunningProducts:
    def __init__(self, rows: Array) -> None:
        self._rows = rows
        self._latest: dict[Hashable, Array] = {}  # the last batch under each key
        self._results: dict[Hashable, tuple[Array, Array]] = {}

    def __call__(self, batches: Sequence[tuple[Hashable, Array]]) -> tuple[Array, Array]:
        """The products and energies of all rows. Batches of the same pictures share a key."""
        changes = [self._changes(key, batch) for key, batch in batches]
        fresh = [batch for (_, batch), change in zip(batches, changes, strict=True) if not change]
        computed = itertools.chain.from_iterable(
            self._multiplied(list(alike))
            for _, alike in itertools.groupby(fresh, lambda x: x.dtype)
        )
        results = []
        for (key, _), change in zip(batches, changes, strict=True):
            results.append(
                self._updated(*self._results[key], *change) if change else next(computed)
            )
            if key in self._latest:
                self._results[key] = results[-1]
        products, energies = zip(*results, strict=True)
        return np.concatenate(products), np.concatenate(energies)

    def _multiplied(self, batches: list[Array]) -> list[tuple[Array, Array]]:
        rows = np.concatenate(batches) if len(batches) > 1 else batches[0]
        ends = np.cumsum([len(batch) for batch in batches])[:-1]
        products, energies = linalg.products_and_energies(rows, self._rows)
        return list(zip(np.split(products, ends), np.split(energies, ends), strict=True))

    def _changes(self, key: Hashable, batch: Array) -> tuple[Array, Array, Array] | None:
        """The flat places, old levels and new levels of the changed pixels, if they are few."""
        before = self._latest.pop(key, None)
        if not batch.dtype == self._rows.dtype == np.uint8:
            return None
        if (len(self._latest) + 1) * batch.nbytes > _MOST_KEPT_BYTES:
            return None
        self._latest[key] = batch
        if (
            before is None
            or np.count_nonzero(changed := before != batch) > _MOST_CHANGED * batch.size
        ):
            return None
        places = np.flatnonzero(changed)
        return places, before.take(places), batch.take(places)

    def _updated(
        self, products: Array, energies: Array, places: Array, old: Array, new: Array
    ) -> tuple[Array, Array]:
        images, pixels = np.divmod(places, self._rows.shape[1])
        steps = new.astype(np.float32) - old
        # In whole squared grey levels, so that nothing accumulates from one update to the next.
        sums = np.rint(products * 255**2) + 128 * np.bincount(images, steps, len(products))[:, None]
        squares = np.rint(energies * 255**2) + np.bincount(
            images, steps * (steps + 2.0 * old), len(products)
        )
        bounds = np.searchsorted(images, np.arange(len(products) + 1)).tolist()
        for row, (start, stop) in zip(sums, itertools.pairwise(bounds), strict=True):
            for at in range(start, stop, _EXACT_TERMS):
                part = slice(at, min(at + _EXACT_TERMS, stop))
                row += steps[part] @ self._columns.take(pixels[part], axis=0).astype(np.float32)
        return sums / 255**2, squares / 255**2

    @cached_property
    def _columns(self) -> Array:
        """The fixed rows less 128, with one row for each pixel."""
        return np.ascontiguousarray((self._rows ^ 128).view(np.int8).T)
