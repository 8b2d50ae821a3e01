"""The similarity transform that takes landmarks to their places in a frame, and its crop."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from facebench.contracts.arrays import Array
from facebench.contracts.frames import Frame, Landmarks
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

    @property
    def landmarks(self) -> Landmarks:
        return {"left_eye": self.coordinates[:2], "right_eye": self.coordinates[2:]}

    @classmethod
    def within(
        cls, x: float, y: float, width: float, height: float, inset: float, down: float
    ) -> "Eyes":
        """Level eyes in a box, by shares of its width and height."""
        left, right = (complex(x + at * width, y + down * height) for at in (inset, 1 - inset))
        return cls(left - _HALF, right - _HALF)


def standard_frame(size: tuple[int, int]) -> Frame:
    """The eyes at a quarter and three quarters of the width, and 35% of the way down."""
    return Frame(size, Eyes.within(0, 0, *size, 0.25, 0.35).landmarks)


@dataclass(frozen=True)
class Warp:
    """Where a crop lies in a picture, in Pillow's coordinates."""

    size: tuple[int, int]
    step: complex  # one pixel to the right in the crop
    corner: complex  # its top left

    @classmethod
    def fitted(cls, frame: Frame, found: Landmarks) -> "Warp":
        """By least squares on the landmarks that both name, of which there are at least two."""
        names = [name for name in frame.landmarks if name in found]
        ours, theirs = (
            np.array([complex(*each[name]) for name in names]) + _HALF
            for each in (frame.landmarks, found)
        )
        centred = ours - ours.mean()
        step = complex(np.vdot(centred, theirs - theirs.mean()) / np.vdot(centred, centred))
        return cls(frame.size, step, complex(theirs.mean() - step * ours.mean()))

    def crop(self, pixels: Array) -> Array:
        """The aligned face, as floats in 0..1. It is black where the picture ends."""
        # Only the region under the crop is converted, with room for the interpolation.
        width, height = self.size
        corners = self.corner + self.step * np.array([0, width, 1j * height, width + 1j * height])
        left, top = (max(math.floor(z.min()) - 3, 0) for z in (corners.real, corners.imag))
        right, bottom = (max(math.ceil(z.max()) + 3, 1) for z in (corners.real, corners.imag))
        region, corner = pixels[top:bottom, left:right], self.corner - complex(left, top)
        if region.ndim == 2:
            return self._resampled(region, corner)
        return np.dstack([self._resampled(region[..., at], corner) for at in range(3)])

    def share_outside(self, picture: tuple[int, int]) -> float:
        """How much of the crop lies beyond the edges of a picture of this width and height."""
        across, down = np.arange(self.size[0]), np.arange(self.size[1])[:, None]
        z = self.corner + self.step * (across + 1j * down + _HALF)
        inside = (z.real >= 0) & (z.real <= picture[0]) & (z.imag >= 0)
        return 1 - float(np.mean(inside & (z.imag <= picture[1])))

    def _resampled(self, plane: Array, corner: complex) -> Array:
        # Pillow's transform does not antialias, and its resize does. So turn the face at no
        # less than its own resolution, and then shrink it.
        fine = math.ceil(abs(self.step) - 1e-9)
        step = self.step / fine
        turned = Image.fromarray(to_unit(plane)).transform(
            (fine * self.size[0], fine * self.size[1]),
            Image.Transform.AFFINE,
            (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag),
            Image.Resampling.BILINEAR,
        )
        return np.asarray(turned.resize(self.size, Image.Resampling.BILINEAR)).clip(0, 1)


def rounded(crop: Array, source: np.dtype) -> Array:
    """8 bits a sample, or 16 for a grey picture that had more."""
    depth = np.uint16 if source != np.uint8 and crop.ndim == 2 else np.uint8
    return np.rint(crop * np.iinfo(depth).max).astype(depth)
