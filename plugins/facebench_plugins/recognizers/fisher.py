from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench import Array, Projection, Recognizer, Skip, parameter
from facebench.linalg import class_means, flatten, leading_eigenpairs, principal_axes, unit_rows


@dataclass(frozen=True)
class Fisherfaces(Recognizer):
    """Fisherfaces: PCA, then the axes that best separate people.

    Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces", IEEE TPAMI 19(7), 1997.
    The ridge is from Friedman, "Regularized discriminant analysis", JASA 84(405), 1989.
    """

    ridge: float = parameter(0.0, "add this many times its mean eigenvalue to Sw", low=0)
    scaling: Literal["unit", "textbook"] = parameter(
        "unit", "of each axis w: |w| = 1, or w'Sw w = 1 as eigh gives"
    )

    gram_only = True
    restore = staticmethod(Projection.restore)

    def fit(self, images: Array, labels: Array) -> Projection:
        people = labels.max() + 1
        if people < 2 or len(images) == people:
            raise Skip("it needs two people, and more than one training image of a person")

        pca = principal_axes(flatten(images))
        points = Projection(pca.mean, pca.axes).embed(images)
        means = class_means(points, labels)[labels]
        within, between = (points - means).T @ (points - means), means.T @ means

        # Sw has rank N - c at most. A ridge makes it invertible; so does keeping only that
        # many PCA axes.
        within += self.ridge * np.trace(within) / max(len(within), 1) * np.eye(len(within))
        kept = len(leading_eigenpairs(within, pca.total_energy)[0])
        spreads, directions = leading_eigenpairs(within[:kept, :kept], pca.total_energy)

        # Sb w = lambda Sw w is an ordinary eigenproblem once Sw is whitened.
        whiten = directions / np.sqrt(spreads)
        whitened = whiten.T @ between[:kept, :kept] @ whiten
        solutions = whiten @ leading_eigenpairs(whitened, np.trace(whitened), people - 1)[1]
        if not solutions.size:
            raise Skip("it needs training images that differ, within and between people")

        # The scaling matters: the textbook's makes 35 errors on Yale B's subset 3, and unit
        # length 4.
        axes = unit_rows(solutions.T) if self.scaling == "unit" else solutions.T
        return Projection(pca.mean, axes @ pca.axes[:kept]).named("Fisherface")
