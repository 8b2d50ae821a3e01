"""The one rule that brings a file's values to 0..1, the same for every image in it."""

import math
from collections.abc import Sequence

import numpy as np

from facebench import Array, InputError
from facebench.images import ImageFiles

Images = Array | Sequence[Array]

# Bicubic resizing leaves values a little beyond black and white.
_OVERSHOOT = 0.25


def to_levels(
    images: Images, black: float | None, white: float | None, name: str
) -> tuple[Images, str]:
    """The images in 0..1 (or as uint8), each scaled when it is read, and the rule in words."""
    if black is None and white is None and all(image.dtype == np.uint8 for image in images):
        return images, ""
    ranges = np.array([(image.min(), image.max()) for image in images], float)
    if broken := np.flatnonzero(~np.isfinite(ranges).all(axis=1)).tolist():
        raise InputError(f"Image {broken[0] + 1} of {name} holds NaN or infinity.")
    low, high = ranges[:, 0].min(), ranges[:, 1].max()
    origin, why = black or 0.0, ""
    if white is None:
        white, why = _white(images, high)
        too_dark = black is None and -low > _OVERSHOOT * min(high, white)
        if too_dark or high > white * (1 + _OVERSHOOT):
            raise InputError(
                f"The values of {name} run from {low:g} to {high:g}, so black and white are "
                f"unknown. Give them, as in black={low:g},white={high:g}."
            )
    if not (span := white - origin) > 0:
        raise InputError(f"For {name}, white ({white:g}) must be above black ({origin:g}).")
    clipped = f"; values from {low:.4g} to {high:.4g} are clipped" * bool(
        low < origin or high > white
    )

    def scaled(image: Array) -> Array:
        return np.clip((image.astype(float) - origin) / span, 0, 1)

    return ImageFiles(
        list(images), scaled
    ), f"Black is {origin:.4g} and white {white:.4g}{why}{clipped}"


def _white(images: Images, high: float) -> tuple[float, str]:
    if high <= 1 + _OVERSHOOT:
        lengths = (np.linalg.norm(image.astype(float)) for image in images)
        if high > 0 and all(math.isclose(x, 1, rel_tol=1e-3) or not x for x in lengths):
            return high, ", the greatest value: the images have unit length"
        return 1, ""
    if high > 255 * (1 + _OVERSHOOT) and all(image.dtype == np.uint16 for image in images):
        return 65535, ""
    return 255, ""
