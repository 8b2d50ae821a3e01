from dataclasses import dataclass

import numpy as np

from facebench import Array, Preprocessor, parameter


@dataclass(frozen=True)
class Ellipse(Preprocessor):
    """Zero everything outside an ellipse, to hide hair and background."""

    width: float = parameter(1.0, "as a share of the image's width", low=0.05, high=2)
    height: float = parameter(1.0, "as a share of the image's height", low=0.05, high=2)

    def apply(self, images: Array) -> Array:
        down, across = ((2 * np.arange(count) + 1) / count - 1 for count in images.shape[1:3])
        inside = np.hypot(down[:, None] / self.height, across / self.width) <= 1
        return images * (inside if images.ndim == 3 else inside[..., None])
