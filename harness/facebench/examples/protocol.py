from dataclasses import dataclass

import numpy as np

import facebench


@dataclass(frozen=True)
class Example(facebench.Protocol):
    """Train on every other image of each person, and probe the rest."""

    uses_training = False

    def folds(
        self, census: facebench.Census, training: facebench.Training, rng: np.random.Generator
    ) -> list[facebench.Fold]:
        """Folds hold indices of images. Take any randomness from `rng`."""
        odd = census.places() % 2 == 1
        return [facebench.Fold(train=np.flatnonzero(~odd), probes=np.flatnonzero(odd))]

    def describe(self, census: facebench.Census, training: facebench.Training) -> str:
        return "every other image of each person"
