"""Scoring detections against marked faces. A detection is a row of x, y, width, height, score."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.scanning import overlaps

LEAST_OVERLAP = 0.5
WIDTH_IN_EYE_DISTANCES = (1.25, 4.0)
FALSE_ALARM, IGNORED = -1, -2


def match_boxes(found: Array, faces: Array, ignored: Array | None = None) -> Array:
    """For each detection in one image, the index of its face, `FALSE_ALARM` or `IGNORED`.

    By falling score, each detection takes the free face that it fits best. `faces` are boxes
    (k, 4), or landmarks (k, points, 2) that begin with the eyes.
    """
    taken = np.full(len(found), FALSE_ALARM)
    if ignored is not None and len(ignored):
        taken[(overlaps(found, ignored) >= LEAST_OVERLAP).any(axis=1)] = IGNORED
    if not len(faces):
        return taken
    fits = _box_fits(found, faces) if faces.ndim == 2 else _landmark_fits(found, faces)
    order = np.argsort(-found[:, 4], kind="stable")
    for at in order[fits.max(axis=1)[order] > 0]:
        if fits[at].any():
            taken[at] = fits[at].argmax()
            fits[:, taken[at]] = 0
    return taken


def _box_fits(found: Array, boxes: Array) -> Array:
    """(detections, faces): zero if they do not match, and otherwise higher for a better match."""
    shares = overlaps(found, boxes)
    return shares * (shares >= LEAST_OVERLAP)


def _landmark_fits(found: Array, landmarks: Array) -> Array:
    corners, sizes = found[:, None, :2], found[:, None, 2:4]
    inside = (landmarks.min(axis=1) >= corners) & (landmarks.max(axis=1) <= corners + sizes)
    least, most = np.outer(WIDTH_IN_EYE_DISTANCES, _eye_distances(landmarks))
    sized = (sizes[..., 0] >= least) & (sizes[..., 0] <= most)
    off_centre = np.linalg.norm(corners + sizes / 2 - landmarks.mean(axis=1), axis=2)
    return (inside.all(axis=2) & sized) / (1 + off_centre)


def _eye_distances(landmarks: Array) -> Array:
    return np.linalg.norm(landmarks[:, 0] - landmarks[:, 1], axis=1)


def as_boxes(faces: Array) -> Array:
    """Marked faces as boxes to draw. Landmarks get a square of 2.4 eye distances."""
    if faces.ndim == 2:
        return faces
    sides = 2.4 * _eye_distances(faces)[:, None]
    centres = (faces.min(axis=1) + faces.max(axis=1)) / 2
    return np.hstack([centres - sides / 2, sides, sides])


class PrecisionRecall(NamedTuple):
    """Counts at each distinct score, best first. Equal scores are accepted together."""

    thresholds: Array
    hits: Array
    false_alarms: Array
    faces: int

    @property
    def recall(self) -> Array:
        return self.hits / self.faces

    @property
    def precision(self) -> Array:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def envelope(self) -> Array:
        """The best precision at this recall or any higher."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    @property
    def average_precision(self) -> float:
        """The area under the precision envelope."""
        return float(np.diff(self.hits, prepend=0) @ self.envelope) / self.faces

    def influences(self, scores: Array, hit: Array) -> Array:
        """Each detection's part in `faces` x AP, to first order, from which AP gets its interval.

        A hit adds the precision at its recall. Any detection also moves the precision of all that
        rank below it, and those terms add up to nothing.
        """
        ranks = np.arange(len(self.hits))
        peaks = np.where(self.precision == self.envelope, ranks, len(ranks))
        peaks = np.minimum.accumulate(peaks[::-1])[::-1]
        weights = np.bincount(peaks, np.diff(self.hits, prepend=0), len(ranks))
        weights = weights / (self.hits + self.false_alarms) ** 2
        gains, losses = (
            np.cumsum((weights * x)[::-1])[::-1] for x in (self.false_alarms, self.hits)
        )
        at = np.searchsorted(-self.thresholds, -scores)
        return np.where(hit, self.envelope[at] + gains[at], -losses[at])

    def threshold_within(self, false_alarms: int) -> float:
        """The lowest that gives at most this many false alarms."""
        return float(self.thresholds[self.false_alarms <= false_alarms].min(initial=np.inf))

    def hits_within(self, false_alarms: int) -> int:
        """The most faces that any threshold finds with at most this many false alarms."""
        return int(self.hits[self.false_alarms <= false_alarms].max(initial=0))


def precision_recall(
    scores: Iterable[Array], taken: Iterable[Array], faces: int
) -> PrecisionRecall:
    """Pool each image's scores and the result of `match_boxes`. `faces` counts them all."""
    all_scores, all_taken = np.concatenate([[], *scores]), np.concatenate([[], *taken])
    counts = all_taken != IGNORED
    negated, places = np.unique(-all_scores[counts], return_inverse=True)
    hit = all_taken[counts] >= 0
    hits, alarms = (np.bincount(places[which], minlength=len(negated)) for which in (hit, ~hit))
    return PrecisionRecall(-negated, hits.cumsum(), alarms.cumsum(), faces)
