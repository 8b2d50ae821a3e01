"""Misalignment. Pixels are interpolated bilinearly, and the edge is repeated into the gap."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from facebench import Array, Draws, Perturbation, parameter


class _Affine(Perturbation):
    @abstractmethod
    def transform(self, shape: tuple[int, ...], draws: Draws) -> Array: ...

    def apply(self, images: Array, draws: Draws) -> Array:
        from scipy.ndimage import affine_transform

        planes = images.reshape(*images.shape[:3], -1)
        moved = np.empty_like(planes)
        for at, forward in enumerate(self.transform(images.shape, draws)):
            # SciPy takes the way back, from the centre of a pixel, as (row, column).
            back = np.linalg.inv(forward[:, :2])
            offset = back @ (0.5 - forward[:, 2]) - 0.5
            # Rounded, so that a right angle or a whole number of pixels moves values unchanged.
            back, offset = back[::-1, ::-1].round(12), offset[::-1].round(9)
            for channel in range(planes.shape[3]):
                moved[at, ..., channel] = affine_transform(
                    planes[at, ..., channel], back, offset, order=1, mode="nearest"
                )
        return moved.reshape(images.shape)


@dataclass(frozen=True)
class Shift(_Affine):
    """Move the face by a fixed distance."""

    pixels: float = parameter(2.0, "how far", low=0, high=10_000)
    direction: float | None = parameter(
        None, "in degrees: 0 is right, 90 up; random if not given", low=-360, high=360
    )

    def transform(self, shape: tuple[int, ...], draws: Draws) -> Array:
        if self.direction is None:
            angles = 2 * np.pi * draws.uniform(1)[:, 0].astype(np.float64)
        else:
            angles = np.full(shape[0], np.radians(self.direction))
        moves = self.pixels * np.column_stack([np.cos(angles), -np.sin(angles)])
        return np.dstack([np.tile(np.eye(2), (shape[0], 1, 1)), moves])


@dataclass(frozen=True)
class Rotate(_Affine):
    """Turn the face about the middle of the image."""

    degrees: float = parameter(10.0, "anticlockwise", low=-360, high=360)

    def transform(self, shape: tuple[int, ...], draws: Draws) -> Array:
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
        turn, middle = np.array([[cos, sin], [-sin, cos]]), np.array(shape[2:0:-1]) / 2
        return np.tile(np.column_stack([turn, middle - turn @ middle]), (shape[0], 1, 1))
