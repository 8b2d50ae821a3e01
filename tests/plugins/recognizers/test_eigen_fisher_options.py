"""Whitened eigenfaces and regularised Fisherfaces, against scikit-learn and SciPy."""

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import facebench
from support import toy_faces

IMAGES, LABELS = toy_faces(each=6)
ROWS = IMAGES.reshape(len(IMAGES), -1) / 255
TRAINED = np.arange(len(IMAGES)) % 6 < 4


def assert_matches_in(space, spec, metric="euclidean"):
    expected = cdist(space[~TRAINED], space[TRAINED], metric).reshape(-1, 4, 4).min(axis=2)
    (cell,) = facebench.run(spec, (IMAGES, LABELS), train=4, keep_scores=True).cells
    np.testing.assert_allclose(cell.scores, expected, rtol=1e-5)


@pytest.mark.parametrize(("metric", "name"), [("l2", "euclidean"), ("cosine", "cosine")])
def test_whitened_eigenfaces_agree_with_scikit_learn(metric, name):
    space = PCA(7, whiten=True, svd_solver="full").fit(ROWS[TRAINED]).transform(ROWS)[:, 1:]
    assert_matches_in(space, f"eigen:components=6,skip=1,whiten=true,metric={metric}", name)


@pytest.mark.parametrize("ridge", [0.001, 0.5])
def test_regularised_fisherfaces_solve_the_generalised_eigenproblem_in_pixels(ridge):
    centred = ROWS[TRAINED] - ROWS[TRAINED].mean(axis=0)
    means = centred.reshape(4, 4, -1).mean(axis=1).repeat(4, axis=0)
    within = (centred - means).T @ (centred - means)
    within += ridge * np.trace(within) / (len(centred) - 1) * np.eye(len(within))
    axes = scipy.linalg.eigh(means.T @ means, within)[1][:, -3:]
    assert_matches_in(ROWS @ (axes / np.linalg.norm(axes, axis=0)), f"fisher:ridge={ridge}")
