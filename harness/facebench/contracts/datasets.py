"""Datasets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from facebench.contracts.arrays import Array


class PairList(NamedTuple):
    """Pairs that a benchmark lists. Each array has an item for each pair."""

    name: str
    first: Array  # an index into the dataset's images, or into its templates
    second: Array
    mated: Array
    folds: Array | None = None  # from 0, if it has its own


@dataclass(frozen=True)
class Faces:
    """Pictures of people, in their natural order: "the first N" counts in it.

    Each image is (h, w) or (h, w, 3): uint8, uint16, or floats in 0..1. They may differ in size,
    and the sequence may read them on demand, as `facebench.images.ImageFiles` does.
    A 2-D array is a set of vectors, one a row, which are used as they are.
    """

    images: Array | Sequence[Array]
    subjects: Array | Sequence[Any] | None  # who each image shows; None if only pairs tell
    groups: Array | Sequence[Any] | None = None  # the condition under which each was taken
    names: Sequence[str] | None = None  # for messages and reports; never absolute paths
    title: str = ""
    group_noun: str = "group"
    train: str | None = None  # the default for --train
    size: tuple[int, int] | None = None  # the default for --size, as (width, height)
    notes: Sequence[str] = ()  # what a reader of the results must know
    # Given each image's `facebench.images.fingerprint`, it returns more notes or raises InputError.
    check: Callable[[Sequence[str]], Sequence[str]] | None = None
    pairs: Path | PairList | None = None  # the default for --pairs
    test: str | None = None  # the default for --test
    # Images of one template are pooled into one sample. Those of one medium, such as the frames of
    # a video, together weigh as much as one photograph.
    templates: Array | Sequence[Any] | None = None
    media: Array | Sequence[Any] | None = None
    attributes: Mapping[str, Array | Sequence[Any]] = field(default_factory=dict)
    # If the images come from a list in another order: for each of its rows, the index of the image.
    rows: Array | None = None
    folder: str = ""  # what every path of that list starts with, and `names` leave out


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
