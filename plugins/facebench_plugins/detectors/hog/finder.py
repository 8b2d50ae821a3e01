"""The search: a scan, a second look at its best windows, their comparison, and a vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facebench import Array
from facebench.scanning import add_heat, overlaps, suppress
from facebench_plugins.detectors.hog.context import with_context
from facebench_plugins.detectors.hog.features import CELL, describe
from facebench_plugins.detectors.hog.scan import FIRST_CENTRE, candidates, close_ups, score_maps
from facebench_plugins.detectors.hog.templates import Judge, Templates

_FLOOR = 2.0  # the least score in the first stage that earns a second look
_CELLS_A_CANDIDATE = 120  # bounds the work on a busy photograph
_COARSE_WEIGHT = 0.6  # of the first stage's score in the sum
_SHORTLISTED = 1.0  # the least sum that is kept
_AGREE = 0.45  # the least intersection over union of a box that votes for another
_VOTE = 0.7  # a box that scores this much less has 1/e of a vote


@dataclass(frozen=True, eq=False)
class HogFinder:
    coarse: Templates
    judge: Judge
    window: tuple[float, float]
    threshold: float

    def find(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        found, features = self._shortlist(image, scales)
        return _vote(with_context(found, features, self.judge.background))

    def heatmap(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        """The first stage's scores: the second sees only a few places."""
        heat = np.full(image.shape, -np.inf, np.float32)
        for level, scores in score_maps(image, self.coarse, self.window, scales):
            add_heat(heat, level, scores, FIRST_CENTRE, CELL)
        return heat

    def _shortlist(self, image: Array, scales: Sequence[float] | None) -> tuple[Array, Array]:
        """The best windows after both stages, as rows of box and score, and their features."""
        found, features = np.empty((0, 5)), np.empty((0, self.judge.looks.shape[1]), np.float32)
        for level, scores in score_maps(image, self.coarse, self.window, scales):
            x, y, first = candidates(scores, _FLOOR, 8 + scores.size // _CELLS_A_CANDIDATE)
            if not len(first):
                continue
            described = describe(close_ups(level, x, y))
            both = _COARSE_WEIGHT * first + self.judge.score(described)
            boxes = level.boxes(x - self.window[0] / 2, y - self.window[1] / 2, self.window, both)
            kept = both > _SHORTLISTED
            found, features = (
                np.vstack([found, boxes[kept]]),
                np.vstack([features, described[kept]]),
            )
        return found, features


def _vote(found: Array) -> Array:
    """Suppress overlaps. The boxes that agree with a survivor refine it and add to its score."""
    kept = suppress(found)
    behind = np.minimum(found[:, 4] - kept[:, 4:], 0)
    votes = (overlaps(kept, found) > _AGREE) * np.exp(behind / _VOTE)
    total = votes.sum(axis=1, keepdims=True)
    voted = np.hstack([votes @ found[:, :4] / total, kept[:, 4:] + _VOTE * np.log(total)])
    return voted[np.argsort(-voted[:, 4], kind="stable")]
