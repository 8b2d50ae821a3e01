"""Finished work on disk. An entry is a checksum, a line of names, and an array for each name."""

import io
import os
from collections.abc import Mapping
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

DEFAULT_MEGABYTES = 1000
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

    def get(self, key: object, kind: str = CELL) -> dict[str, NDArray[Any]] | None:
        """The arrays that are stored under the `repr` of a key, unless absent or damaged."""
        path = self._path(key, kind)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        if content[:16] != _checksum(path, memoryview(content)[16:]):
            return None
        with suppress(OSError):
            os.utime(path)  # The least recently used go first.
        file = io.BytesIO(content)
        file.seek(16)
        return {name: np.lib.format.read_array(file) for name in file.readline().decode().split()}

    def takes(self, size: int) -> bool:
        return size <= self.limit // 4 and self._writable

    def put(self, key: object, arrays: Mapping[str, NDArray[Any]], kind: str = CELL) -> None:
        if not self.takes(size := sum(array.nbytes for array in arrays.values())):
            return
        path, content = self._path(key, kind), io.BytesIO()
        content.write(f"{' '.join(arrays)}\n".encode())
        for array in arrays.values():
            np.lib.format.write_array(content, array, allow_pickle=False)
        try:
            with atomically(path) as file:
                file.writelines([_checksum(path, content.getbuffer()), content.getbuffer()])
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


def _checksum(path: Path, content: memoryview) -> bytes:
    state = xxhash.xxh3_128(path.name.encode())
    state.update(content)
    return state.digest()
