"""The default detector. It learns from the given crops and from synthetic clutter alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facebench import Array, Detector, parameter
from facebench.scanning import pyramid
from facebench_plugins.detectors.hog.clutter import clutter
from facebench_plugins.detectors.hog.crops import Crops
from facebench_plugins.detectors.hog.examples import Examples
from facebench_plugins.detectors.hog.features import channels, describe
from facebench_plugins.detectors.hog.finder import HogFinder
from facebench_plugins.detectors.hog.scan import candidates, close_ups, score_maps
from facebench_plugins.detectors.hog.templates import Background, looks
from facebench_plugins.detectors.hog.windows import COARSE, FINE


@dataclass(frozen=True)
class Hog(Detector):
    """Whitened templates of oriented gradients, in two stages. The default."""

    threshold: float = parameter(7.5, "the least score that counts as a face")
    seed: int = parameter(0, "for the clutter and the variations of the crops", low=0)

    def fit(self, faces: Sequence[Array]) -> HogFinder:
        rng = np.random.default_rng(self.seed)
        scene = clutter(rng)
        anything = Background(_coarse_windows(scene), ridge=0.2)
        crops = Crops.choose(faces, rng).aligned(anything)
        box = COARSE.face, COARSE.face * crops.aspect

        typical = describe(Examples(crops, scene, COARSE, rng).faces(600)).mean(axis=0)
        coarse = anything.templates(typical[None])

        # The second stage learns to refuse what the first lets through.
        examples = Examples(crops, scene, FINE, rng)
        mistaken = np.dstack(
            [
                close_ups(level, *candidates(scores, 0, scores.size // 40)[:2])
                for level, scores in score_maps(scene, coarse, box, None)
            ]
        )
        mistaken[..., ::2] = examples.degraded(mistaken[..., ::2])
        wrong = np.dstack([mistaken, examples.misplaced(1000), examples.faceless(300)])
        near_misses = Background(describe(wrong), ridge=0.5)
        fine = near_misses.templates(looks(describe(examples.faces(1500)), count=8, shrink=0.5))
        return HogFinder(coarse, fine, box, self.threshold)


def _coarse_windows(scene: Array) -> Array:
    """The features of windows all over the scene, at four scales."""
    rows = []
    for level in pyramid(scene, (1, 0.7, 0.5, 0.35), (1, 1)):
        windows = sliding_window_view(channels(level.pixels), (COARSE.rows, COARSE.columns), (1, 2))
        spaced = windows[:, ::2, ::3].transpose(1, 2, 0, 3, 4)
        rows.append(spaced.reshape(-1, spaced[0, 0].size))
    return np.concatenate(rows)
