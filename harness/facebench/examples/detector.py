from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.signal import correlate

import facebench
from facebench import scanning
from facebench.images import resize


@dataclass(frozen=True)
class Example(facebench.Detector):
    """Find windows that correlate with the mean face."""

    width: int = facebench.parameter(21, "of the window, in pixels", low=3)

    def fit(self, faces: Sequence[facebench.Array]) -> "MeanFace":
        """The crops are float32 in 0..1, and may differ in size."""
        mean = np.mean([resize(face, (self.width, self.width)) for face in faces], axis=0)
        return MeanFace((mean - mean.mean()) / mean.std(), (self.width, self.width))


@dataclass(frozen=True)
class MeanFace:
    template: facebench.Array
    window: tuple[int, int]
    threshold: float = 0.6  # the least score that counts as a face

    def find(
        self, image: facebench.Array, scales: Sequence[float] | None = None
    ) -> facebench.Array:
        """Rows of x, y, width, height and score, with the highest score first."""
        found = [np.zeros((0, 5))]
        scales = scales or scanning.scales_for(image.shape, self.window)
        for level in scanning.pyramid(image, scales, self.window):
            pixels, side = level.pixels.astype(float), self.window[0]
            variance = uniform_filter(pixels**2, side) - uniform_filter(pixels, side) ** 2
            products = correlate(pixels, self.template, "valid") / self.template.size
            inside = variance[side // 2 :, side // 2 :][: len(products), : products.shape[1]]
            scores = products / np.sqrt(inside + 1e-3)
            rows, columns = scanning.peaks(scores, floor=0.2)
            found.append(level.boxes(columns, rows, self.window, scores[rows, columns]))
        return scanning.suppress(np.concatenate(found))
