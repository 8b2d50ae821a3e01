from dataclasses import dataclass

from facebench import Census, Fold, Protocol, Training


@dataclass(frozen=True)
class Split(Protocol):
    """Train on what --train names, and probe the rest. The default."""

    uses_rng = False

    def folds(self, census: Census, training: Training, rng: object) -> list[Fold]:
        return [Fold.split(training.mask(census))]

    def describe(self, census: Census, training: Training) -> str:
        return f"{training.describe(census)} ({training.mask(census).sum():,} images)"
