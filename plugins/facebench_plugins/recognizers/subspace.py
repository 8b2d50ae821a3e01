from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from facebench import Array, Recognizer, Skip, parameter
from facebench.linalg import flatten, principal_axes, products_and_energies, root

if TYPE_CHECKING:
    from facebench.contracts.abilities import Basis


@dataclass(frozen=True)
class LinearSubspace(Recognizer):
    """The distance to a linear subspace of each person's images.

    Without shadows, a Lambertian face under any distant light lies in a 3-D subspace.
    Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces", IEEE TPAMI 19(7), 1997.
    """

    rank: int = parameter(3, "dimensions of each person's subspace", low=1)

    gram_only = True

    def enroll(self, images: Array, labels: Array) -> "Subspaces":
        counts = np.bincount(labels)
        if counts.min() < self.rank:
            raise Skip(f"it needs {self.rank} images of each person, and one has {counts.min()}")
        rows = flatten(images)
        bases = np.zeros((len(counts), self.rank, rows.shape[1]))
        for person, basis in enumerate(bases):
            axes = principal_axes(rows[labels == person], self.rank, centre=False).axes
            basis[: len(axes)] = axes  # Repeated images span fewer dimensions.
        return Subspaces(bases)


@dataclass(frozen=True)
class Subspaces:
    bases: Array  # (people, rank, pixels), with orthonormal or zero rows

    def distances(self, probes: Array) -> Array:
        people, rank, pixels = self.bases.shape
        along, energies = products_and_energies(flatten(probes), self.bases.reshape(-1, pixels))
        explained = (along**2).reshape(-1, people, rank).sum(axis=2)
        return root(energies[:, None] - explained, energies[:, None])

    def basis(self) -> "Basis":
        from facebench.contracts.abilities import Basis

        people, rank, pixels = self.bases.shape
        owners = np.repeat(np.arange(people), rank)
        return Basis(self.bases.reshape(-1, pixels), noun="Basis image", owners=owners)
