from dataclasses import dataclass

import numpy as np

import facebench


@dataclass(frozen=True)
class Example(facebench.Dataset):
    """Noisy copies of one random pattern for each person."""

    people: int = facebench.parameter(8, "how many to make", low=2)

    def load(self) -> facebench.Faces:
        """For files, pass `facebench.images.ImageFiles(paths)` as the images."""
        rng = np.random.default_rng(0)
        subjects = np.repeat(np.arange(self.people), 6)
        images = rng.random((self.people, 16, 16))[subjects]
        images = np.clip(images + rng.normal(0, 0.6, images.shape), 0, 1)
        return facebench.Faces(images, subjects, title="Patterns (synthetic)", train="4")
