from dataclasses import dataclass

import numpy as np

from facebench import Census, Fold, Protocol, Training


@dataclass(frozen=True)
class Split(Protocol):
    """Train on what --train names, and probe the rest. The default."""

    def folds(self, census: Census, training: Training, rng: np.random.Generator) -> list[Fold]:
        chosen = training.mask(census)
        return [Fold(train=np.flatnonzero(chosen), probes=np.flatnonzero(~chosen))]

    def describe(self, census: Census, training: Training) -> str:
        return f"{training.describe(census)} ({training.mask(census).sum():,} images)"
