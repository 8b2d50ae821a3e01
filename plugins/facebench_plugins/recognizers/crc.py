from dataclasses import dataclass

import numpy as np

from facebench import Array, Recognizer, parameter
from facebench.linalg import energies
from facebench_plugins.recognizers.dictionary import Dictionary, unit_images


@dataclass(frozen=True)
class CollaborativeRepresentation(Recognizer):
    """Collaborative representation: ridge regression on all images, then each person's residual.

    Zhang, Yang and Feng, "Sparse representation or collaborative representation: which helps
    face recognition?", ICCV 2011.
    """

    ridge: float | None = parameter(None, "lambda: by default 0.001 per 700 images", low=1e-9)

    gram_only = True

    def enroll(self, images: Array, labels: Array) -> "RidgeCoder":
        return RidgeCoder(Dictionary(images, labels), self.ridge or 0.001 * len(images) / 700)


class RidgeCoder:
    def __init__(self, dictionary: Dictionary, ridge: float) -> None:
        self._dictionary = dictionary
        self._inverse = np.linalg.inv(dictionary.gram + ridge * np.eye(len(dictionary.gram)))

    def distances(self, probes: Array) -> Array:
        """Each person's residual, over the length of their weights."""
        rows = unit_images(probes)
        products = rows @ self._dictionary.atoms.T
        weights = products @ self._inverse
        residuals = self._dictionary.residuals(weights, products, energies(rows))
        lengths = [np.linalg.norm(weights[:, own], axis=1) for own in self._dictionary.people]
        # A black probe has no weights at all. It is then equally far from everyone.
        residuals[~rows.any(axis=1)] = 1
        return residuals / np.maximum(np.column_stack(lengths), 1e-6)
