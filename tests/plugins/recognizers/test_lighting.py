"""`lighting` against its definition, and on real data."""

from itertools import product

import numpy as np
import pytest

import facebench
from facebench import Draws
from facebench.images import to_unit
from facebench_datasets.dome import Dome
from facebench_plugins.perturbations.geometry import Shift
from facebench_plugins.recognizers.lighting import COARSE, FINE, Lighting
from facebench_plugins.recognizers.lighting.patches import edges
from support import pooled


def errors(*specs, **options):
    return [row["errors"] for row in pooled(facebench.run(*specs, **options))]


def subset(number):
    faces = Dome(people=3).load()
    images = to_unit(faces.images[np.equal(faces.groups, number)])
    return images, np.arange(3).repeat(len(images) // 3)


def plain_scores(own, probe, size, reach):
    """(shifts, patches), by one least-squares fit at a time."""
    known = edges(own, size).astype(float)
    padded = np.pad(edges(probe[None], size)[0], [(reach, reach), (reach, reach), (0, 0)])
    height, width = size.height // 4, size.width // 4
    scores = []
    for down, right in product(range(2 * reach + 1), repeat=2):
        for top, left in product(range(0, size.height, height), range(0, size.width, width)):
            basis = known[:, top : top + height, left : left + width].reshape(len(own), -1).T
            patch = padded[top + down :, left + right :][:height, :width].ravel()
            fit = basis @ np.linalg.lstsq(basis, patch)[0]
            scores.append(np.arctanh(0.99**0.5 * np.linalg.norm(fit) / np.linalg.norm(patch)))
    return np.reshape(scores, (-1, 16))


@pytest.mark.parametrize("jitter", [0, 2])
def test_distances_equal_the_definition(jitter):
    images, labels = subset(1)
    images = Shift(jitter).apply(images, Draws(range(len(images))))
    gallery, probe = Lighting().enroll(images, labels), subset(4)[0][0]
    weight = gallery.coarse_weight
    assert 0.3 < weight < 0.9 if jitter else weight == 0
    expected = [
        (1 - weight) * plain_scores(own, probe, FINE, 1).mean(axis=1).max()
        + weight * plain_scores(own, probe, COARSE, 2).max(axis=0).mean()
        for own in np.split(images, 3)
    ]
    np.testing.assert_allclose(gallery.distances(probe[None])[0], 1 - np.tanh(expected), atol=1e-4)


@pytest.mark.parametrize("side", [20, 64, 200])
def test_edges_point_up_a_ramp_whatever_its_size_and_brightness(side):
    down, right = np.mgrid[:side, :side].astype(np.float32) / side
    ramp = np.exp(3 * right + 4 * down)[None]
    x, y, *doubled = edges(ramp, facebench.Size(16, 16))[0, 8, 8]
    assert y / x == pytest.approx(4 / 3, rel=0.02)
    assert np.arctan2(*doubled[::-1]) == pytest.approx(2 * np.arctan2(y, x))
    np.testing.assert_allclose(edges(ramp / 1000, FINE), edges(ramp, FINE), atol=1e-4)


def test_a_flat_probe_matches_nobody_at_any_level():
    images, labels = subset(1)
    flat = np.linspace(0, 1, 9, dtype=np.float32)[:, None, None] + 0 * images[0]
    assert (Lighting().enroll(images, labels).distances(flat) == 1).all()


def test_no_error_on_yale_b(data):
    data("yaleb")
    assert errors("lighting", "yaleb", perturb=["none", "shift:pixels=2,direction=0"]) == [0, 0]


def test_no_worse_than_euclidean_where_the_pose_varies(data):
    data("deck")
    ours, theirs = errors(["lighting", "euclidean"], "deck", train=5)
    assert ours <= theirs
