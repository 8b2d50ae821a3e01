"""Protocols that set some people apart."""

from dataclasses import dataclass

import numpy as np

from facebench import Array, Census, Fold, InputError, Protocol, Training, parameter
from facebench.errors import counted

_SHUFFLE = "false takes people in natural order"


@dataclass(frozen=True)
class Disjoint(Protocol):
    """Learn the face space on some people; enroll --train of the others."""

    people: int | None = parameter(None, "how many to learn on; by default, half", low=1)
    shuffle: bool = parameter(True, _SHUFFLE)

    def folds(self, census: Census, training: Training, rng: np.random.Generator) -> list[Fold]:
        learned = _places(census, rng, self.shuffle) < self._count(census)
        enrolled = _enrolled(census, training, ~learned)
        return [Fold(*map(np.flatnonzero, (learned, ~learned & ~enrolled, enrolled)))]

    def describe(self, census: Census, training: Training) -> str:
        count = self._count(census)
        return (
            f"all images of {_people(count, self.shuffle, 'first')}; "
            f"the other {len(census.people) - count:,} enroll {training.describe(census)}"
        )

    def _count(self, census: Census) -> int:
        return _leaving_two(self.people or len(census.people) // 2, census, "disjoint")


@dataclass(frozen=True)
class OpenSet(Protocol):
    """Keep some people out of training and the gallery; all their images probe."""

    strangers: int | None = parameter(None, "how many; by default, a quarter", low=1)
    shuffle: bool = parameter(True, _SHUFFLE)

    def folds(self, census: Census, training: Training, rng: np.random.Generator) -> list[Fold]:
        known = _places(census, rng, self.shuffle) < len(census.people) - self._count(census)
        return [Fold.split(_enrolled(census, training, known))]

    def describe(self, census: Census, training: Training) -> str:
        strangers = _people(self._count(census), self.shuffle, "last")
        return f"{training.describe(census)}, except for {strangers}"

    def _count(self, census: Census) -> int:
        return _leaving_two(self.strangers or len(census.people) // 4, census, "open-set")


def _places(census: Census, rng: np.random.Generator, shuffle: bool) -> Array:
    """For each image, its person's place in a queue of all the people."""
    return rng.permutation(len(census.people))[census.labels] if shuffle else census.labels


def _enrolled(census: Census, training: Training, eligible: Array) -> Array:
    if not (enrolled := training.mask(census) & eligible).any():
        raise InputError(f"None of the people to enroll has {training.describe(census)}.")
    return enrolled


def _leaving_two(count: int, census: Census, protocol: str) -> int:
    """With one person enrolled, no answer could be wrong."""
    count = max(count, 1)
    if count > len(census.people) - 2:
        raise InputError(
            f"{protocol} sets {counted(count, 'person', 'people')} apart and must enroll at "
            f"least two, but {census.title} has {len(census.people)}."
        )
    return count


def _people(count: int, shuffle: bool, end: str) -> str:
    if shuffle:
        return counted(count, "random person", "random people")
    return f"the {end} {'person' if count == 1 else f'{count:,} people'}"
