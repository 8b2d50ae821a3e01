"""Pictures with captions: what the report's viewer steps through, and `--plot mistakes` shows."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from facebench.contracts.arrays import Array


class Picture(NamedTuple):
    key: Hashable  # equal for equal pixels, so that a report holds them once
    pixels: Callable[[], Array] | None  # (h, w) or (h, w, channels); None if the data is gone
    caption: str = ""
    right: bool | None = None  # frames it as a right or a wrong answer
    height: int = 112  # A report shrinks it to this many pixels.


class Album(NamedTuple):
    """More pictures, which open on request. A report holds an album once for each `key`."""

    key: Hashable
    title: str
    pictures: Callable[[], Sequence[Picture]]


class Exhibit(NamedTuple):
    title: str
    facets: dict[str, str]  # what the viewer filters by, such as {"recognizer": "fisher"}
    right: bool
    pictures: Sequence[Picture]
    lines: Sequence[str] = ()
    albums: Sequence[Album] = ()
