"""The default detector. It comes fitted on LFW, and can be fitted afresh on any crops."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facebench import Array, Detector, parameter
from facebench_plugins.detectors.hog.clutter import clutter
from facebench_plugins.detectors.hog.crops import TrainingFaces
from facebench_plugins.detectors.hog.examples import Examples
from facebench_plugins.detectors.hog.features import describe
from facebench_plugins.detectors.hog.finder import HogFinder
from facebench_plugins.detectors.hog.network import Network
from facebench_plugins.detectors.hog.scan import candidates, close_ups, coarse_windows, score_maps
from facebench_plugins.detectors.hog.templates import Background, Judge, Templates
from facebench_plugins.detectors.hog.windows import COARSE, FINE

STATE = Path(__file__).with_name("lfw.npz")  # scripts/fit_hog.py writes it


@dataclass(frozen=True)
class Hog(Detector):
    """Oriented gradients, in two stages. The default. It comes fitted on LFW."""

    threshold: float = parameter(5.8, "the least score that counts as a face")
    seed: int = parameter(0, "for the clutter and variations of a fit on --faces", low=0)

    def pretrained(self) -> HogFinder:
        with np.load(STATE) as state:
            coarse = Templates(state["weights"], state["offsets"])
            network = Network(state["hidden"].astype(np.float32), state["output"])
        # The network corrects a box's size, so fewer levels do. Its scores spread more widely.
        box = COARSE.face, COARSE.face
        return HogFinder(coarse, network, box, self.threshold, per_octave=3, softness=2.5)

    def fit(self, faces: Sequence[Array]) -> HogFinder:
        rng = np.random.default_rng(self.seed)
        scene = clutter(rng)
        anything = Background(coarse_windows(scene), COARSE.mirror(), ridge=0.07)
        crops = TrainingFaces.choose(faces, rng).aligned(anything)
        box = COARSE.face, COARSE.face * crops.aspect

        # The first stage tells the average face from clutter.
        small_faces = describe(Examples(scene, COARSE, rng, crops).faces(600))
        coarse = anything.templates(small_faces.mean(axis=0, keepdims=True))

        # The second learns to refuse what the first lets through.
        examples = Examples(scene, FINE, rng, crops)
        alarms = _false_alarms(scene, coarse, box)
        alarms[..., ::2] = examples.degraded(alarms[..., ::2])
        wrong = np.dstack([alarms, examples.misplaced(1000), examples.faceless(300)])
        near_misses = Background(describe(wrong), FINE.mirror(), ridge=0.3)
        judge = Judge(describe(examples.faces(1500)), near_misses)
        return HogFinder(coarse, judge, box, self.threshold)


def _false_alarms(scene: Array, coarse: Templates, box: tuple[float, float]) -> Array:
    """Close-ups of the places in the scene that the first stage likes best."""
    patches = []
    for level, scores in score_maps(scene, coarse, box):
        x, y, _ = candidates(scores, floor=0, most=scores.size // 60)
        patches.append(close_ups(level, x, y))
    return np.dstack(patches)
