"""Each perturbation against its stated distribution, or another library."""

import cv2
import numpy as np
import pytest
import skimage.transform
from scipy import stats

from facebench import Draws
from facebench.images import to_unit
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from support import toy_faces

LEVELS = {
    "salt-pepper": "density",
    "gaussian": "variance",
    "speckle": "variance",
    "corrupt": "density",
    "occlude": "area",
    "blur": "sigma",
    "jpeg": "compression",
    "low-res": "octaves",
    "shift": "pixels",
    "rotate": "degrees",
}
PIXELS = toy_faces(each=1, shape=(40, 32))[0]
FACES = to_unit(PIXELS)
COLOUR = np.stack([FACES, FACES[::-1], 1 - FACES], axis=-1)
GREY = np.full((50, 40, 32), 0.501, np.float32)  # between two 8-bit levels


def perturbed(spec, images=FACES):
    plugin = resolve_one(Registry(), "perturbation", spec).plugin
    return plugin.apply(images, Draws(range(len(images))))


def follows(sample, distribution):
    return stats.kstest(np.ravel(sample), distribution.cdf).pvalue > 0.001


@pytest.mark.parametrize("images", [FACES, COLOUR, FACES[:, :1, :1]], ids=["grey", "colour", "dot"])
@pytest.mark.parametrize("name", LEVELS)
def test_level_zero_is_the_identity_and_the_default_stays_in_range(name, images):
    assert np.array_equal(perturbed(f"{name}:{LEVELS[name]}=0", images), images)
    changed = perturbed(name, images)
    assert changed.shape == images.shape
    assert 0 <= changed.min() <= changed.max() <= 1
    assert images.size < 10 or not np.array_equal(changed, images)


def test_all_pass_plugin_check(cli):
    done = cli("plugin check", *LEVELS)
    assert done.out.split()[::3] == ["ok"] * len(LEVELS)


def test_gaussian_noise_is_normal():
    assert follows(perturbed("gaussian:variance=0.004", GREY), stats.norm(0.501, 0.004**0.5))


def test_speckle_is_a_uniform_factor():
    dim = FACES / 2 + 0.01
    factor = stats.uniform(1 - 0.15**0.5, 2 * 0.15**0.5)
    assert factor.var() == pytest.approx(0.05)
    assert follows(perturbed("speckle", dim) / dim, factor)


def test_salt_and_pepper_are_equally_common():
    values, counts = np.unique(perturbed("salt-pepper:density=0.3", GREY), return_counts=True)
    assert values.tolist() == [0, GREY.max(), 1]
    assert stats.chisquare(counts, GREY.size * np.array([0.15, 0.7, 0.15])).pvalue > 0.001


def test_corruption_hits_its_share_with_every_grey_level_alike():
    noisy = perturbed("corrupt:density=0.7", GREY)
    hit = noisy != GREY
    assert stats.binomtest(hit.sum(), hit.size, 0.7).pvalue > 0.001
    counts = np.bincount(np.rint(255 * noisy[hit]).astype(int))
    assert len(counts) == 256
    assert stats.chisquare(counts).pvalue > 0.001
    milder = perturbed("corrupt:density=0.2", GREY)
    assert np.array_equal(milder[milder != GREY], noisy[milder != GREY])


@pytest.mark.parametrize("fill", ["clouds", "noise", "black", "white"])
@pytest.mark.parametrize(("area", "block"), [(0.2, (16, 16)), (0.9, (36, 32)), (1, (40, 32))])
def test_occlusion_is_one_block_of_the_stated_area(fill, area, block):
    for hidden in perturbed(f"occlude:area={area},fill={fill}", GREY[:5]) != GREY[:5]:
        assert tuple(np.ptp(np.argwhere(hidden), axis=0) + 1) == block
        assert hidden.sum() == round(area * hidden.size)


def test_the_block_lies_anywhere_alike():
    covered = perturbed("occlude:area=0.25,fill=black", np.ones((1000, 6, 6), np.float32))
    places = np.unique(covered, axis=0, return_counts=True)[1]
    assert len(places) == 16
    assert stats.chisquare(places).pvalue > 0.001


def test_blur_agrees_with_opencv():
    expected = [cv2.GaussianBlur(f, (13, 13), 1.5, borderType=cv2.BORDER_REPLICATE) for f in COLOUR]
    np.testing.assert_allclose(perturbed("blur:sigma=1.5", COLOUR), expected, atol=1e-5)


def test_jpeg_agrees_with_opencv():
    files = [cv2.imencode(".jpg", face, [cv2.IMWRITE_JPEG_QUALITY, 30])[1] for face in PIXELS]
    expected = [cv2.imdecode(file, cv2.IMREAD_GRAYSCALE) for file in files]
    np.testing.assert_allclose(255 * perturbed("jpeg:compression=70"), expected, atol=1.01)


def test_low_resolution_leaves_as_many_rows_and_columns_as_it_says():
    assert np.linalg.matrix_rank(perturbed("low-res:octaves=2")[0], tol=1e-4) == 32 // 4
    assert np.ptp(perturbed("low-res:octaves=16")[0]) < 1e-6


def test_a_shift_by_whole_pixels_moves_values_unchanged():
    assert np.array_equal(perturbed("shift:pixels=2,direction=0")[:, :, 2:], FACES[:, :, :-2])
    assert np.array_equal(perturbed("shift:pixels=3,direction=90")[:, :-3], FACES[:, 3:])


def test_a_random_shift_has_the_stated_length_and_any_direction():
    dots = np.zeros((300, 11, 11), np.float32)
    dots[:, 5, 5] = 1
    down, right = np.einsum(
        "nyx,ayx->an", perturbed("shift:pixels=2.5", dots), np.mgrid[-5:6, -5:6]
    )
    np.testing.assert_allclose(np.hypot(down, right), 2.5, rtol=1e-5)
    assert follows(np.arctan2(down, right), stats.uniform(-np.pi, 2 * np.pi))


@pytest.mark.parametrize("degrees", [-7, 30, 180])
def test_rotation_agrees_with_scikit_image(degrees):
    expected = [skimage.transform.rotate(face, degrees, order=1, mode="edge") for face in COLOUR]
    np.testing.assert_allclose(perturbed(f"rotate:degrees={degrees}", COLOUR), expected, atol=1e-4)
