"""What a poor camera or a small file does to a picture."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from facebench import Array, Draws, Perturbation, parameter
from facebench.images import resize, to_unit


@dataclass(frozen=True)
class Blur(Perturbation):
    """Blur with a Gaussian."""

    sigma: float = parameter(2.0, "its standard deviation, in pixels", low=0, high=100)

    def apply(self, images: Array, draws: Draws) -> Array:
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(images, self.sigma, mode="nearest", axes=(1, 2)).clip(0, 1)


@dataclass(frozen=True)
class Jpeg(Perturbation):
    """Save as a JPEG file and read it back."""

    compression: int = parameter(90, "100 minus the quality; 0 saves no file", low=0, high=100)

    def apply(self, images: Array, draws: Draws) -> Array:
        if not self.compression:
            return images.copy()
        levels = np.rint(255 * images).astype(np.uint8)
        return to_unit(np.array([self._reread(image) for image in levels]))

    def _reread(self, levels: Array) -> Array:
        file = io.BytesIO()
        Image.fromarray(levels).save(file, "JPEG", quality=100 - self.compression)
        return np.asarray(Image.open(file))


@dataclass(frozen=True)
class LowResolution(Perturbation):
    """Shrink, then enlarge to the size that it had."""

    octaves: float = parameter(2.0, "how many times width and height are halved", low=0, high=16)

    def apply(self, images: Array, draws: Draws) -> Array:
        height, width = images.shape[1:3]
        scale = 0.5**self.octaves
        small = max(round(scale * width), 1), max(round(scale * height), 1)
        return np.clip([resize(resize(image, small), (width, height)) for image in images], 0, 1)
