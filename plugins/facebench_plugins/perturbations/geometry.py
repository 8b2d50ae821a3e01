"""Misalignment. Pixels are interpolated bilinearly, and the edge is repeated into the gap."""

from dataclasses import dataclass

import numpy as np

from facebench import Array, Draws, Perturbation, parameter


@dataclass(frozen=True)
class Shift(Perturbation):
    """Move the face by a fixed distance."""

    pixels: float = parameter(2.0, "how far", low=0, high=10_000)
    direction: float | None = parameter(
        None, "in degrees: 0 is right, 90 up; random if not given", low=-360, high=360
    )

    def apply(self, images: Array, draws: Draws) -> Array:
        if self.direction is None:
            angles = 2 * np.pi * draws.uniform(1)[:, 0].astype(np.float64)
        else:
            angles = np.full(len(images), np.radians(self.direction))
        sources = self.pixels * np.column_stack([np.sin(angles), -np.cos(angles)])
        return _resampled(images, np.eye(2), sources)


@dataclass(frozen=True)
class Rotate(Perturbation):
    """Turn the face about the middle of the image."""

    degrees: float = parameter(10.0, "anticlockwise", low=-360, high=360)

    def apply(self, images: Array, draws: Draws) -> Array:
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
        turn = np.array([[cos, sin], [-sin, cos]])
        middle = (np.array(images.shape[1:3]) - 1) / 2
        return _resampled(images, turn, np.tile(middle - turn @ middle, (len(images), 1)))


def _resampled(images: Array, matrix: Array, offsets: Array) -> Array:
    """Each (row, column) takes its value from `matrix @ (row, column) + offset`."""
    from scipy.ndimage import affine_transform

    planes = images.reshape(*images.shape[:3], -1)
    moved = np.empty_like(planes)
    # Rounded, so that a right angle or a whole number of pixels moves values unchanged.
    matrix, offsets = matrix.round(12), offsets.round(9)
    for at, channel in np.ndindex(len(planes), planes.shape[3]):
        moved[at, ..., channel] = affine_transform(
            planes[at, ..., channel], matrix, offsets[at], order=1, mode="nearest"
        )
    return moved.reshape(images.shape)
