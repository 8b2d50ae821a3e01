"""The core recognizers against their definitions, written out plainly in float64."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import facebench
from facebench import linalg
from support import pooled, toy_faces


def rank(rows):
    return np.linalg.matrix_rank(rows, tol=1e-6)


def nearest(train, labels, probes):
    distances = cdist(probes, train)
    return np.column_stack([distances[:, labels == c].min(axis=1) for c in np.unique(labels)])


def eigen(train, labels, probes, components, skip=0):
    centred = train - train.mean(axis=0)
    if skip + components > rank(centred):
        return None
    axes = np.linalg.svd(centred, full_matrices=False)[2][skip : skip + components].T
    return nearest(train @ axes, labels, probes @ axes)


def fisher(train, labels, probes):
    centred = train - train.mean(axis=0)
    means = np.array([centred[labels == c].mean(axis=0) for c in labels])
    kept = rank(centred - means)
    if not kept:
        return None
    pca = np.linalg.svd(centred, full_matrices=False)[2][:kept].T
    within, between = (centred - means) @ pca, means @ pca
    vectors = scipy.linalg.eigh(between.T @ between, within.T @ within)[1][:, ::-1]
    axes = pca @ vectors[:, : labels.max()]
    axes /= np.linalg.norm(axes, axis=0)
    return nearest(train @ axes, labels, probes @ axes)


def subspace(train, labels, probes, dimensions):
    if np.bincount(labels).min() < dimensions:
        return None
    columns = []
    for own in (train[labels == c] for c in np.unique(labels)):
        basis = np.linalg.svd(own, full_matrices=False)[2][: min(dimensions, rank(own))]
        columns.append(np.linalg.norm(probes - probes @ basis.T @ basis, axis=1))
    return np.column_stack(columns)


DEFINITIONS = {
    "euclidean": nearest,
    "eigen:components=2": lambda *problem: eigen(*problem, 2),
    "eigen:components=3,skip=1": lambda *problem: eigen(*problem, 3, 1),
    "fisher": fisher,
    "subspace:rank=2": lambda *problem: subspace(*problem, 2),
    "subspace": lambda *problem: subspace(*problem, 3),
}


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    sizes=st.lists(st.integers(1, 6), min_size=2, max_size=5),
    pixels=st.sampled_from([6, 20, 150, 1100]),
    kind=st.sampled_from(["8-bit", "float", "low rank"]),
    duplicates=st.booleans(),
)
def test_distances_and_decisions_equal_the_definitions(seed, sizes, pixels, kind, duplicates):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    truth = rng.integers(0, len(sizes), 12)
    shape = (len(labels) + len(truth), pixels)
    if kind == "low rank":
        rows = rng.integers(0, 2**10, (shape[0], 4)) @ rng.integers(0, 2**10, (4, pixels)) / 2**22
    else:
        rows = rng.random(shape, np.float32).astype(float)
    if duplicates:
        for person in range(0, len(sizes), 2):
            own = np.flatnonzero(labels == person)
            rows[own[-1]] = rows[own[0]]
    images = rows
    if kind == "8-bit":
        images = (rows * 255).astype(np.uint8)
        rows = images / 255
    groups = ["a"] * len(labels) + ["b"] * len(truth)
    faces = (images[:, None, :], [*labels, *truth], groups)

    results = facebench.run(list(DEFINITIONS), faces, keep_scores=True, cache=False)

    for cell, definition in zip(results.cells, DEFINITIONS.values(), strict=True):
        expected = definition(rows[: len(labels)], labels, rows[len(labels) :])
        assert cell.status == ("skipped" if expected is None else "ok"), cell.reason
        if expected is not None:
            np.testing.assert_allclose(cell.scores, expected, rtol=1e-5, atol=1e-5)
            mated = expected[np.arange(len(truth)), truth, None]
            assert (cell.trials["rank"] == (expected <= mated + 1e-12).sum(axis=1)).all()


@pytest.mark.parametrize("pixels", [3, 4000])
def test_a_tie_counts_against_the_true_person_and_one_grey_level_breaks_it(pixels):
    images = np.tile(np.random.default_rng(0).integers(9, 200, pixels, np.uint8), (4, 1))
    images[0, 0] += 50
    images[1, 1] += 50
    images[3, 0] += 1
    results = facebench.run("euclidean", (images[:, None], list("abaa")), train=1)
    trials = results.cells[0].trials
    assert trials["rank"].tolist() == [2, 1]
    assert trials["top_people"][:, 0].tolist() == [1, 0]


@pytest.mark.parametrize("fill", [0, 255, None])
def test_products_of_8_bit_images_are_exact(fill):
    rows = np.random.default_rng(1).integers(0, 256, (7, 5000), np.uint8)
    if fill is not None:
        rows[:4] = fill
    wide = rows.astype(np.int64)
    products, energies = linalg.products_and_energies(rows[:5], rows)
    assert (products == wide[:5] @ wide.T / 255**2).all()
    assert (energies == (wide[:5] ** 2).sum(axis=1) / 255**2).all()


def test_eigen_by_variance_and_mse_agree_with_scikit_learn():
    from sklearn.decomposition import PCA

    images, labels = toy_faces(each=6)
    trained = np.arange(len(images)) % 6 < 4
    rows = images.reshape(len(images), -1).astype(float)
    pca = PCA(0.8, svd_solver="full").fit(rows[trained])
    expected = nearest(pca.transform(rows[trained]), labels[trained], pca.transform(rows[~trained]))
    results = facebench.run(
        "eigen:variance=0.8,metric=mse", (images, labels), train=4, keep_scores=True
    )
    np.testing.assert_allclose(results.cells[0].scores, expected**2 / pca.n_components_)


def test_dome_teaches_what_yale_b_does():
    results = facebench.run()
    rates = {(row["recognizer"], row["group"]): row["error_rate"] for row in results.rows()}
    for name in ("euclidean", "eigen"):
        assert rates[name, "2"] < 0.1 < rates[name, "3"] < rates[name, "5"]
        assert rates["subspace", "4"] < 0.15 < rates["fisher", "4"] < rates[name, "4"]
    assert min(pooled(results), key=lambda row: row["errors"])["recognizer"] == "subspace"
    assert "synthetic" in repr(results)


@pytest.mark.parametrize("sweep", ["0..1@80", "0.5,0.49,0,0.001,1"])
def test_each_level_of_a_noise_sweep_equals_that_level_alone(sweep):
    faces = toy_faces(shape=(200, 160))
    options = {"repeats": 2, "keep_scores": True, "cache": False}
    cells = facebench.run(
        "euclidean", faces, perturb=f"salt-pepper:density={sweep}", **options
    ).cells
    for cell in cells[1 :: len(cells) // 5]:
        (alone,) = facebench.run(
            "euclidean", faces, perturb=cell.labels["perturb"], **options
        ).cells
        np.testing.assert_allclose(cell.scores, alone.scores, rtol=1e-12)


def test_the_matched_images_are_the_nearest_with_unequal_galleries():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(6), [1, 3, 2, 3, 5, 2]))
    images, truth = rng.random((46, 2, 3)), rng.integers(0, 6, 30)
    faces = images, [*labels, *truth], ["a"] * 16 + ["b"] * 30
    trials = facebench.run("euclidean", faces).cells[0].trials
    distances = cdist(images[16:].reshape(30, -1), images[:16].reshape(16, -1))
    assert (trials["match_image"] == distances.argmin(axis=1)).all()
    own = np.where(labels == truth[:, None], distances, np.inf)
    assert (trials["mate_image"] == own.argmin(axis=1)).all()


@pytest.mark.parametrize(
    ("shape", "rank"), [((700, 900), 700), ((2100, 2000), 60), ((2000, 2010), 7)]
)
def test_large_pca_is_exact_also_below_the_rank_that_is_asked_for(shape, rank):
    rng = np.random.default_rng(0)
    left, right = rng.integers(0, 4, (shape[0], rank)), rng.integers(0, 2, (rank, shape[1]))
    rows = (left @ right % 256).astype(np.uint8)
    centred = rows / 255 - (rows / 255).mean(axis=0)
    energies = np.linalg.eigvalsh(centred @ centred.T)[::-1][: min(20, rank)]
    pca = linalg.principal_axes(rows, 20)
    np.testing.assert_allclose(pca.energies, energies, rtol=1e-8)
    np.testing.assert_allclose(((centred @ pca.axes.T) ** 2).sum(axis=0), energies, rtol=1e-8)
