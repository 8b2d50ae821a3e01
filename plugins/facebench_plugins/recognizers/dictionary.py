"""What `crc` and `src` share: a probe is written as a sum of all people's images."""

import numpy as np

from facebench import Array
from facebench.linalg import flatten, precise, unit_rows
from facebench_plugins.recognizers.limits import need_at_most

MOST_IMAGES = 5_000
MOST_VALUES = 200_000_000


def unit_images(images: Array) -> Array:
    return unit_rows(precise(flatten(images)))


class Dictionary:
    """The gallery's images as rows of unit length: the transpose of the papers' A."""

    def __init__(self, images: Array, labels: Array) -> None:
        need_at_most(MOST_IMAGES, len(images), "gallery images")
        need_at_most(MOST_VALUES, images.size, "pixels in a gallery")
        self.atoms = unit_images(images)
        self.gram = self.atoms @ self.atoms.T
        self.people = [np.flatnonzero(labels == person) for person in range(labels.max() + 1)]

    def residuals(self, weights: Array, products: Array, energies: Array) -> Array:
        """(probes, people): |y - A x| with only that person's weights x, from A'y and y'y."""
        squares = np.empty((len(weights), len(self.people)))
        for person, own in enumerate(self.people):
            x = weights[:, own]
            squares[:, person] = np.vecdot(
                x, x @ self.gram[np.ix_(own, own)] - 2 * products[:, own]
            )
        return np.sqrt(np.maximum(squares + energies[:, None], 0))
