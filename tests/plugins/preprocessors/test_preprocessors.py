"""Each preprocessor against another library, or its paper written out."""

import cv2
import numpy as np
import pytest
import skimage.draw
import skimage.exposure

import facebench
from facebench.images import to_unit
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from support import toy_faces

NAMES = ["histeq", "gamma", "log", "tan-triggs", "gradient", "median", "ellipse"]
PIXELS = toy_faces(each=1, shape=(40, 32))[0]
FACES = to_unit(PIXELS)


def processed(spec, images=FACES):
    return resolve_one(Registry(), "preprocessor", spec).plugin.apply(images)


def test_all_pass_plugin_check(cli):
    assert cli("plugin check", *NAMES).out.split()[::3] == ["ok"] * len(NAMES)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_any_range_size_and_channels_give_finite_images(name):
    signed = 40 * FACES - 20
    for images in (signed, np.stack([FACES] * 3, axis=-1), FACES[:, :1, :1], 0 * FACES):
        result = processed(name, images)
        assert result.shape[:3] == images.shape[:3]
        assert np.isfinite(result).all()


@pytest.mark.parametrize("images", [FACES, 3 * FACES - 1], ids=["8-bit", "any range"])
def test_equalisation_agrees_with_scikit_image(images):
    expected = [skimage.exposure.equalize_hist(face) for face in PIXELS]
    np.testing.assert_allclose(processed("histeq", images), expected, atol=1e-6)


def test_gamma_agrees_with_scikit_image():
    expected = skimage.exposure.adjust_gamma(FACES, 0.4)
    np.testing.assert_allclose(processed("gamma:power=0.4"), expected, atol=1e-6)


def test_log_is_of_one_plus_the_grey_level():
    np.testing.assert_allclose(processed("log"), np.log2(1.0 + PIXELS) / 8, atol=1e-6)


def test_tan_triggs_follows_the_paper():
    for face, result in zip(PIXELS / 255, processed("tan-triggs"), strict=True):
        inner, outer = (
            cv2.GaussianBlur(face**0.2, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
            for sigma in (1, 2)
        )
        image = inner - outer
        image /= np.mean(np.abs(image) ** 0.1) ** 10
        image /= np.mean(np.minimum(10, np.abs(image)) ** 0.1) ** 10
        np.testing.assert_allclose(result, 10 * np.tanh(image / 10), atol=1e-3)


@pytest.mark.parametrize("name", ["tan-triggs", "gradient"])
def test_flat_images_have_no_detail_at_any_level(name):
    flat = to_unit(np.arange(256, dtype=np.uint8))[:, None, None] * np.ones((9, 9), np.float32)
    assert not processed(name, flat).any()


def test_gradient_orientation_agrees_with_opencv():
    blur = cv2.getGaussianKernel(7, 0.75)[:, 0]
    slope = blur * np.arange(-3, 4)
    for face, result in zip(PIXELS / 255, processed("gradient"), strict=True):
        x, y = (
            cv2.sepFilter2D(face, -1, *kernels, borderType=cv2.BORDER_REPLICATE)
            for kernels in ((slope, blur), (blur, slope))
        )
        angle = np.arctan2(y, x)
        np.testing.assert_allclose(result, np.dstack([np.cos(angle), np.sin(angle)]), atol=1e-3)


@pytest.mark.parametrize("radius", [1, 2])
def test_median_agrees_with_opencv(radius):
    expected = [cv2.medianBlur(face, 2 * radius + 1) for face in FACES]
    assert np.array_equal(processed(f"median:radius={radius}"), expected)


def test_ellipse_agrees_with_scikit_image():
    inside = np.zeros((40, 32))
    inside[skimage.draw.ellipse(19.5, 15.5, 20, 0.8 * 16)] = 1
    assert np.array_equal(processed("ellipse:width=0.8"), FACES * inside)


def test_tan_triggs_refuses_gaussians_in_the_wrong_order():
    with pytest.raises(facebench.InputError, match="inner must be less than outer"):
        facebench.run(preprocess="tan-triggs:inner=2")
