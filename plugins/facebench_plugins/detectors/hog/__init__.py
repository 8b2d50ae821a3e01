"""The default detector. It learns from the given crops and from synthetic clutter alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facebench import Array, Detector, parameter
from facebench.scanning import pyramid
from facebench_plugins.detectors.hog.clutter import clutter
from facebench_plugins.detectors.hog.crops import TrainingFaces
from facebench_plugins.detectors.hog.examples import Examples
from facebench_plugins.detectors.hog.features import channels, describe
from facebench_plugins.detectors.hog.finder import HogFinder
from facebench_plugins.detectors.hog.scan import candidates, close_ups, score_maps
from facebench_plugins.detectors.hog.templates import Background, Judge, Templates
from facebench_plugins.detectors.hog.windows import COARSE, FINE


@dataclass(frozen=True)
class Hog(Detector):
    """Whitened templates of oriented gradients, in two stages. The default."""

    threshold: float = parameter(5.8, "the least score that counts as a face")
    seed: int = parameter(0, "for the clutter and the variations of the crops", low=0)

    def fit(self, faces: Sequence[Array]) -> HogFinder:
        rng = np.random.default_rng(self.seed)
        scene = clutter(rng)
        anything = Background(_windows(scene), COARSE.mirror(), ridge=0.07)
        crops = TrainingFaces.choose(faces, rng).aligned(anything)
        box = COARSE.face, COARSE.face * crops.aspect

        # The first stage tells the average face from clutter.
        small_faces = describe(Examples(crops, scene, COARSE, rng).faces(600))
        coarse = anything.templates(small_faces.mean(axis=0, keepdims=True))

        # The second learns to refuse what the first lets through.
        examples = Examples(crops, scene, FINE, rng)
        alarms = _false_alarms(scene, coarse, box)
        alarms[..., ::2] = examples.degraded(alarms[..., ::2])
        wrong = np.dstack([alarms, examples.misplaced(1000), examples.faceless(300)])
        near_misses = Background(describe(wrong), FINE.mirror(), ridge=0.3)
        judge = Judge(describe(examples.faces(1500)), near_misses)
        return HogFinder(coarse, judge, box, self.threshold)


def _windows(scene: Array) -> Array:
    """The features of coarse windows all over the scene, at four scales."""
    rows = []
    for level in pyramid(scene, (1, 0.7, 0.5, 0.35), (1, 1)):
        windows = sliding_window_view(channels(level.pixels), (COARSE.rows, COARSE.columns), (1, 2))
        spaced = windows[:, ::2, ::3].transpose(1, 2, 0, 3, 4)
        rows.append(spaced.reshape(-1, spaced[0, 0].size))
    return np.concatenate(rows)


def _false_alarms(scene: Array, coarse: Templates, box: tuple[float, float]) -> Array:
    """Close-ups of the places in the scene that the first stage likes best."""
    patches = []
    for level, scores in score_maps(scene, coarse, box, None):
        x, y, _ = candidates(scores, floor=0, most=scores.size // 60)
        patches.append(close_ups(level, x, y))
    return np.dstack(patches)
