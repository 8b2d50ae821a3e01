"""Lambertian shading with attached and cast shadows, seen by a noisy 8-bit sensor."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from facebench import Array
from facebench_datasets.dome.shape import HEIGHT, PIXEL, WIDTH, Face

AMBIENT = 0.02
READ_NOISE, SHOT_NOISE = 1.0, 0.02  # a pixel's variance, in grey levels: READ + SHOT * level
_RAY_STEPS = (1, 2, 3, 5, 7, 10, 14, 19, 25)  # in pixels


def photograph(face: Face, lights: Sequence[tuple[int, int]], rng: np.random.Generator) -> Array:
    """One uint8 image for each (azimuth, elevation)."""
    azimuth, elevation = np.radians(lights, dtype=np.float32).T
    flat = np.cos(elevation)
    towards = np.column_stack([-flat * np.sin(azimuth), -np.sin(elevation), flat * np.cos(azimuth)])
    slope_y, slope_x = np.gradient(face.depth, PIXEL)
    normals = np.stack([-slope_x, -slope_y, np.ones_like(slope_x)])
    normals /= np.linalg.norm(normals, axis=0)
    shading = np.maximum(np.tensordot(towards, normals, 1), 0)
    margin = _RAY_STEPS[-1]
    surroundings = np.pad(face.depth, margin, constant_values=-99)
    for image, light in zip(shading, towards.tolist(), strict=True):
        image *= _unshadowed(face.depth, surroundings, _ray(*light))
    levels = 255 * face.albedo * (shading + AMBIENT)
    noise = rng.standard_normal(levels.shape, np.float32)
    levels += np.sqrt(READ_NOISE + SHOT_NOISE * levels) * noise
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)


@cache
def _ray(x: float, y: float, z: float) -> list[tuple[slice, slice, float]]:
    """Points on the way to a light: the window that is shifted so far, and the height gained."""
    sideways, margin = float(np.hypot(x, y)), _RAY_STEPS[-1]
    points = []
    for step in _RAY_STEPS if sideways > 0.01 else ():
        right, down = round(step * x / sideways), round(step * y / sideways)
        rise = float(np.hypot(right, down)) * PIXEL * z / sideways
        top, left = margin + down, margin + right
        if rise < 1.3:  # No face is deeper than this.
            points.append((slice(top, top + HEIGHT), slice(left, left + WIDTH), rise))
    return points


def _unshadowed(depth: Array, surroundings: Array, ray: list[tuple[slice, slice, float]]) -> Array:
    """1 where the light arrives, 0 where the face is in its own way, with a narrow penumbra."""
    horizon = depth.copy()
    for rows, columns, rise in ray:
        np.maximum(horizon, surroundings[rows, columns] - rise, out=horizon)
    return np.maximum(1 - (horizon - depth) / (1.5 * PIXEL), 0)
