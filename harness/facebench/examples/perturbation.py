from dataclasses import dataclass

import facebench


@dataclass(frozen=True)
class Example(facebench.Perturbation):
    """Black out random rows."""

    share: float = facebench.parameter(0.2, "of the rows that are lost", low=0, high=1)

    def apply(self, images: facebench.Array, draws: facebench.Draws) -> facebench.Array:
        """Take all randomness from `draws`, which gives each image its own numbers."""
        noisy = images.copy()
        noisy[draws.uniform(images.shape[1]) < self.share] = 0
        return noisy
