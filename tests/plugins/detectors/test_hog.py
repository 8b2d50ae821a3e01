import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage
from skimage.transform import rotate

import facebench
from facebench.images import read_image, to_unit
from facebench.registry.fingerprint import _package_files
from facebench.scanning import overlaps
from facebench.tasks.detection.metrics import match_boxes
from facebench.workflows.find import fit_finder
from facebench_plugins.detectors.hog import STATE, Hog
from facebench_plugins.detectors.hog.clutter import clutter
from facebench_plugins.detectors.hog.context import with_context
from facebench_plugins.detectors.hog.crops import TrainingFaces
from facebench_plugins.detectors.hog.features import channels, describe
from facebench_plugins.detectors.hog.scan import correlate
from facebench_plugins.detectors.hog.templates import Background
from facebench_plugins.detectors.hog.windows import COARSE, FINE, sample


@pytest.fixture(scope="module")
def default():
    return fit_finder()


@pytest.fixture(scope="module")
def coarse_background():
    windows = sliding_window_view(clutter(np.random.default_rng(0)), (29, 26))[::7, ::7]
    patches = windows.reshape(-1, 29, 26).transpose(1, 2, 0)
    return Background(describe(patches), COARSE.mirror(), ridge=0.1)


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def pooled(results):
    return {row["group"]: row for row in results.rows()}


def test_channels_equal_their_definition_across_strips():
    pixels = noise(402, 451)
    down, across = (2 * slope[1:400, 1:448] for slope in np.gradient(np.sqrt(pixels + 0.01)))
    size, angle = np.hypot(across, down), np.arctan2(down, across)

    def cells(values):
        return values.reshape(133, 3, 149, 3).sum(axis=(1, 3))

    nearby = ndimage.convolve(cells(size), np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")
    expected = [
        cells(size * np.maximum(np.cos(angle - direction) - 0.5, 0)) / (nearby + 0.09)
        for direction in np.radians([0, 180, 90, 270, 45, 225, 315, 135])
    ]
    np.testing.assert_allclose(channels(pixels[:, :450]) ** 2, expected, atol=1e-5)


def test_patches_get_the_features_of_images_and_mirror_by_permutation():
    patches = noise(41, 32, 300)
    features = describe(patches)
    np.testing.assert_allclose(features[299], channels(patches[..., 299]).ravel(), atol=1e-6)
    mirrored = describe(patches[:, ::-1])
    np.testing.assert_allclose(features[:, FINE.mirror()] ** 2, mirrored**2, atol=1e-5)


@pytest.mark.parametrize("shape", [(9, 8), (9, 30), (21, 13)])
def test_the_scan_equals_a_product_with_each_window(shape):
    cells, weights = noise(8, *shape), noise(8, 9, 8) - 0.5
    expected = np.einsum("dyxrc,drc->yx", sliding_window_view(cells, (9, 8), (1, 2)), weights)
    np.testing.assert_allclose(correlate(cells, weights.ravel()), expected, atol=1e-4)


def test_sampling_is_scipys_bilinear_interpolation():
    images, (x, y) = noise(3, 10, 12), 16 * noise(2, 500) - 2
    expected = ndimage.map_coordinates(images[2], [y - 0.5, x - 0.5], order=1, mode="nearest")
    np.testing.assert_allclose(sample(images, 2, x, y), expected, atol=1e-5)


def test_alignment_recovers_a_tilt(crops, coarse_background):
    upright = TrainingFaces.choose(list(to_unit(crops)), np.random.default_rng(0))
    upright.pixels[0] = rotate(upright.pixels[0], -9, mode="edge")
    turns = np.degrees(upright.aligned(coarse_background).poses[:, 3])
    assert turns[0] == pytest.approx(9, abs=3)
    assert np.median(np.abs(turns[1:])) < 2


def test_only_a_sure_face_vouches_and_never_for_itself(crops, coarse_background):
    faces = TrainingFaces.choose(list(to_unit(crops)), np.random.default_rng(0))
    patches = np.dstack([faces.at(np.arange(2), *COARSE.grid()), noise(29, 26)])
    features = describe(patches)
    found = np.array([[0, 0, 30, 30, 5.9], [50, 0, 30, 30, 3], [100, 0, 30, 30, 3]])
    assert (with_context(found, features, coarse_background) == found).all()
    found[0, 4] = 7
    sure, alike, unlike = with_context(found, features, coarse_background)[:, 4]
    assert sure == 7
    assert unlike < 3 < alike <= 4.75


def test_the_default_is_not_fitted_unless_crops_are_named(monkeypatch, photo):
    def fit(self, faces):
        raise facebench.Skip("it was fitted")

    monkeypatch.setattr(Hog, "fit", fit)
    assert fit_finder("hog:threshold=7").threshold == 7
    with pytest.raises(facebench.Skip, match="it was fitted"):
        fit_finder("hog", "dome:people=2")


def test_detect_fits_only_the_detectors_that_are_not_pretrained(default, photo, scene):
    def scores(detectors, **options):
        cells = facebench.detect(detectors, "scenes:path=boxes.csv", **options).cells
        assert all(cell.status == "ok" for cell in cells)
        return cells[0].arrays["detections"]["score"]

    shipped = pytest.approx(default.candidates(scene[0])[:, 4], abs=1e-3)
    assert scores("hog") == shipped
    assert scores(["hog", "facespace"]) == shipped
    assert scores("hog", faces="dome:people=2") != shipped


def test_the_shipped_state_is_small_credited_and_in_the_caches_fingerprint():
    assert STATE.stat().st_size < 250_000
    assert "LFW" in str(np.load(STATE)["source"])
    assert STATE in _package_files("facebench_plugins")


def test_the_default_finds_faces_at_automatic_and_given_scales(default, scene):
    photo, boxes = scene
    assert sorted(match_boxes(default.faces(photo), boxes)) == [0, 1]
    best = default.finder.find(to_unit(photo), [default.window[0] / 56])[:1]
    assert match_boxes(best, boxes).tolist() == [0]


def test_a_fresh_fit_frames_faces_like_its_crops(scene):
    (photo, boxes), fresh = scene, fit_finder("hog", "dome")
    found = fresh.faces(photo)
    assert len(found) == 2
    assert overlaps(found, boxes).max(axis=0).min() > 0.75
    best = fresh.finder.find(to_unit(photo), [fresh.window[0] / 56])[:1]
    assert overlaps(best, boxes)[0, 0] > 0.85


def test_the_heat_peaks_on_a_face(default, scene):
    photo, boxes = scene
    heat = default.heatmap(photo)
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    assert np.hypot(*(boxes[:, :2] + boxes[:, 2:] / 2 - (x, y)).T).min() < 8


@pytest.mark.parametrize("shape", [(1, 1), (29, 500), (30, 26), (500, 26), (200, 200)])
def test_small_flat_and_noisy_images_hold_no_face(default, shape):
    for image in np.zeros(shape, np.float32), np.ones(shape, np.float32), noise(*shape):
        found = default.finder.find(image)
        assert found.shape[1] == 5
        assert (found[:, 4] < default.threshold).all()


def test_one_crop_is_enough_and_a_fit_repeats(crops, scene):
    faces = [to_unit(crops[0]), np.zeros((9, 9), np.float32)]
    first, again = (Hog().fit(faces).find(to_unit(scene[0])) for _ in range(2))
    assert (first == again).all()
    assert overlaps(first[:2], scene[1]).max(axis=0).min() > 0.6


@pytest.mark.parametrize("faces", [[], [np.zeros((20, 20), np.float32)]])
def test_no_usable_crop_is_a_skip(faces):
    with pytest.raises(facebench.Skip, match="not blank"):
        Hog().fit(faces)


def test_crops_that_are_no_shape_for_a_face_are_a_skip(crops):
    strip = to_unit(np.asarray(Image.fromarray(crops[0]).resize((300, 4))))
    with pytest.raises(facebench.Skip, match="shaped like a face"):
        Hog().fit([strip])


def test_the_default_marks_nothing_in_the_house(default, data):
    assert not len(default.faces(read_image(data("course") / "group" / "house.tga")))


@pytest.mark.parametrize(("faces", "least"), [("course", 0.91), ("dome", 0.87)])
def test_average_precision_on_mit_cmu(data, faces, least):
    data("course")
    rows = pooled(facebench.detect("hog", f"scenes:path={data('mit-cmu')}", faces=faces))
    assert rows["all"]["ap"] > least
    assert rows["test"]["ap"] > least


def test_the_default_on_mit_cmu(data):
    row = pooled(facebench.detect("hog", f"scenes:path={data('mit-cmu')}"))["all"]
    assert row["ap"] >= 0.93
    assert row["false_alarms"] <= 10


def test_the_default_finds_the_central_face_of_lfw_people_that_it_never_saw(default, data):
    folder, central = data("lfw"), np.array([[71.5, 77, 108, 108]])
    pairs = [line.split() for line in (folder / "pairs.txt").read_text().splitlines()[3001:]]
    names = {(x[0], int(x[1])) for x in pairs} | {(x[2 * (len(x) - 3)], int(x[-1])) for x in pairs}
    files = [folder / "lfw" / name / f"{name}_{at:04}.jpg" for name, at in sorted(names)[::4]]
    found = [0 in match_boxes(default.faces(read_image(file)), central) for file in files]
    assert np.mean(found) >= 0.98
