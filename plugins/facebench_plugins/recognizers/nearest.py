from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench import Array, Gallery, Recognizer, parameter
from facebench.contracts.matching import NearestGallery, Pairwise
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
class Nearest(Recognizer):
    """The nearest image, by L1, cosine, correlation or chi-squared distance between pixels.

    Cover and Hart, "Nearest neighbor pattern classification", IEEE Trans. Inf. Theory 13(1), 1967.
    """

    metric: Literal["l1", "l2", "cosine", "correlation", "chi-squared"] = parameter(
        "l1", "the distance between two images"
    )

    @property
    def gram_only(self) -> bool:
        return self.metric in ("l2", "cosine")

    def enroll(self, images: Array, labels: Array) -> Gallery:
        embed = _centred if self.metric == "correlation" else flatten
        return NearestGallery(embed, images, labels, _DISTANCES[self.metric])


def _centred(images: Array) -> Array:
    rows = flatten(images)
    return rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
