from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from facebench import Array, Projection, Recognizer, Skip, parameter
from facebench.errors import counted
from facebench.linalg import PrincipalAxes, flatten, principal_axes

DEFAULT_COMPONENTS = 30


@dataclass(frozen=True)
class Eigenfaces(Recognizer):
    """Eigenfaces: the nearest image in the space of exact PCA.

    Turk and Pentland, "Eigenfaces for recognition", J. Cognitive Neuroscience 3(1), 1991.
    """

    components: int | None = parameter(None, "axes to keep: 30, or all if fewer", low=1)
    skip: int = parameter(0, "leading axes to drop, which mostly hold lighting", low=0)
    variance: float | None = parameter(None, "or keep enough for this share", low=0, high=1)
    whiten: bool = parameter(False, "give every axis unit variance: the Mahalanobis distance")
    metric: Literal["l2", "mse", "cosine"] = parameter("l2", "mse is on pixels of 0 to 255")

    gram_only = True
    restore = staticmethod(Projection.restore)

    def __post_init__(self) -> None:
        if self.components is not None and self.variance is not None:
            raise ValueError("give components or variance, not both")
        if self.whiten and self.metric == "mse":
            raise ValueError("whitened coefficients are not in grey levels, so mse does not apply")

    def fit(self, images: Array, labels: Array) -> Projection:
        (model,) = self.fit_many([self], images, labels)
        if isinstance(model, Skip):
            raise model
        return model

    @classmethod
    def fit_many(
        cls, settings: Sequence[Self], images: Array, labels: Array
    ) -> list[Projection | Skip]:
        """One PCA, as wide as the widest setting. Each setting takes a slice of its axes."""
        pca = principal_axes(flatten(images), max(each._reach(len(images)) for each in settings))
        space = Projection(pca.mean, pca.axes)
        return [each._slice(space, pca, len(images)) for each in settings]

    def _reach(self, images: int) -> int:
        if self.variance is not None:
            return images
        return self.skip + (self.components or DEFAULT_COMPONENTS)

    def _slice(self, space: Projection, pca: PrincipalAxes, images: int) -> Projection | Skip:
        energies = pca.energies[self.skip :]
        count = self.components or min(DEFAULT_COMPONENTS, len(energies))
        if self.variance is not None:
            explained = np.cumsum(energies)
            count = int(np.sum(explained < self.variance * explained[-1:])) + 1
        if not 0 < count <= len(energies):
            return Skip(
                f"it needs {counted(self.skip + max(count, 1), 'eigenface')}, "
                f"and the {counted(images, 'training image')} give only {len(pca.axes)}"
            )
        kept = slice(self.skip, self.skip + count)
        if self.whiten:
            deviations = np.sqrt(pca.energies[kept] / (images - 1))
            model = Projection(pca.mean, pca.axes[kept] / deviations[:, None], self.metric)
        else:
            model = space.part(kept, self.metric)
        return model.named("Eigenface", first=self.skip + 1)
