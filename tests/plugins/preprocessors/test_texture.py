import numpy as np
from skimage.feature import local_binary_pattern

from facebench_plugins.preprocessors.texture import UniformPatterns


def test_the_bins_are_those_of_scikit_image_in_some_order():
    image = np.random.default_rng(0).integers(0, 256, (64, 54), np.uint8)
    codes = local_binary_pattern(image, 8, 2, "nri_uniform")[2:-2, 2:-2].astype(int)
    expected = np.sort(np.bincount(codes.ravel(), minlength=59)) / codes.size
    found = UniformPatterns(grid=1).apply(image[None].astype(np.float32) / 255)
    assert found.shape == (1, 1, 59)
    assert np.abs(np.sort(found.ravel() ** 2) - expected).max() < 1e-3
