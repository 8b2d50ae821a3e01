import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from facebench import scanning
from facebench.tasks.detection.metrics import FALSE_ALARM, IGNORED, match_boxes, precision_recall

LANDMARKS = np.array([[[40, 40], [60, 40], [50, 50], [43, 60], [50, 61], [57, 60]]], float)


def test_a_box_matches_from_half_overlap():
    face = np.array([[0, 0, 10, 10]])
    assert match_boxes(np.array([[0, 0, 10, 5, 1.0]]), face).tolist() == [0]
    assert match_boxes(np.array([[0, 0, 10, 4.9, 1.0]]), face).tolist() == [FALSE_ALARM]


def test_by_falling_score_each_detection_takes_its_best_free_face():
    faces = np.array([[0, 0, 10, 10], [2, 0, 10, 10]])
    found = np.array([[2, 0, 10, 10, score] for score in (1, 3, 2)])
    assert match_boxes(found, faces).tolist() == [FALSE_ALARM, 1, 0]


@pytest.mark.parametrize(
    ("box", "matches"),
    [
        ((38, 35, 25, 30), True),
        ((38, 35, 24, 30), False),
        ((10, 10, 80, 80), True),
        ((10, 10, 81, 80), False),
        ((30, 30, 40, 30), False),
    ],
)
def test_landmarks_must_lie_in_a_box_of_a_fitting_width(box, matches):
    assert (match_boxes(np.array([[*box, 1.0]]), LANDMARKS)[0] == 0) == matches


def test_an_ignored_face_is_neither_a_hit_nor_a_false_alarm():
    found = np.array([[50, 0, 10, 10, 2], [0, 0, 10, 10, 1]])
    taken = match_boxes(found, found[1:, :4], ignored=found[:1, :4])
    assert taken.tolist() == [IGNORED, 0]
    assert precision_recall([found[:, 4]], [taken], 1).average_precision == 1


def test_a_worked_precision_recall():
    result = precision_recall([[5, 4, 3, 2, 1]], [[0, -1, -1, 1, 2]], faces=4)
    assert result.average_precision == pytest.approx((1 + 0.6 + 0.6) / 4)
    assert [result.hits_within(alarms) for alarms in (0, 1, 2)] == [1, 1, 3]
    assert [result.threshold_within(alarms) for alarms in (0, 1, 2)] == [5, 4, 1]
    assert precision_recall([[]], [[]], faces=4).average_precision == 0


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=40), st.integers(0, 5))
def test_average_precision_agrees_with_scikit_learn_in_any_order_of_ties(detections, missed):
    scores, hit = np.array([(3, True), *detections]).T
    precision, recall, _ = metrics.precision_recall_curve(hit, scores)
    area = -np.diff(recall) @ np.maximum.accumulate(precision[:-1])
    faces = hit.sum() + missed
    for order in (slice(None), slice(None, None, -1)):
        result = precision_recall([scores[order]], [hit[order] - 1], faces)
        assert result.average_precision == pytest.approx(area * hit.sum() / faces)


def test_suppression_equals_the_plain_greedy_loop():
    found = np.random.default_rng(0).uniform((0, 0, 5, 5, 0), (300, 300, 40, 40, 1), (900, 5))

    def clash(a, b):
        sides = np.minimum(a[:2] + a[2:4], b[:2] + b[2:4]) - np.maximum(a[:2], b[:2])
        return sides.clip(0).prod() > 0.3 * min(a[2] * a[3], b[2] * b[3])

    kept = []
    for box in sorted(found, key=lambda box: -box[4]):
        if not any(clash(box, other) for other in kept):
            kept.append(box)
    np.testing.assert_array_equal(scanning.suppress(found, most=900), kept)
    np.testing.assert_array_equal(scanning.suppress(found, most=7), kept[:7])


def test_a_level_does_not_depend_on_the_other_scales(scene):
    *_, last = scanning.pyramid(scene[0], [0.2, 1, 0.3, 0.01], (10, 10))
    (alone,) = scanning.pyramid(scene[0], [0.2], (10, 10))
    np.testing.assert_array_equal(last.pixels, alone.pixels)


def test_a_crop_that_leaves_the_photo_keeps_its_framing():
    image = np.arange(9).reshape(3, 3)
    assert scanning.crop(image, (-1, 1, 3, 3)).tolist() == [[3, 3, 4], [6, 6, 7], [6, 6, 7]]
