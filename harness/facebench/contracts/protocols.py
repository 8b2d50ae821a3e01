"""Protocols: which images are trained on, enrolled and probed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import counted


@dataclass(frozen=True, eq=False)
class Census:
    """Who and what each image of a dataset is, without its pixels."""

    people: tuple[str, ...]  # in natural order
    labels: Array  # for each image, an index into `people`
    group_names: tuple[str, ...]  # empty if the dataset has no groups
    groups: Array  # for each image, an index into `group_names`; 0 if there are none
    names: tuple[str, ...]  # for each image
    originals: Array  # for each image, the index of the first image of which it is a copy
    size: str = ""
    title: str = ""
    group_noun: str = "group"
    notes: tuple[str, ...] = ()
    digest: str = ""  # of the pixels, people and groups
    noun: str = "image"  # or "template", if each of these samples is pooled from several images
    named: bool = True  # if not, `people` are only what the mated pairs of a list imply

    def __len__(self) -> int:
        return len(self.labels)

    def places(self, order: Array | None = None) -> Array:
        """Each image's place among its person's, from 0: in natural order, or along `order`."""
        order = np.arange(len(self)) if order is None else order
        by_person = order[np.argsort(self.labels[order], kind="stable")]
        counts = np.bincount(self.labels)
        places = np.empty(len(self), int)
        places[by_person] = np.arange(len(self)) - np.repeat(np.cumsum(counts) - counts, counts)
        return places

    def in_groups(self, names: tuple[str, ...]) -> Array:
        """A mask of the images that are in any of these groups."""
        return np.array([name in names for name in self.group_names])[self.groups]


@dataclass(frozen=True)
class Training:
    """What `--train` asks for: either some groups, or a count of images for each person."""

    groups: tuple[str, ...] = ()
    count: int | None = None

    def mask(self, census: Census, order: Array | None = None) -> Array:
        """The chosen images. A count takes each person's first, along `order` if it is given."""
        if self.count is None:
            return census.in_groups(self.groups)
        return census.places(order) < self.count

    def describe(self, census: Census) -> str:
        if self.count is None:
            plural = "s" if len(self.groups) > 1 else ""
            return f"{census.group_noun}{plural} {', '.join(self.groups)}"
        first = "image" if self.count == 1 else counted(self.count, "image")
        return f"the first {first} of each person"


@dataclass(frozen=True, eq=False)
class Fold:
    """Indices of images. Everything is fitted afresh for each fold."""

    train: Array
    probes: Array
    gallery: Array | None = None  # by default, the training images

    @classmethod
    def split(cls, trained: Array) -> "Fold":
        """Train on the images of a mask, and probe all the others."""
        return cls(np.flatnonzero(trained), np.flatnonzero(~trained))

    @property
    def enrolled(self) -> Array:
        return self.train if self.gallery is None else self.gallery


class Protocol(ABC):
    """A way to split a dataset."""

    # If false, `--train` is refused and `training` is meaningless.
    uses_training: ClassVar[bool] = True
    # If false, `--train` may not name groups, so `training` always has a count.
    takes_groups: ClassVar[bool] = True
    # If false, `rng` is None, and the folds are made once for all repeats.
    uses_rng: ClassVar[bool] = True

    @abstractmethod
    def folds(
        self, census: Census, training: Training, rng: "np.random.Generator"
    ) -> Iterable[Fold]:
        """The folds of one repeat. Take all randomness from `rng`.

        The core drops a probe that is a copy of a training or gallery image.
        """

    def describe(self, census: Census, training: Training) -> str:
        """Ends the heading's sentence "Trained on ..."."""
        return f"the images that {type(self).__name__} picks"
