"""Hiding a part of the face."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench import Array, Draws, Perturbation, parameter


@dataclass(frozen=True)
class Occlude(Perturbation):
    """Cover a square at a random place.

    Wright et al., "Robust face recognition via sparse representation", IEEE TPAMI 31(2), 2009,
    cover it with an unrelated photograph. Clouds stand in for that.
    """

    area: float = parameter(0.3, "share of the image that is covered", low=0, high=1)
    fill: Literal["clouds", "noise", "black", "white"] = parameter("clouds", "what covers it")

    def apply(self, images: Array, draws: Draws) -> Array:
        frame = np.array(images.shape[1:3])
        height, width = block = self._block(*frame)
        corners = (draws.uniform(2) * (frame - block + 1)).astype(int)
        covers = self._covers(draws, (len(images), *frame))
        covered = images.reshape(len(images), *frame, -1).copy()
        for image, cover, (top, left) in zip(covered, covers, corners, strict=True):
            place = slice(top, top + height), slice(left, left + width)
            image[place] = cover[place][..., None]
        return covered.reshape(images.shape)

    def _block(self, height: int, width: int) -> tuple[int, int]:
        """A square, or an oblong of the same area where no square fits."""
        pixels = self.area * height * width
        short = min(round(math.sqrt(pixels)), height, width)
        long = min(round(pixels / max(short, 1)), max(height, width))
        return (long, short) if height >= width else (short, long)

    def _covers(self, draws: Draws, shape: tuple[int, ...]) -> Array:
        if self.fill == "clouds":
            return _clouds(draws.normal(*shape[1:]))
        if self.fill == "noise":
            return draws.uniform(*shape[1:])
        return np.full(shape, self.fill == "white", np.float32)


def _clouds(noise: Array) -> Array:
    """Pictures in 0..1 with the 1/f spectrum of photographs, from white noise."""
    height, width = noise.shape[1:]
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    clouds = np.fft.irfft2(np.fft.rfft2(noise.astype(np.float64)) / frequency, (height, width))
    clouds -= clouds.min(axis=(1, 2), keepdims=True)
    return clouds / np.maximum(clouds.max(axis=(1, 2), keepdims=True), 1e-9)
