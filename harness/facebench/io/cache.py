"""Finished work on disk. An entry is a line of a checksum and names, and an array for each name."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from facebench.errors import InputError, tell
from facebench.escaping import utf8
from facebench.io.files import cache_folder
from facebench.io.writing import atomically

Array = NDArray[Any]

DEFAULT_MEGABYTES = 1000
_SLOW_SECONDS, _MOST_UNSAVED_SECONDS = 1e-3, 20
# Small entries count as this much, which bounds their number too.
_LEAST_BYTES = 100_000
CELL, IMAGES = ".cell", ".images"
_SUFFIXES = (CELL, IMAGES, ".draft")


class Cache:
    """Writes are atomic and reads are checked, so any number of runs may share it."""

    def __init__(self, edition: str = "") -> None:
        """`edition` tells the code in use from any other. Entries of others are not seen."""
        self._edition = edition
        self.folder = cache_folder() / "cells"
        limit = os.environ.get("FACEBENCH_CACHE_MB") or str(DEFAULT_MEGABYTES)
        if not limit.isdecimal():
            raise InputError(f"FACEBENCH_CACHE_MB must be a whole number, not {limit!r}.")
        self.limit = int(limit) * 10**6
        self._unpruned = 0
        self._writable = True

    def get(self, key: object, kind: str = CELL) -> dict[str, Array] | None:
        """The arrays that are stored under the `repr` of a key, unless absent or damaged."""
        path = self._path(key, kind)
        try:
            with path.open("rb") as file:
                checksum, *names = file.readline().decode().split()
                arrays = {name: np.lib.format.read_array(file) for name in names}
        except Exception:  # A damaged header can raise nearly anything.
            return None
        if checksum != _checksum(path, arrays):
            return None
        with suppress(OSError):
            os.utime(path)  # The least recently used go first.
        return arrays

    def takes(self, size: int) -> bool:
        return size <= self.limit // 4 and self._writable

    def put(self, key: object, arrays: Mapping[str, Array], kind: str = CELL) -> None:
        if not self.takes(size := sum(array.nbytes for array in arrays.values())):
            return
        path = self._path(key, kind)
        try:
            with atomically(path) as file:
                file.write(" ".join([_checksum(path, arrays), *arrays]).encode() + b"\n")
                for array in arrays.values():
                    np.lib.format.write_array(file, array, allow_pickle=False)
        except InputError as error:
            self._writable = False
            tell(f"{error} The run goes on without the cache.")
        self._unpruned += max(size, _LEAST_BYTES)
        if self._unpruned > self.limit // 10:
            self.prune()

    def entries(self) -> list[tuple[float, int, Path]]:
        """When each entry was last used, its size and its file."""
        found = []
        with suppress(OSError), os.scandir(self.folder) as listing:
            for entry in listing:
                with suppress(OSError):
                    if entry.name.endswith(_SUFFIXES):
                        found.append((entry.stat().st_mtime, entry.stat().st_size, Path(entry)))
        return found

    def prune(self) -> None:
        """Come back within the limit, if anything has been stored."""
        if self._unpruned:
            self._unpruned = 0
            self._keep(self.limit)

    def clear(self) -> None:
        self._keep(0)

    def _keep(self, room: int) -> None:
        for _, size, path in sorted(self.entries(), key=lambda entry: -entry[0]):
            room -= max(size, _LEAST_BYTES)
            if room < 0:
                with suppress(OSError):
                    path.unlink()

    def _path(self, key: object, kind: str) -> Path:
        name = xxhash.xxh3_128_hexdigest(utf8(repr((self._edition, key))))
        return self.folder / (name + kind)


class Memo:
    """The outputs of one step on single images, each known by a mark of its pixels.

    They are kept if the step is slow, and as the work goes on, so an interruption loses little.
    """

    def __init__(
        self, cache: Cache | None = None, code: Callable[[], str] = str, form: object = None
    ) -> None:
        """`code` gives the step's fingerprint, or nothing once that cannot be vouched for.

        `form` tells apart inputs that give rows of different shapes.
        """
        self._key, self._code = (code(), form), code
        self._cache = cache if self._key[0] else None

    def each(
        self, images: Array, marks: Array, work: Callable[[Array], Array], batch: int
    ) -> Iterator[tuple[Array, Array]]:
        """Some of `images` at a time, with a row of output for each: recalled, or from `work`."""
        marked = marks[images] if self._cache and len(marks) else None
        if marked is not None and (stored := self._stored()):
            places = np.searchsorted(stored["marks"], marked) % len(stored["marks"])
            if (known := stored["marks"][places] == marked).any():
                yield images[known], stored["rows"][places[known]]
                images = images[~known]
        fresh: list[tuple[Array, Array]] = []
        since = time.perf_counter()
        for start in range(0, len(images), batch):
            started, some = time.perf_counter(), images[start : start + batch]
            rows = work(some)
            if marked is not None and time.perf_counter() - started > _SLOW_SECONDS * len(some):
                fresh.append((marks[some], rows))
            if fresh and (start + batch >= len(images) or started - since > _MOST_UNSAVED_SECONDS):
                self._keep(fresh)
                fresh, since = [], time.perf_counter()
            yield some, rows

    def _stored(self) -> dict[str, Array] | None:
        return self._cache.get(self._key, IMAGES) if self._cache else None

    def _keep(self, fresh: list[tuple[Array, Array]]) -> None:
        """With what is there by now, which another worker may have added to."""
        if not self._cache or self._code() != self._key[0]:
            return
        if (stored := self._stored()) and stored["rows"].shape[1:] == fresh[0][1].shape[1:]:
            size = stored["rows"].nbytes + sum(rows.nbytes for _, rows in fresh)
            fresh = [*fresh, *[(stored["marks"], stored["rows"])] * self._cache.takes(2 * size)]
        marks, rows = map(np.concatenate, zip(*fresh, strict=True))
        marks, firsts = np.unique(marks, return_index=True)
        self._cache.put(self._key, {"marks": marks, "rows": rows[firsts]}, IMAGES)
        self._cache.prune()


def _checksum(path: Path, arrays: Mapping[str, Array]) -> str:
    state = xxhash.xxh3_128(path.name.encode())
    for name, array in arrays.items():
        state.update(f"{name} {array.dtype} {array.shape}".encode())
        state.update(array.ravel().view(np.uint8).data)
    return state.hexdigest()
