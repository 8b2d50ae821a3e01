"""The distance to a subspace for each person, where their dimensions may differ."""

from collections.abc import Iterable, Iterator

import numpy as np

from facebench import Array
from facebench.linalg import flatten, principal_axes, products_and_energies, root


def by_person(rows: Array, labels: Array) -> Iterator[Array]:
    """The rows of each person, in the order of their labels."""
    return (rows[labels == person] for person in range(labels.max() + 1))


class Spans:
    """A gallery in which each person is the span of some rows."""

    def __init__(self, people: Iterable[Array]) -> None:
        bases = [principal_axes(rows, centre=False).axes for rows in people]
        self.ranks = np.array([len(basis) for basis in bases])
        self._axes = np.concatenate(bases)

    def distances(self, probes: Array) -> Array:
        along, energies = products_and_energies(flatten(probes), self._axes)
        parts = np.split(along**2, self.ranks.cumsum()[:-1], axis=1)
        explained = np.column_stack([part.sum(axis=1) for part in parts])
        return root(energies[:, None] - explained, energies[:, None])
