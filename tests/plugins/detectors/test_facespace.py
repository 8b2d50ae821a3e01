import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage
from sklearn.decomposition import PCA

import facebench
from facebench import Size, Skip
from facebench.images import read_image, to_colour, to_grey, to_unit
from facebench.scanning import overlaps
from facebench_datasets.course import Course
from facebench_plugins.detectors.facespace import FaceSpace

ROUNDING = 1 / (12 * 255**2)


def reference(image, crops, settings):
    """Each window reconstructed on its own, in float64, with scikit-learn's PCA."""

    def prepared(pixels):
        pixels, side = pixels.astype(float), 2 * settings.contrast + 1
        if side == 1:
            return pixels
        around = sliding_window_view(np.pad(pixels, side // 2, "edge"), (side, side))
        return (pixels - around.mean(axis=(2, 3))) / np.sqrt(around.var(axis=(2, 3)) + 0.005**2)

    size, unit = settings.size, settings.weighting == "unit"
    faces = [np.asarray(Image.fromarray(x).resize(size, Image.Resampling.BILINEAR)) for x in crops]
    rows = np.array([prepared(face).ravel() for face in faces])
    if unit:
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    pca = PCA(settings.components, svd_solver="full").fit(rows)
    windows = sliding_window_view(prepared(image), size[::-1])
    costs = np.empty(windows.shape[:2])
    for place in np.ndindex(costs.shape):
        window = windows[place].ravel()
        variance = window.var() + ROUNDING
        if unit:
            window = (window - window.mean()) / np.sqrt(variance * len(window))
        offset = window - pca.mean_
        errors = (offset - pca.components_ @ offset @ pca.components_) ** 2
        costs[place] = {
            "none": errors.mean(),
            "variance": errors.mean() * np.linalg.norm(offset) / variance,
            "unit": errors.sum() + ROUNDING / variance,  # Rounding noise is outside face space.
        }[settings.weighting]
    return -np.log(costs)


def score_map(settings, crops, image):
    ((_, scores),) = settings.fit(list(to_unit(crops))).score_maps(image, [1])
    return scores


@pytest.mark.parametrize("contrast", [0, 2])
@pytest.mark.parametrize("weighting", ["none", "variance", "unit"])
def test_equals_a_window_by_window_reference(crops, scene, weighting, contrast):
    # Large enough for several tiles, with a white wall, where a variance is hardest to get right.
    image = to_unit(np.vstack([scene[0], scene[0][::-1]]))[:, 5:76].copy()
    image[200:] = 1
    settings = FaceSpace(Size(13, 16), 4, weighting, contrast, skin=0)
    expected = reference(image, to_unit(crops), settings)
    np.testing.assert_allclose(score_map(settings, crops, image), expected, atol=2e-3)


def test_the_method_as_taught_equals_the_reference_on_a_real_photo(data):
    crops = [to_unit(to_grey(crop)) for crop in Course(data("course")).load().images]
    image = to_unit(to_grey(read_image(data("course") / "group" / "group01.tga")))[::2, ::2]
    settings = FaceSpace(Size(25, 25), 10, "variance", contrast=0, skin=0)
    finder, expected = settings.fit(crops), reference(image, crops, settings)
    ((_, scores),) = finder.score_maps(image, [1])
    np.testing.assert_allclose(scores, expected, atol=1e-3)
    y, x = np.unravel_index(expected.argmax(), expected.shape)
    assert finder.find(image, [1])[0, :4].tolist() == [x, y, 25, 25]


def test_the_surround_is_a_centre_in_a_negative_ring(crops, scene):
    image, ring = to_unit(scene[0]), np.ones((9, 9))
    ring[2:-2, 2:-2] = 0
    plain = score_map(FaceSpace(), crops, image).astype(float)
    expected = plain - ndimage.correlate(plain, ring / ring.sum(), mode="nearest")
    np.testing.assert_allclose(score_map(FaceSpace(surround=4), crops, image), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("colour", "change"),
    [((224, 172, 140), 0), ((90, 56, 37), 0), ((40, 90, 200), np.log(0.1)), ((99, 99, 99), 0)],
)
def test_the_skin_cue_penalises_other_colours_but_not_grey_photos(crops, colour, change):
    image = to_unit(np.full((40, 40, 3), colour, np.uint8))
    with_cue, without = (score_map(FaceSpace(skin=skin), crops, image) for skin in (1, 0))
    np.testing.assert_allclose(with_cue - without, change, atol=1e-4)


def test_finds_faces_of_two_sizes_and_the_heat_peaks_at_a_centre(crops, scene):
    finder, image = FaceSpace().fit(list(to_unit(crops))), to_colour(to_unit(scene[0]))
    found, heat = finder.find(image), finder.heatmap(image)
    faces = found[found[:, 4] >= finder.threshold]
    assert len(faces) == 2
    assert overlaps(faces, scene[1]).max(axis=0).min() > 0.75
    x, y = (found[0, :2] + found[0, 2:4] / 2).astype(int)
    assert heat[y, x] == heat.max() == pytest.approx(found[0, 4])
    assert finder.find(image[:3, :3]).shape == (0, 5)


def test_too_few_crops_are_a_skip(crops):
    with pytest.raises(Skip, match="needs 5 eigenfaces, and the 3 crops give only 2"):
        FaceSpace(components=5).fit(list(to_unit(crops[:3])))


def test_the_defaults_beat_the_method_as_taught_on_real_scenes(data):
    taught = "facespace:size=25x25,components=10,weighting=variance,contrast=0,skin=0"
    scenes = f"scenes:path={data('dlib')},part=testing"
    results = facebench.detect(["facespace", taught], scenes, faces=f"course:path={data('course')}")
    ours, theirs = (row["ap"] for row in results.rows())
    assert ours > 0.7
    assert theirs < 0.2
