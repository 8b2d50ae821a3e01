"""Telling a mistyped row from a pair of eyes."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from facebench.alignment.warp import Eyes, Frame
from facebench.contracts.parameters import Size

_LEAST_APART = 4  # pixels
_MOST_TILT = 45  # degrees
_LEAST_PEERS = 5


def usual_distances(apart: Sequence[float]) -> tuple[float, float]:
    """The range for one person's eyes. It is narrow only if the camera's distance was fixed."""
    logs = np.log([each for each in apart if each > 0])
    if len(logs) < _LEAST_PEERS:
        return 0, math.inf
    middle = np.median(logs)
    reach = max(math.log(1.3), 10 * np.median(np.abs(logs - middle)))
    return math.exp(middle - reach), math.exp(middle + reach)


def impossibility(eyes: Eyes, picture: Size, frame: Frame) -> str:
    """Why no face can be cropped at these eyes, or nothing."""
    for eye in eyes:
        if not (-1 < eye.real < picture.width and -1 < eye.imag < picture.height):
            return f"({eye.real:g}, {eye.imag:g}) is outside the {picture} picture"
    if eyes.apart < _LEAST_APART:
        return f"the eyes are only {eyes.apart:.2g} pixels apart"
    if frame.share_outside(picture, eyes) > 2 / 3:
        return "most of the crop would lie outside the picture"
    return ""


def doubt(eyes: Eyes, usual: tuple[float, float]) -> str:
    """Why these are probably not the eyes, or nothing."""
    tilt = abs(math.degrees(cmath.phase(eyes.right - eyes.left)))
    if tilt > 180 - _MOST_TILT:
        return "the second eye is left of the first, so the face would be upside down"
    if tilt > _MOST_TILT:
        return f"the face would be tilted by {tilt:.0f} degrees"
    if not usual[0] <= eyes.apart <= usual[1]:
        typical = math.sqrt(usual[0] * usual[1])
        return (
            f"the eyes are {eyes.apart:.0f} pixels apart, and {typical:.0f} in the person's others"
        )
    return ""
