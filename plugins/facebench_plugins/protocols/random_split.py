from dataclasses import dataclass

import numpy as np

from facebench import Census, Fold, Protocol, Training
from facebench.errors import counted


@dataclass(frozen=True)
class RandomSplit(Protocol):
    """Train on --train count=N random images a person. --repeats draws again."""

    takes_groups = False

    def folds(self, census: Census, training: Training, rng: np.random.Generator) -> list[Fold]:
        return [Fold.split(training.mask(census, order=rng.permutation(len(census))))]

    def describe(self, census: Census, training: Training) -> str:
        each = counted(training.count or 0, "random image")
        return f"{each} of each person ({training.mask(census).sum():,} images)"
