"""A random face, as a height field and an albedo map.

Lengths are in half-widths of the picture, with x to the right and y downwards from its centre.
"""

from dataclasses import dataclass

import numpy as np

from facebench import Array

WIDTH, HEIGHT = 56, 64
PIXEL = 2 / WIDTH


@dataclass(frozen=True)
class Face:
    depth: Array  # towards the camera
    albedo: Array


def sculpt(rng: np.random.Generator) -> Face:
    x = (np.arange(WIDTH) - (WIDTH - 1) / 2) * PIXEL
    y = (np.arange(HEIGHT)[:, None] - (HEIGHT - 1) / 2) * PIXEL

    def vary(mean: float, spread: float) -> float:
        return mean + spread * rng.uniform(-1, 1)

    def blob(across: float, down: float | Array, width: float | Array, height: float) -> Array:
        """A Gaussian bump, and its mirror image."""
        return np.exp(-(((np.abs(x) - across) / width) ** 2) - ((y - down) / height) ** 2)

    def patch(bump: Array) -> Array:
        """The bump's core, with a soft edge."""
        return np.clip(3.5 * bump - 0.8, 0, 1)

    def mottle(waves: int, frequency: float) -> Array:
        """Smooth random variation of about unit size, which also breaks the symmetry."""
        across, down, phase = rng.normal(0, frequency, (3, waves, 1, 1))
        return np.cos(across * x + down * y + 9 * phase).sum(axis=0) / np.sqrt(waves / 2)

    eye_x, eye_y, eye_width = vary(0.46, 0.04), vary(-0.48, 0.02), vary(0.19, 0.025)
    tip_y, nose_width = vary(0.14, 0.06), vary(0.15, 0.03)
    mouth_y, mouth_width, lip = vary(0.60, 0.05), vary(0.33, 0.06), vary(0.06, 0.018)
    brow_y = eye_y - vary(0.23, 0.04) + vary(0.7, 0.4) * (np.abs(x) - eye_x) ** 2
    mouth_line = mouth_y - vary(0.1, 0.25) * x**2

    jaw = vary(1.14, 0.06) - vary(0.2, 0.07) * np.maximum(y, 0) ** 2
    inside = 1 - (x / jaw) ** 2 - ((y + 0.2) / vary(1.62, 0.07)) ** 2
    depth = vary(0.95, 0.12) * np.sqrt(np.maximum(inside, 0) + 0.01)
    ridge = np.interp(y, [eye_y - 0.3, eye_y, tip_y, tip_y + 0.16], [0, 0.15, 1, 0])
    ridge_width = nose_width * (0.65 + 0.35 * ridge)
    depth += vary(0.3, 0.06) * ridge * np.exp(-((x / ridge_width) ** 2))
    depth += vary(0.09, 0.02) * blob(1.2 * nose_width, tip_y + 0.03, 0.085, 0.09)  # nose wings
    depth -= vary(0.15, 0.04) * blob(eye_x - 0.04, eye_y, 0.27, 0.18)  # sockets
    depth += 0.07 * blob(eye_x, eye_y, 0.17, 0.1)  # eyeballs
    depth += vary(0.05, 0.03) * blob(eye_x, brow_y, 0.35, 0.12)
    depth += vary(0.07, 0.04) * blob(vary(0.55, 0.06), vary(0.03, 0.1), 0.27, 0.27)  # cheeks
    depth += vary(0.08, 0.03) * blob(0, mouth_line, mouth_width, 0.17)
    depth -= 0.035 * blob(0, mouth_line, mouth_width, 0.03)
    depth += vary(0.09, 0.04) * blob(0, mouth_y + 0.42, vary(0.3, 0.06), 0.16)  # chin
    depth += 0.008 * mottle(10, 3.5)

    albedo = vary(0.64, 0.1) * (1 + 0.025 * mottle(10, 3) + 0.02 * mottle(24, 16))
    albedo *= 1 - vary(0.1, 0.1) * patch(blob(0, mouth_y + 0.3, 0.8, 0.55))  # stubble
    albedo *= 1 - vary(0.55, 0.2) * patch(blob(eye_x, brow_y, vary(0.25, 0.04), vary(0.05, 0.015)))
    albedo *= 1 - vary(0.25, 0.08) * patch(blob(0, mouth_line + 0.01, mouth_width, 1.6 * lip))
    albedo *= 1 - 0.6 * blob(0, mouth_line, 1.1 * mouth_width, 0.025)
    albedo *= 1 - 0.7 * blob(0.75 * nose_width, tip_y + 0.1, 0.055, 0.035)  # nostrils
    eye_height = vary(0.065, 0.012)
    albedo *= 1 - 0.65 * patch(blob(eye_x, eye_y - 0.022, 1.08 * eye_width, eye_height))  # lashes
    eye = patch(blob(eye_x, eye_y + 0.004, eye_width, 0.85 * eye_height))
    iris = patch(blob(eye_x, eye_y - 0.005, 0.075, 0.085))
    albedo += eye * (0.75 + iris * (vary(0.14, 0.07) - 0.75) - albedo)
    albedo *= np.clip(12 * inside, 0.1, 1)  # the dark backdrop
    return Face(depth.astype(np.float32), albedo.astype(np.float32))
