"""Cropping picture after picture, and telling a mistyped row from a pair of eyes."""

import cmath
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from facebench.contracts.arrays import Array
from facebench.contracts.frames import Frame
from facebench.contracts.parameters import Size
from facebench.images import fingerprint
from facebench.samples.alignment.eyes import EyeRow, Original
from facebench.samples.alignment.warp import Eyes, Warp, rounded
from facebench.samples.labels import grouped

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
    if Warp.fitted(frame, eyes.landmarks).share_outside(picture) > 2 / 3:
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


class Cropper:
    """Rows are judged against `peers`, all pictures with their rows. With None, none is doubted."""

    def __init__(
        self, frame: Frame, peers: Sequence[tuple[Original, EyeRow | None]] | None
    ) -> None:
        self._frame = frame
        pairs = {(each.subject, row) for each, row in peers or () if row}
        self._usual = {
            person: usual_distances([row.eyes.apart for _, row in own])
            for person, own in grouped(pairs, lambda pair: pair[0]).items()
        }
        self._firsts: dict[tuple[str, str], Eyes] = {}
        self.crops: list[tuple[Original, bytes]] = []
        self.refused: list[tuple[Original, str]] = []
        self.cut_off: list[str] = []
        self.copies: list[str] = []

    def add(self, original: Original, pixels: Array, row: EyeRow) -> None:
        eyes, extent = row.eyes, Size(*pixels.shape[1::-1])
        usual = self._usual.get(original.subject)
        if why := impossibility(eyes, extent, self._frame) or (usual and doubt(eyes, usual)):
            self.refused.append((original, f"line {row.line}: {why}"))
            return
        # Two clicks on one eye differ by a pixel. Copies would then differ too, and one could be
        # trained on and the other probed, unnoticed.
        first = self._firsts.setdefault((original.subject, fingerprint(pixels)), eyes)
        if first != eyes and np.abs(np.subtract(first, eyes)).max() < eyes.apart / 4:
            eyes = first
            self.copies.append(original.name)
        self.cut(original, pixels, Warp.fitted(self._frame, eyes.landmarks))

    def cut(self, original: Original, pixels: Array, warp: Warp) -> None:
        if warp.share_outside(Size(*pixels.shape[1::-1])):
            self.cut_off.append(original.name)
        content = io.BytesIO()
        Image.fromarray(rounded(warp.crop(pixels), pixels.dtype)).save(content, "PNG")
        self.crops.append((original, content.getvalue()))
