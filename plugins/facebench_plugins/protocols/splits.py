"""Protocols that train on what `--train` names."""

from dataclasses import dataclass

import numpy as np

from facebench import Census, Fold, Protocol, Training
from facebench.errors import counted


@dataclass(frozen=True)
class FixedSplit(Protocol):
    """Train on what --train names, and probe the rest. The default."""

    uses_rng = False

    def folds(self, census: Census, training: Training, rng: object) -> list[Fold]:
        return [Fold.split(training.mask(census))]

    def describe(self, census: Census, training: Training) -> str:
        return f"{training.describe(census)} ({training.mask(census).sum():,} {census.noun}s)"


@dataclass(frozen=True)
class RandomSplit(Protocol):
    """Train on --train count=N random images a person. --repeats draws again."""

    takes_groups = False

    def folds(self, census: Census, training: Training, rng: "np.random.Generator") -> list[Fold]:
        return [Fold.split(training.mask(census, order=rng.permutation(len(census))))]

    def describe(self, census: Census, training: Training) -> str:
        each = counted(training.count or 0, "random image")
        return f"{each} of each person ({training.mask(census).sum():,} {census.noun}s)"
