"""Fitting a face model to probes of which an unknown share of pixels is junk, for `robust`.

A pixel is either an inlier, which is Gaussian around the model's face, or an outlier, which
follows the probe's own histogram. The share of inliers is estimated for each tile of the image.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from facebench import Array
from facebench.linalg import blocks

_CACHED_VALUES = 1 << 17
_LEAST_VARIANCE = 0.02**2
_LEAST_EXPONENT = -36  # Smaller odds change nothing, and subnormal numbers are slow.
_PRIOR_PIXELS = 50  # A tile's share of inliers leans on the whole image's, as if by so many.


@dataclass(frozen=True)
class Fits:
    """One model's state for each of some probes."""

    weights: Array  # (probes, axes)
    variances: Array  # (probes, 1), of the inliers
    shares: Array  # (probes, tiles), of inliers

    @classmethod
    def vague(cls, probes: int, axes: int, tiles: int) -> Self:
        return cls(
            np.zeros((probes, axes), np.float32),
            np.full((probes, 1), 0.5, np.float32),
            np.full((probes, tiles), 0.5, np.float32),
        )

    def __getitem__(self, probes: Array) -> "Fits":
        return Fits(self.weights[probes], self.variances[probes], self.shares[probes])


class Mixture:
    """A face model whose pixels lie tile after tile."""

    def __init__(self, model: Array, tiles: int) -> None:
        self._model = np.ascontiguousarray(model, np.float32)
        self.axes = self._model[1:]
        self._floor = np.full(model.shape[1], _LEAST_EXPONENT, np.float32)  # faster than a scalar
        by_tile = self.axes.reshape(len(self.axes), tiles, -1).swapaxes(0, 1)
        self._grams = (by_tile @ by_tile.mT).reshape(tiles, -1)
        self._identity = np.eye(len(self.axes), dtype=np.float32)
        self._to_weights = np.linalg.inv(
            self._grams.sum(axis=0).reshape(self._identity.shape) + self._identity
        )

    def faces(self, weights: Array, out: Array | None = None) -> Array:
        return np.matmul(np.hstack([np.ones_like(weights[:, :1]), weights]), self._model, out=out)

    def starting_at(self, faces: Array, noise: Fits) -> Fits:
        """The state that is nearest to these clean faces, with another fit's noise."""
        weights = (faces - self._model[0]) @ self.axes.T @ self._to_weights
        return Fits(weights, noise.variances.copy(), noise.shares.copy())

    def improve(
        self, fits: Fits, probes: Array, rarities: Array, chosen: Array, steps: int
    ) -> Array:
        """Update the chosen probes' fits in place. Returns their evidence before the last step.

        `rarities` are the reciprocals of the outliers' density, at each pixel's value. Evidence is
        the log of how much better the mixture explains a probe than outliers alone do, a pixel.
        """
        evidence = np.empty(len(chosen))
        for part in blocks(len(chosen), max(_CACHED_VALUES // probes.shape[1], 4)):
            at = chosen[part]
            fit = fits[at]
            evidence[part] = self._climb(fit, probes[at], rarities[at], steps)
            fits.weights[at], fits.variances[at] = fit.weights, fit.variances
            fits.shares[at] = fit.shares
        return evidence

    def _climb(self, fit: Fits, probes: Array, rarities: Array, steps: int) -> Array:
        # These are reused: allocating them anew would take as long as the arithmetic.
        residuals, odds, spare = np.empty((3, *probes.shape), np.float32)
        for step in range(steps):
            np.subtract(probes, self.faces(fit.weights, residuals), out=residuals)
            self._inlier_odds(fit, residuals, rarities, odds)
            np.add(odds, 1, out=spare)
            inliers = np.divide(odds, spare, out=odds)
            if step == steps - 1:
                evidence = np.log(spare, out=spare).mean(axis=1) + np.log1p(-fit.shares).mean(
                    axis=1
                )
                evidence -= np.vecdot(fit.weights, fit.weights) / (2 * probes.shape[1])
            self._update(fit, residuals, inliers, np.multiply(inliers, residuals, out=spare))
        return evidence

    def _inlier_odds(self, fit: Fits, residuals: Array, rarities: Array, out: Array) -> None:
        np.square(residuals, out=out)
        out *= -0.5 / math.log(2) / fit.variances
        np.exp2(np.maximum(out, self._floor, out=out), out=out)
        out *= rarities
        tiled = out.reshape(*fit.shares.shape, -1)
        tiled *= (fit.shares / (1 - fit.shares) / np.sqrt(2 * np.pi * fit.variances))[..., None]

    def _update(self, fit: Fits, residuals: Array, inliers: Array, pulls: Array) -> None:
        """EM for the noise, and Fisher scoring for the weights, where EM would crawl."""
        tiled_pulls = pulls.reshape(*fit.shares.shape, -1)
        area = tiled_pulls.shape[2]
        counts = inliers.reshape(tiled_pulls.shape) @ np.ones(area, np.float32)
        total = counts.sum(axis=1, keepdims=True) + 1e-3
        # EM's curvature is the count. Less than half of that could overshoot without end.
        curvatures = np.maximum(np.vecdot(tiled_pulls, tiled_pulls) / fit.variances, counts / 2)
        hessians = (curvatures / area @ self._grams).reshape(-1, *self._identity.shape)
        hessians += fit.variances[..., None] * self._identity
        gradients = pulls @ self.axes.T - fit.variances * fit.weights
        fit.weights[:] += np.linalg.solve(hessians, gradients[..., None])[..., 0]
        fit.variances[:] = np.maximum(np.vecdot(pulls, residuals)[:, None] / total, _LEAST_VARIANCE)
        shares = (counts + _PRIOR_PIXELS * total / pulls.shape[1]) / (area + _PRIOR_PIXELS)
        fit.shares[:] = shares.clip(0.01, 0.99)
