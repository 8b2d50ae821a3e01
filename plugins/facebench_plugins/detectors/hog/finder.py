"""The search: a scan, a second look at its best windows, and a vote."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from facebench import Array
from facebench.scanning import add_heat, overlaps, suppress
from facebench_plugins.detectors.hog.context import with_context
from facebench_plugins.detectors.hog.features import CELL, describe
from facebench_plugins.detectors.hog.network import Network
from facebench_plugins.detectors.hog.scan import FIRST_CENTRE, candidates, close_ups, score_maps
from facebench_plugins.detectors.hog.templates import Judge, Templates

_FLOOR = 2.0  # the least score in the first stage that earns a second look
_CELLS_A_CANDIDATE = 120  # bounds the work on a busy photograph
_COARSE_WEIGHT = 0.6  # of the first stage's score in the sum
_LEAST = 0.0  # the least sum that is kept
_AGREE = 0.45  # the least intersection over union of a box that votes for another


@dataclass(frozen=True, eq=False)
class HogFinder:
    coarse: Templates
    judge: Judge | Network
    window: tuple[float, float]
    threshold: float
    per_octave: int = 4  # levels of the pyramid
    softness: float = 0.7  # a box that scores this much less has 1/e of a vote

    def find(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        rows, features = [], []
        for windows, patches in self._shortlists(image, scales):
            described = describe(patches)
            judged = _judged(windows, self.judge.assess(described))
            kept = judged[:, 4] > _LEAST
            rows.append(judged[kept])
            features.append(described[kept])
        if not rows:
            return np.empty((0, 5))
        found = np.concatenate(rows)
        if isinstance(self.judge, Judge):
            found = with_context(found, np.concatenate(features), self.judge.background)
        return _vote(found, self.softness)

    def heatmap(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        """The first stage's scores: the second sees only a few places."""
        heat = np.full(image.shape, -np.inf, np.float32)
        for level, scores in score_maps(image, self.coarse, self.window, scales, self.per_octave):
            add_heat(heat, level, scores, FIRST_CENTRE, CELL)
        return heat

    def _shortlists(
        self, image: Array, scales: Sequence[float] | None
    ) -> Iterator[tuple[Array, Array]]:
        """The first stage's best windows, as rows of box and score, and their close-ups.

        Small levels go together, since a batch of a few costs nearly as much as one of fifty.
        """
        (width, height), windows, patches = self.window, [], []
        for level, scores in score_maps(image, self.coarse, self.window, scales, self.per_octave):
            x, y, first = candidates(scores, _FLOOR, 4 + scores.size // _CELLS_A_CANDIDATE)
            if len(first):
                windows.append(level.boxes(x - width / 2, y - height / 2, self.window, first))
                patches.append(close_ups(level, x, y))
            if sum(map(len, windows)) > 100:
                yield np.concatenate(windows), np.dstack(patches)
                windows, patches = [], []
        if windows:
            yield np.concatenate(windows), np.dstack(patches)


def _judged(windows: Array, verdicts: Array) -> Array:
    """Rows of box and score, once the second stage has moved each box and added its own score."""
    sides = windows[:, 2:4] * np.exp(verdicts[:, 3:])
    centres = windows[:, :2] + windows[:, 2:4] / 2 + windows[:, 2:3] * verdicts[:, 1:3]
    scores = _COARSE_WEIGHT * windows[:, 4] + verdicts[:, 0]
    return np.column_stack([centres - sides / 2, sides, scores])


def _vote(found: Array, softness: float) -> Array:
    """Suppress overlaps. The boxes that agree with a survivor refine it and add to its score."""
    kept = suppress(found)
    behind = np.minimum(found[:, 4] - kept[:, 4:], 0)
    votes = (overlaps(kept, found) > _AGREE) * np.exp(behind / softness)
    total = votes.sum(axis=1, keepdims=True)
    voted = np.hstack([votes @ found[:, :4] / total, kept[:, 4:] + softness * np.log(total)])
    return voted[np.argsort(-voted[:, 4], kind="stable")]
