"""Protocols that probe every image exactly once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facebench import Census, Fold, InputError, Protocol, Training, limits, parameter
from facebench.errors import counted


@dataclass(frozen=True)
class LeaveOneOut(Protocol):
    """Probe each image in turn, after a fresh fit on all the others."""

    uses_training = False
    uses_rng = False

    def folds(self, census: Census, training: Training, rng: object) -> Iterator[Fold]:
        most = int(limits.MOST_PLACES**0.5)
        if not 2 <= len(census) <= most:
            raise InputError(
                f"leave-one-out takes 2 to {most:,} images, and {census.title} has "
                f"{len(census):,}. For a large set, use --protocol kfold."
            )
        images = np.arange(len(census))
        return (Fold.split(images != probe) for probe in images)

    def describe(self, census: Census, training: Training) -> str:
        return f"all images but the probe, afresh for each of {counted(len(census), 'fold')}"


@dataclass(frozen=True)
class KFold(Protocol):
    """Deal each person's images into k parts; probe each after a fit on the rest."""

    k: int = parameter(5, "the number of folds", low=2)
    shuffle: bool = parameter(True, "false deals in natural order")

    uses_training = False

    def folds(self, census: Census, training: Training, rng: np.random.Generator) -> Iterator[Fold]:
        if self.k > len(census):
            raise InputError(f"kfold:k={self.k} has more folds than {census.title} has images.")
        order = rng.permutation(len(census)) if self.shuffle else np.arange(len(census))
        # One deal runs on from person to person, which evens out both the folds and each person.
        parts = np.empty(len(census), int)
        parts[order[np.argsort(census.labels[order], kind="stable")]] = np.arange(len(census))
        parts %= self.k
        return (Fold.split(parts != part) for part in range(self.k))

    def describe(self, census: Census, training: Training) -> str:
        kind = "random parts" if self.shuffle else "parts"
        return f"all but one of {self.k} {kind} of the images, afresh for each part"
