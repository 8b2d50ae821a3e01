"""Training patches (h, w, n): the crops as a photograph might show them, and near misses."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facebench import Array
from facebench_plugins.detectors.hog.crops import Crops
from facebench_plugins.detectors.hog.features import smooth
from facebench_plugins.detectors.hog.windows import Window, posed


@dataclass(frozen=True, eq=False)
class Examples:
    crops: Crops
    scene: Array  # clutter, for backdrops
    window: Window
    rng: np.random.Generator

    def faces(self, count: int) -> Array:
        x, y = self._places(np.zeros((count, 4)))
        return self._photographed(self._faces_at(x, y), x, y)

    def misplaced(self, count: int) -> Array:
        """Faces that are off centre, too large or too small for the window."""
        kind, angle = self.rng.integers(0, 4, count), self._uniform(0, 2 * np.pi, count)
        away = np.where(kind < 2, self._uniform(0.2, 0.5, count), self._uniform(0, 0.2, count))
        zooms = self._uniform(0.4, 0.62, count), self._uniform(1.55, 2.2, count)
        zoom = np.select([kind == 2, kind == 3], np.log(zooms), self._normal(0.2, count))
        poses = np.column_stack([away * np.cos(angle), away * np.sin(angle), zoom, 0 * zoom])
        x, y = self._places(poses)
        return self._photographed(self._faces_at(x, y), x, y)

    def faceless(self, count: int) -> Array:
        """Heads with clutter for features. Without them, every ball and badge is a face."""
        x, y = self._places(np.zeros((count, 4)))
        heads, texture = self._faces_at(x, y), self._clutter(count)
        radius = np.hypot(x / self._uniform(0.36, 0.5, count), y / self._uniform(0.42, 0.6, count))
        inside = np.clip(6 * (1 - radius), 0, 1)
        skin = 1.1 * (heads * inside).sum(axis=(0, 1)) / inside.sum(axis=(0, 1))
        texture = (texture - texture.mean(axis=(0, 1))) * self._uniform(0, 2.5, count)
        return self._photographed(heads + inside * (skin * np.exp(texture) - heads), x, y)

    def degraded(self, patches: Array) -> Array:
        """Under another light, through a worse camera."""
        count, (x, y) = patches.shape[2], self.window.grid()
        light = np.tanh(4 * x) * self._normal(0.15, count) + y * self._normal(0.15, count)
        light += (self._clutter(count) - 0.5) * self._normal(0.6, count)
        patches = np.exp((np.log(2 * patches + 1e-3) + light) * np.exp(self._normal(0.3, count)))
        patches = patches * self._uniform(0.15, 0.55, count) + self._uniform(0, 0.15, count)
        for _ in range(2):
            blur = np.minimum(2 * self._uniform(0, 1, count) ** 2, 1)
            patches += blur * (smooth(patches) - patches)
        grain = self.rng.random(patches.shape, np.float32) - 0.5
        return np.clip(patches + grain * self._uniform(0, 0.175, count), 0, 1)

    def _places(self, poses: Array) -> tuple[Array, Array]:
        """The places on a face that each patch shows: near its pose, mirrored or not, and bent."""
        count, (x, y) = len(poses), self.window.grid()
        stretch = np.exp(self._normal(0.05, count))
        mirror = self.rng.choice(np.array([-1, 1], np.float32), count)
        jitter = self.rng.normal(0, (0.03, 0.03, 0.06, 0.06), poses.shape)
        x, y = posed(x * (stretch * mirror), y / stretch, poses + jitter)
        # As a head turns or nods, the middle of the face moves and its outline stays.
        relief = np.maximum(1 - 4 * x * x, 0)
        return x + relief * self._normal(0.02, count), y + relief * self._normal(0.015, count)

    def _faces_at(self, x: Array, y: Array) -> Array:
        return self.crops.at(self.rng.integers(0, len(self.crops), x.shape[2]), x, y)

    def _photographed(self, heads: Array, x: Array, y: Array) -> Array:
        """Before clutter, which lies beyond the crop and, for some, beyond an oval within it."""
        count, aspect = heads.shape[2], self.crops.aspect
        across, down = (
            x / self._uniform(0.42, 0.55, count),
            y / (aspect * self._uniform(0.5, 0.62, count)),
        )
        beyond_oval = 10 * (np.sqrt(across**2 + down**2) - 1) * (self.rng.random(count) < 0.5)
        beyond_crop = 15 * np.maximum(np.abs(x) - 0.5, np.abs(y) - aspect / 2)
        outside = np.clip(np.maximum(beyond_oval, beyond_crop), 0, 1)
        backdrop = self._clutter(count) * self._uniform(0.2, 1.0, count)
        return self.degraded(heads + outside * (backdrop - heads))

    def _clutter(self, count: int) -> Array:
        x, y = self.window.grid()
        pieces = sliding_window_view(self.scene, (y.size, x.size))
        rows, columns = self.rng.integers(0, pieces.shape[:2], (count, 2)).T
        return np.ascontiguousarray(pieces[rows, columns].transpose(1, 2, 0))

    def _uniform(self, low: float, high: float, count: int) -> Array:
        return self.rng.uniform(low, high, count).astype(np.float32)

    def _normal(self, spread: float, count: int) -> Array:
        return spread * self.rng.standard_normal(count, np.float32)
