"""Finding images by the paths that another file gives them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count, repeat

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.io.sources import tidy_path
from facebench.samples.labels import as_label

_TRIED = 1000


class Names:
    """The paths that are asked for may all start from another folder than the known ones."""

    def __init__(self, known: Sequence[str], owner: object) -> None:
        self._known, self._owner = known, owner
        self._exact = dict(zip(known, count()))
        self._shift: tuple[str, str] | None = None  # what to take from a path's start, and to add

    def repeated(self) -> str | None:
        """A name that is known twice."""
        if len(self._exact) == len(self._known):
            return None
        return next(name for at, name in enumerate(self._known) if self._exact[name] != at)

    def places(self, paths: Sequence[str]) -> Array:
        """Each one's place among the known, or -1."""
        found = np.fromiter(map(self._exact.get, paths, repeat(-1)), np.int32, len(paths))
        if found.min(initial=0) >= 0 and not any(self._shift or ()):
            self._shift = "", ""
            return found
        tidy = {path: as_label(tidy_path(path)) for path in dict.fromkeys(paths)}
        self._shift = shift = self._shift or self._best_shift(list(tidy.values()))
        places = {path: self._place(name, *shift) for path, name in tidy.items()}
        return np.fromiter(map(places.__getitem__, paths), np.int32, len(paths))

    @cached_property
    def _tidy(self) -> dict[str, int]:
        tidy: dict[str, int] = {}
        for at, name in enumerate(self._known):
            if (first := tidy.setdefault(as_label(tidy_path(name)), at)) != at:
                raise InputError(
                    f"In {self._owner}, {self._known[first]} is also {name}. Keep one."
                )
        return tidy

    def _place(self, path: str, taken: str, added: str) -> int:
        return self._tidy.get(added + path[len(taken) :], -1) if path.startswith(taken) else -1

    def _best_shift(self, paths: list[str]) -> tuple[str, str]:
        first, tried = paths[0], paths[:: len(paths) // _TRIED + 1]
        shifts = [(first[: at + 1], "") for at, letter in enumerate(first) if letter == "/"]
        shifts += [("", x.removesuffix(first)) for x in self._tidy if x.endswith(f"/{first}")]
        fitting = [x for x in [("", ""), *shifts] if any(self._place(y, *x) >= 0 for y in tried)]
        # The closest reading holds even if it lacks some names, or another folder would stand in.
        best, *others = fitting or [("", "")]
        if best[1] and others:
            one, other = (self._known[self._place(first, *x)] for x in (best, others[0]))
            raise InputError(f"In {self._owner}, {first} may be {one} or {other}. Keep one.")
        return best
