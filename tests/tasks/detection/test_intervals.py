"""The intervals of detection cover, although the faces of one photo are alike in difficulty."""

import numpy as np
import pytest

from facebench.results.statistics import Tally, count_interval, intervals
from facebench.tasks.detection.metrics import precision_recall

TRIALS = 400


def scenes(rng, photos, skill):
    """For each detection: its photo, its score and whether it is a hit. And each photo's faces."""
    faces = rng.geometric(0.3, photos)
    ease, clutter = rng.normal(skill, 1, photos), rng.gamma(1, 3, photos)
    hits, alarms = (np.repeat(np.arange(photos), n) for n in (faces, rng.poisson(clutter)))
    scores = ease[hits] + rng.normal(size=len(hits))
    hits, scores = hits[scores > 0], scores[scores > 0]
    photo = np.concatenate([hits, alarms])
    scores = np.concatenate([scores, rng.exponential(0.7, len(alarms))])
    return photo, scores, np.arange(len(photo)) < len(hits), faces


def ap_tally(photo, scores, hit, faces):
    curve = precision_recall([scores], [np.where(hit, 0, -1)], faces.sum())
    tally = Tally(np.bincount(photo, curve.influences(scores, hit), len(faces)), faces, faces)
    assert tally.rate == pytest.approx(curve.average_precision)
    return tally


@pytest.mark.parametrize("photos", [15, 60])
@pytest.mark.parametrize("skill", [1, 2, 4])
def test_ap_and_false_alarms_are_covered(photos, skill):
    rng = np.random.default_rng(0)
    truth = ap_tally(*scenes(rng, 100_000, skill)).rate
    samples = [scenes(rng, photos, skill) for _ in range(TRIALS)]
    covered = [low <= truth <= high for low, high in intervals([ap_tally(*x) for x in samples])]
    assert np.mean(covered) >= 0.93
    expected = photos * 3 * np.exp(-1.5 / 0.7)
    counts = (np.bincount(at[~hit & (x > 1.5)], minlength=photos) for at, x, hit, _ in samples)
    assert np.mean([low <= expected <= high for low, high in map(count_interval, counts)]) >= 0.93
