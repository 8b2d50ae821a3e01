from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench import Array, Embedder, parameter
from facebench.contracts.matching import Pairwise
from facebench.linalg import flatten
from facebench_plugins.recognizers.pairwise import chi_squared, city_block

_DISTANCES: dict[str, str | Pairwise] = {
    "l1": city_block,
    "l2": "l2",
    "cosine": "cosine",
    "correlation": "cosine",  # of centred pixels
    "chi-squared": chi_squared,
}


@dataclass(frozen=True)
class Nearest(Embedder):
    """The nearest image, by L1, cosine, correlation or chi-squared distance between pixels.

    Cover and Hart, "Nearest neighbor pattern classification", IEEE Trans. Inf. Theory 13(1), 1967.
    """

    metric: Literal["l1", "l2", "cosine", "correlation", "chi-squared"] = parameter(
        "l1", "the distance between two images"
    )

    @property
    def gram_only(self) -> bool:
        return self.metric in ("l2", "cosine")

    @property
    def distance(self) -> str | Pairwise:
        return _DISTANCES[self.metric]

    def embed(self, images: Array) -> Array:
        rows = flatten(images)
        if self.metric == "correlation":
            return rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
        return rows
