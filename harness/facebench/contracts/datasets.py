"""Datasets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from facebench.contracts.arrays import Array


@dataclass(frozen=True)
class Faces:
    """Pictures of people, in their natural order: "the first N" counts in it.

    Each image is (h, w) or (h, w, 3): uint8, uint16, or floats in 0..1. They may differ in size,
    and the sequence may read them on demand, as `facebench.images.ImageFiles` does.
    """

    images: Array | Sequence[Array]
    subjects: Array | Sequence[Any]  # who each image shows
    groups: Array | Sequence[Any] | None = None  # the condition under which each was taken
    names: Sequence[str] | None = None  # for messages and reports; never absolute paths
    title: str = ""
    group_noun: str = "group"
    train: str | None = None  # the default for --train
    size: tuple[int, int] | None = None  # the default for --size, as (width, height)
    notes: Sequence[str] = ()  # what a reader of the results must know
    # Given each image's `facebench.images.fingerprint`, it returns more notes or raises InputError.
    check: Callable[[Sequence[str]], Sequence[str]] | None = None
    pairs: Path | None = None  # the default for --pairs


class Origin(NamedTuple):
    """Where a named dataset is published, for `facebench data fetch`."""

    url: str  # of a zip or tar archive
    sha256: str
    terms: str
    citation: str
    # Files to put beside the archive before it is loaded, as (name, url, sha256).
    beside: tuple[tuple[str, str, str], ...] = ()
    misfiled: bool = False  # whether it is published with a picture under two people


class Dataset(ABC):
    """A source of faces. With a `path` parameter that defaults to None, it can be installed."""

    origin: ClassVar[Origin | None] = None

    @abstractmethod
    def load(self) -> Any:
        """Return `Faces`, or `Scenes` for detection. Raise `InputError` for unusable files."""

    def entire(self) -> "Dataset":
        """What `facebench data` checks. Override it if `load` reads only a part by default."""
        return self
