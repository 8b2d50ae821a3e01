import numpy as np
import pytest
from skimage.feature import local_binary_pattern
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import cosine_distances

from facebench_plugins.recognizers.lbp_pca import WhitenedPatterns

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 64, 54), np.uint8)
UNIT = IMAGES.astype(np.float32) / 255


def test_the_bins_are_those_of_scikit_image_in_some_order():
    sides = IMAGES[0], IMAGES[0, :, ::-1]
    codes = [local_binary_pattern(x, 8, 3, "nri_uniform")[3:-3, 3:-3].astype(int) for x in sides]
    expected = np.sort(np.bincount(np.ravel(codes), minlength=59)) / codes[0].size
    (found,) = WhitenedPatterns(grid=1).features(UNIT[:1])
    assert np.sort(found**2) == pytest.approx(expected, abs=1e-3)


def test_the_distances_are_those_of_scikit_learns_whitened_pca():
    method = WhitenedPatterns(components=6, grid=2)
    features = method.features(UNIT).astype(float)
    points = PCA(6, whiten=True, svd_solver="full").fit(features[:30]).transform(features)
    gallery = method.fit(UNIT[:30], np.arange(30)).enroll(UNIT[:30], np.arange(30))
    expected = cosine_distances(points[30:], points[:30])
    assert gallery.distances(UNIT[30:]) == pytest.approx(expected, abs=1e-6)
