"""Finished cells on disk. An entry is a checksum, a count, then the raw trials and scores."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from facebench.engine.outcomes import Outcome
from facebench.errors import InputError
from facebench.io.files import cache_folder
from facebench.io.writing import atomically
from facebench.metrics.trials import TRIAL

DEFAULT_MEGABYTES = 1000
# Small entries count as this much, which bounds their number too.
_LEAST_BYTES = 100_000
_SUFFIXES = (".cell", ".draft")


class Cache:
    """Writes are atomic and reads are checked, so any number of runs may share it."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "cells"
        limit = os.environ.get("FACEBENCH_CACHE_MB") or str(DEFAULT_MEGABYTES)
        if not limit.isdecimal():
            raise InputError(f"FACEBENCH_CACHE_MB must be a whole number, not {limit!r}.")
        self.limit = int(limit) * 10**6
        self._unpruned = 0
        self._writable = True

    def get(self, key: str) -> Outcome | None:
        """The stored outcome, unless it is absent or damaged."""
        try:
            content = np.fromfile(self._path(key), np.uint8)
        except OSError:
            return None
        if content[:16].tobytes() != _checksum(key, content[16:].data):
            return None
        with suppress(OSError):
            os.utime(self._path(key))  # The least recently used go first.
        count = int.from_bytes(content[16:24].tobytes(), "little")
        trials, scores = np.split(content[24:], [count * TRIAL.itemsize])
        return Outcome(
            trials.view(TRIAL), scores.view("<f8").reshape(count, -1) if len(scores) else None
        )

    def put(self, key: str, outcome: Outcome) -> None:
        parts: list[bytes | memoryview] = [
            len(outcome.trials).to_bytes(8, "little"),
            outcome.trials.view(np.uint8).data,
        ]
        if outcome.scores is not None:
            parts.append(np.ascontiguousarray(outcome.scores, "<f8").data.cast("B"))
        size = sum(map(len, parts))
        if size > self.limit // 4 or not self._writable:
            return
        try:
            with atomically(self._path(key)) as file:
                file.writelines([_checksum(key, *parts), *parts])
        except InputError as error:
            self._writable = False
            print(f"{error} The run goes on without the cache.", file=sys.stderr)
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

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.cell"


def _checksum(key: str, *parts: "bytes | memoryview") -> bytes:
    state = xxhash.xxh3_128(key.encode())
    for part in parts:
        state.update(part)
    return state.digest()
