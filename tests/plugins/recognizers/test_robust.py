"""`robust` against its model, and `robust` and `src` on samples of real data.

benchmarks/baselines.py has the full sets.
"""

import numpy as np
import pytest
from scipy import optimize, special, stats

import facebench
from facebench.images import resize
from facebench_datasets.yaleb import YaleB
from facebench_plugins.recognizers.robust.mixture import Fits, Mixture
from facebench_plugins.recognizers.robust.shrinkage import Shrinkage
from support import pooled


def shares_right(*specs, **options):
    return [1 - row["error_rate"] for row in pooled(facebench.run(*specs, **options))]


def test_the_mixture_climbs_to_the_maximum_of_its_likelihood():
    rng = np.random.default_rng(0)
    model, weights = rng.normal(0, 0.5, (4, 3000)), np.array([0.5, -1, 0.3])
    face = model[0] + weights @ model[1:] + rng.normal(0, 0.1, 3000)
    probe = np.where(rng.random(3000) < 0.8, rng.uniform(-4, 4, 3000), face)

    def cost(state):
        weights, sigma, share = state[:3], np.exp(state[3]), special.expit(state[4])
        inlier = stats.norm.pdf(probe, model[0] + weights @ model[1:], sigma)
        return weights @ weights / 2 - np.log(share * inlier * 8 + 1 - share).sum()

    best = optimize.minimize(cost, [*weights, np.log(0.1), special.logit(0.2)])
    fits, probes = Fits.vague(1, 3, 1), probe[None].astype(np.float32)
    (evidence,) = Mixture(model, 1).improve(fits, probes, 0 * probes + 8, np.array([0]), 200)
    assert evidence == pytest.approx(-best.fun / 3000, rel=1e-4)
    np.testing.assert_allclose(fits.weights[0], best.x[:3], atol=1e-3)
    assert fits.shares[0, 0] == pytest.approx(0.2, abs=0.03)


def test_shrinkage_is_ridge_regression():
    rng = np.random.default_rng(0)
    model = rng.normal(size=(4, 200)) * [[3], [1], [0.3], [0.1]]
    model -= model.mean(axis=1, keepdims=True)
    probe = stats.zscore(model.sum(axis=0) + rng.normal(0, 5, 200)) / 200**0.5
    (noise,) = np.linalg.lstsq(model.T, probe)[1]
    ridge = (noise / 200) / ((1 - noise) / (model**2).sum())
    weights = np.linalg.solve(model @ model.T + ridge * np.eye(4), model @ probe)
    expected = np.sum((probe - weights @ model) ** 2) + ridge * weights @ weights
    assert Shrinkage(model).unexplained(probe[None]) ** 2 == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize(
    "noise", ["gaussian:variance=0.05", "speckle:variance=0.5", "corrupt:density=0.8", "occlude"]
)
def test_it_is_told_neither_the_kind_nor_the_level_of_noise(noise):
    ours, theirs = shares_right(["robust", "euclidean"], "dome:people=4", test=3, perturb=noise)
    assert ours >= 0.95 > theirs


def test_salt_and_pepper_on_deck(data):
    data("deck")
    ours, theirs = shares_right(["robust", "euclidean"], "deck")
    assert ours >= theirs - 1 / 40
    assert shares_right("robust", "deck", perturb="salt-pepper:density=0.95", repeats=2)[0] >= 0.95


@pytest.fixture(scope="module")
def wright(data):
    """Wright's protocol, with every twentieth probe."""
    faces = YaleB(people=38, path=data("yaleb")).load()
    groups = np.array(faces.groups)
    chosen = [*np.flatnonzero(groups < 3), *np.flatnonzero(groups == 3)[::20]]
    images = np.array([resize(faces.images[at], (84, 96)) for at in chosen])
    return images, np.array(faces.subjects)[chosen], np.where(groups[chosen] < 3, "a", "b")


def test_robust_at_90_percent_corruption(wright):
    assert shares_right("robust", wright, perturb="corrupt:density=0.9")[0] >= 0.9


def test_src_is_within_five_points_of_its_paper(wright):
    (right,) = shares_right("src", wright, perturb="corrupt:density=0.6")
    assert right == pytest.approx(0.993, abs=0.05)
