"""The classical recognizers against other libraries, or their papers written out."""

import cv2
import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.special import sph_harm_y
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.preprocessing import normalize

import facebench
from facebench.images import to_unit
from facebench_datasets.deck import Deck
from facebench_plugins.recognizers.harmonic import harmonic_images, photometric_stereo
from facebench_plugins.recognizers.lbph import LocalBinaryPatterns
from support import toy_faces

IMAGES, PEOPLE = toy_faces(each=7, noise=90)
# People are mixed, and have unequal numbers of gallery images.
_ORDER = np.random.default_rng(0).permutation(len(IMAGES))
KNOWN = (np.arange(len(IMAGES)) % 7 < 3 + PEOPLE % 3)[_ORDER]
IMAGES, PEOPLE = IMAGES[_ORDER], PEOPLE[_ORDER]
ROWS = IMAGES.reshape(len(IMAGES), -1) / 255
GALLERY, PROBES = ROWS[KNOWN], ROWS[~KNOWN]
OWN = [PEOPLE[KNOWN] == person for person in range(4)]


def scores(spec):
    faces = (IMAGES, PEOPLE, np.where(KNOWN, "a", "b"))
    (cell,) = facebench.run(spec, faces, keep_scores=True).cells
    assert cell.status == "ok", cell.reason
    return cell.scores[np.argsort(cell.trials["image"])]


def residuals(basis, probes):
    return np.linalg.norm(probes - np.linalg.lstsq(basis.T, probes.T)[0].T @ basis, axis=1)


@pytest.mark.parametrize(
    ("metric", "distances"),
    [
        ("l1", cdist(PROBES, GALLERY, "cityblock")),
        ("l2", cdist(PROBES, GALLERY)),
        ("cosine", cdist(PROBES, GALLERY, "cosine")),
        ("correlation", cdist(PROBES, GALLERY, "correlation")),
        ("chi-squared", -additive_chi2_kernel(PROBES, GALLERY)),
    ],
)
def test_nearest_agrees_with_scipy_and_scikit_learn(metric, distances):
    expected = np.column_stack([distances[:, own].min(axis=1) for own in OWN])
    np.testing.assert_allclose(scores(f"nearest:metric={metric}"), expected, rtol=1e-5)


def test_lrc_is_least_squares():
    expected = np.column_stack([residuals(GALLERY[own], PROBES) for own in OWN])
    np.testing.assert_allclose(scores("lrc"), expected, rtol=1e-5)


@pytest.mark.parametrize(("spec", "ridge"), [("crc", len(GALLERY) / 7e5), ("crc:ridge=0.3", 0.3)])
def test_crc_agrees_with_scikit_learns_ridge(spec, ridge):
    atoms, probes = normalize(GALLERY), normalize(PROBES)
    x = Ridge(ridge, fit_intercept=False).fit(atoms.T, probes.T).coef_
    expected = [
        np.linalg.norm(probes - x[:, own] @ atoms[own], axis=1) / np.linalg.norm(x[:, own], axis=1)
        for own in OWN
    ]
    np.testing.assert_allclose(scores(spec).T, expected, rtol=1e-4)


@pytest.mark.parametrize(("spec", "slack"), [("src", 0.01), ("src:tolerance=0.000003", 0.001)])
def test_src_solves_wrights_linear_program(spec, slack):
    atoms = normalize(GALLERY)
    both = np.hstack([atoms.T, np.eye(atoms.shape[1])])
    for probe, result in zip(normalize(PROBES), scores(spec), strict=True):
        parts = linprog(np.ones(2 * both.shape[1]), A_eq=np.hstack([both, -both]), b_eq=probe).x
        x, error = np.split(np.subtract(*np.split(parts, 2)), [len(atoms)])
        expected = [np.linalg.norm(probe - error - x[own] @ atoms[own]) for own in OWN]
        np.testing.assert_allclose(result, expected, atol=slack)


def test_harmonic_agrees_with_scipys_spherical_harmonics():
    expected = []
    for own in OWN:
        z, x, y = np.linalg.svd(GALLERY[own])[2][:3] * [[2**0.5], [1], [1]]
        albedo = np.sqrt(x**2 + y**2 + z**2)
        angles = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        basis = [albedo * sph_harm_y(n, m, *angles) for n in range(3) for m in range(-n, n + 1)]
        expected.append(residuals(np.array(basis), PROBES))
    np.testing.assert_allclose(scores("harmonic").T, expected, rtol=1e-5)


def test_harmonic_predicts_attached_shadows_on_a_painted_sphere():
    rng = np.random.default_rng(0)
    x, y = np.mgrid[-1:1:60j, -1:1:60j].reshape(2, -1)
    x, y = x[x**2 + y**2 < 1], y[x**2 + y**2 < 1]
    albedo = rng.uniform(0.5, 1, len(x))
    surface = albedo * [np.sqrt(1 - x**2 - y**2), x, y]
    frontal = np.column_stack([np.ones(7), rng.normal(0, 0.1, (7, 2))]) @ surface
    side = normalize(np.maximum([[0, 1, 0], [0.3, 0.5, -1]] @ surface, 0))
    recovered = photometric_stereo(frontal)
    assert np.corrcoef(recovered[0], albedo)[0, 1] > 0.99
    assert residuals(harmonic_images(*recovered), side).max() < 0.1 < residuals(frontal, side).min()


def test_lbph_has_opencvs_histograms_and_distances():
    images, labels = toy_faces(each=1, shape=(39, 37))
    # Without ties, which OpenCV settles by rounding error.
    smooth = (images + np.random.default_rng(0).random(images.shape)).astype(np.float32) / 256
    for settings in [(1, 8, 8), (2, 6, 3)]:
        theirs = cv2.face.LBPHFaceRecognizer_create(*settings, settings[2])
        theirs.train(list(smooth[:3]), labels[:3].astype(np.int32))
        ours = LocalBinaryPatterns(*settings)
        expected = np.concatenate(theirs.getHistograms())
        np.testing.assert_allclose(ours.embed(smooth[:3]), expected, atol=1e-6)
        (distances,) = ours.enroll(smooth[:3], labels[:3]).distances(smooth[3:])
        assert (distances.argmin(), distances.min()) == pytest.approx(theirs.predict(smooth[3]))


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_lbph_codes_do_not_depend_on_the_grey_level(radius):
    levels = np.arange(256, dtype=np.uint8)[:, None, None]
    lbph = LocalBinaryPatterns(radius)
    assert (lbph.codes(to_unit(levels + np.zeros((9, 9), np.uint8))) == 255).all()
    ripples = np.random.default_rng(0).integers(0, 3, (20, 20), np.uint8)
    assert len(np.unique(lbph.codes(to_unit(levels[:-2] + ripples)), axis=0)) == 1


def test_lbph_is_within_two_errors_of_opencv_on_deck(data):
    faces = Deck(path=data("deck")).load()
    images, labels = np.array(faces.images), np.arange(400, dtype=np.int32) // 10
    known = np.arange(400) % 10 < 5
    theirs = cv2.face.LBPHFaceRecognizer_create()
    theirs.train(list(images[known]), labels[known])
    errors = np.sum([theirs.predict(image)[0] for image in images[~known]] != labels[~known])
    assert abs(facebench.run("lbph", "deck", train=5).rows()[-1]["errors"] - errors) <= 2
