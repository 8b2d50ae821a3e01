"""Training patches (h, w, n): the crops as a photograph might show them, and near misses."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facebench import Array
from facebench_plugins.detectors.hog.crops import TrainingFaces
from facebench_plugins.detectors.hog.features import smooth
from facebench_plugins.detectors.hog.windows import Window, posed

_JITTER = 0.03, 0.03, 0.06, 0.06  # the spread of a pose: about the error of the scan
_TILTS = -0.2, 0, 0, 0.2  # radians


@dataclass(frozen=True, eq=False)
class Camera:
    """Random faults of light and lens."""

    scene: Array  # clutter, for backdrops and uneven light
    window: Window
    rng: np.random.Generator

    def degraded(self, patches: Array) -> Array:
        """Under another light, through a worse camera."""
        count, (x, y) = patches.shape[2], self.window.grid()
        light = np.tanh(4 * x) * self._normal(0.3, count) + y * self._normal(0.3, count)
        light += (self._clutter(count) - 0.5) * self._normal(0.6, count)
        gamma = np.exp(self._normal(0.3, count))
        patches = np.exp(gamma * (np.log(2 * patches + 1e-3) + light))
        patches = patches * self._uniform(0.15, 0.55, count) + self._uniform(0, 0.15, count)
        for _ in range(2):
            patches = _blend(patches, smooth(patches), self._uniform(0, 0.9, count) ** 2)
        grain = (self.rng.random(patches.shape, np.float32) - 0.5) * self._uniform(0, 0.12, count)
        return np.clip(patches + grain, 0, 1)

    def _clutter(self, count: int) -> Array:
        x, y = self.window.grid()
        pieces = sliding_window_view(self.scene, (y.size, x.size))
        rows, columns = self.rng.integers(0, pieces.shape[:2], (count, 2)).T
        return np.ascontiguousarray(pieces[rows, columns].transpose(1, 2, 0))

    def _uniform(self, low: float, high: float, count: int) -> Array:
        return self.rng.uniform(low, high, count).astype(np.float32)

    def _normal(self, spread: float, count: int) -> Array:
        return spread * self.rng.standard_normal(count, np.float32)


@dataclass(frozen=True, eq=False)
class Examples(Camera):
    crops: TrainingFaces

    def faces(self, count: int) -> Array:
        x, y = self._places(count, turn=self.rng.choice(_TILTS, count))
        return self._photographed(self._heads(x, y), x, y)

    def misplaced(self, count: int) -> Array:
        """Faces that are off centre, or else much too large or too small for the window."""
        off_centre = self.rng.random(count) < 0.5
        away = np.where(off_centre, self._uniform(0.2, 0.5, count), self._uniform(0, 0.2, count))
        angle = self._uniform(0, 2 * np.pi, count)
        wrong_size = self._uniform(0.45, 0.85, count) * self._signs(count)
        zoom = np.where(off_centre, self._normal(0.2, count), wrong_size)
        x, y = self._places(count, away * np.cos(angle), away * np.sin(angle), zoom)
        return self._photographed(self._heads(x, y), x, y)

    def faceless(self, count: int) -> Array:
        """Heads with clutter for features. Without them, every ball and badge is a face."""
        x, y = self._places(count)
        heads, texture = self._heads(x, y), self._clutter(count)
        inside = np.clip(6 * (1 - self._oval(x, y, 0.43, 0.51)), 0, 1)
        skin = 1.1 * (heads * inside).sum(axis=(0, 1)) / inside.sum(axis=(0, 1))
        texture = (texture - texture.mean(axis=(0, 1))) * self._uniform(0, 2.5, count)
        return self._photographed(_blend(heads, skin * np.exp(texture), inside), x, y)

    def _places(
        self,
        count: int,
        across: Array | float = 0,
        down: Array | float = 0,
        zoom: Array | float = 0,
        turn: Array | float = 0,
    ) -> tuple[Array, Array]:
        """The places on a face that each patch shows: near its pose, mirrored or not, and bent."""
        poses = np.column_stack(np.broadcast_arrays(across, down, zoom, turn))
        poses = poses + self.rng.normal(0, _JITTER, (count, 4))
        x, y = self.window.grid()
        stretch = np.exp(self._normal(0.05, count))
        x, y = posed(x * (stretch * self._signs(count)), y / stretch, poses)
        # As a head turns or nods, the middle of the face moves and its outline stays.
        relief = np.maximum(1 - 4 * x * x, 0)
        return x + relief * self._normal(0.02, count), y + relief * self._normal(0.015, count)

    def _heads(self, x: Array, y: Array) -> Array:
        return self.crops.at(self.rng.integers(0, len(self.crops), x.shape[2:]), x, y)

    def _photographed(self, heads: Array, x: Array, y: Array) -> Array:
        """Before clutter, which lies beyond the crop and, for most, beyond an oval within it."""
        count, aspect = heads.shape[2], self.crops.aspect
        cut_out = self.rng.random(count) < 0.7
        beyond_oval = 10 * (self._oval(x, y, 0.485, 0.56 * aspect) - 1) * cut_out
        beyond_crop = 15 * np.maximum(np.abs(x) - 0.5, np.abs(y) - aspect / 2)
        outside = np.clip(np.maximum(beyond_oval, beyond_crop), 0, 1)
        backdrop = self._clutter(count) * self._uniform(0.2, 1, count)
        return self.degraded(_blend(heads, backdrop, outside))

    def _oval(self, x: Array, y: Array, across: float, down: float) -> Array:
        """0 at the centre, and 1 on an ellipse with about these radii."""
        x = x / (across * self._uniform(0.86, 1.14, x.shape[2]))
        y = y / (down * self._uniform(0.86, 1.14, y.shape[2]))
        return np.sqrt(x * x + y * y)

    def _signs(self, count: int) -> Array:
        return self.rng.choice(np.array([-1, 1], np.float32), count)


def _blend(patches: Array, others: Array, share: Array) -> Array:
    return patches + share * (others - patches)
