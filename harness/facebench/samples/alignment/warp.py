"""The similarity transform that takes two eyes to their targets, and the crop that it gives."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.images import to_unit

# Pillow puts (0, 0) at the corner of the first pixel, not at its centre.
_HALF = 0.5 + 0.5j


class Eyes(NamedTuple):
    left: complex  # as the picture shows them
    right: complex

    @property
    def apart(self) -> float:
        return abs(self.right - self.left)

    @property
    def coordinates(self) -> tuple[float, float, float, float]:
        return self.left.real, self.left.imag, self.right.real, self.right.imag


@dataclass(frozen=True)
class Frame:
    """The crop: its size, and where the eyes go."""

    size: Size
    targets: Eyes

    @classmethod
    def standard(cls, size: Size) -> "Frame":
        """The eyes at a quarter and three quarters of the width, and 35% of the way down."""
        left, right = (complex(x * size.width, 0.35 * size.height) - _HALF for x in (0.25, 0.75))
        return cls(size, Eyes(left, right))

    def crop(self, pixels: Array, eyes: Eyes) -> Array:
        """The aligned face, as floats in 0..1. It is black where the picture ends."""
        scale, corner = self._to_picture(eyes)
        # Only the region under the crop is converted, with room for the interpolation.
        width, height = self.size
        corners = corner + scale * np.array([0, width, 1j * height, width + 1j * height])
        left, top = (max(math.floor(z.min()) - 3, 0) for z in (corners.real, corners.imag))
        right, bottom = (max(math.ceil(z.max()) + 3, 1) for z in (corners.real, corners.imag))
        region, corner = pixels[top:bottom, left:right], corner - complex(left, top)
        if region.ndim == 2:
            return self._resampled(region, scale, corner)
        return np.dstack([self._resampled(region[..., at], scale, corner) for at in range(3)])

    def share_outside(self, picture: Size, eyes: Eyes) -> float:
        """How much of the crop lies beyond the edges of the picture."""
        scale, corner = self._to_picture(eyes)
        across, down = np.arange(self.size.width), np.arange(self.size.height)[:, None]
        z = corner + scale * (across + 1j * down + _HALF)
        inside = (z.real >= 0) & (z.real <= picture.width) & (z.imag >= 0)
        return 1 - float(np.mean(inside & (z.imag <= picture.height)))

    def _to_picture(self, eyes: Eyes) -> tuple[complex, complex]:
        """One step to the right in the crop, and its top left corner, in Pillow's coordinates."""
        scale = (eyes.right - eyes.left) / (self.targets.right - self.targets.left)
        return scale, eyes.left + _HALF - scale * (self.targets.left + _HALF)

    def _resampled(self, plane: Array, scale: complex, corner: complex) -> Array:
        # Pillow's transform does not antialias, and its resize does. So turn the face at no
        # less than its own resolution, and then shrink it.
        fine = math.ceil(abs(scale))
        step = scale / fine
        turned = Image.fromarray(to_unit(plane)).transform(
            (fine * self.size.width, fine * self.size.height),
            Image.Transform.AFFINE,
            (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag),
            Image.Resampling.BILINEAR,
        )
        return np.asarray(turned.resize(self.size, Image.Resampling.BILINEAR)).clip(0, 1)
