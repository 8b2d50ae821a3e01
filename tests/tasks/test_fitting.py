"""Work on an image is done once, and a step may fail on one image."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import facebench
from facebench.contracts import matching
from support import pooled, toy_faces

IMAGES, LABELS = toy_faces(people=6, each=4, noise=130)


class Blind(facebench.Embedder):
    """It has no features for some images."""

    def __init__(self, blind, metric="l2"):
        self.blind, self.metric = {IMAGES[at].tobytes() for at in blind}, metric

    def embed(self, images):
        failed = [np.rint(255 * x).astype(np.uint8).tobytes() in self.blind for x in images]
        return np.where(np.c_[failed], np.nan, images.reshape(len(images), -1))


@pytest.mark.parametrize("block", [1 << 24, 250])
@pytest.mark.parametrize("metric", ["l2", "cosine", lambda gallery, probes: cdist(gallery, probes)])
def test_failed_images_stay_in_the_denominators(monkeypatch, metric, block):
    monkeypatch.setattr(matching, "_BLOCK_VALUES", block)
    # A probe, one gallery image of the second person, and both of the third's.
    blind, rows = [3, 4, 8, 9], IMAGES.reshape(24, -1) / 255
    plain = cdist(rows, rows, "cosine" if metric == "cosine" else "euclidean")
    plain[blind], plain[:, blind] = np.inf, np.inf
    probes = np.arange(24) % 4 > 1
    expected = plain[probes][:, ~probes].reshape(12, 6, 2).min(axis=2)
    methods = [Blind(blind, metric), "euclidean"]
    results = facebench.run(methods, (IMAGES, LABELS), train=2, keep_scores=True)
    np.testing.assert_allclose(results.cells[0].scores, expected, rtol=1e-5)
    wrong = (expected.argmin(axis=1) != LABELS[probes]) | np.isinf(expected.min(axis=1))
    row = pooled(results)[0]
    assert (row["probes"], row["errors"], row["failed"]) == (12, wrong.sum(), 1)
    assert "1 probe failed to acquire" in row["reason"]
    assert "no gallery image of the person of 2 probes" in row["reason"]
    assert "3 gallery images could not be enrolled" in row["reason"]
    assert len(results.viewed(table="differences").records()) == 1
    row = pooled(facebench.verify(methods, (IMAGES, LABELS), train=2))[0]
    assert (row["mated"], row["failed"]) == (12, np.isinf(expected).sum())


def test_an_image_is_embedded_once_across_protocols_folds_and_repeats():
    seen = Counter()

    class Counted(facebench.Embedder):
        def embed(self, images):
            seen.update(image.tobytes() for image in images)
            return images

    images, labels = toy_faces(people=20, each=6)
    protocols = ["split", "kfold", "random", "leave-one-out"]
    assert facebench.run(Counted(), (images, labels), protocol=protocols, repeats=3).succeeded
    assert len(seen) >= 120
    assert np.median(list(seen.values())) == 1  # The others are those of the spot checks.


@pytest.mark.parametrize("densities", ["0..1@60", "0.5,0.51,0.2,0.21,0.9,0"])
def test_a_sweep_that_updates_its_products_equals_each_level_alone(densities):
    faces, options = (
        toy_faces(each=6, shape=(30, 24)),
        {"keep_scores": True, "cache": False, "repeats": 2},
    )
    swept = facebench.run("euclidean", faces, perturb=f"salt-pepper:density={densities}", **options)
    for cell in swept.cells:
        (alone,) = facebench.run(
            "euclidean", faces, perturb=cell.labels["perturb"], **options
        ).cells
        np.testing.assert_allclose(cell.scores, alone.scores, rtol=1e-12)


def test_verify_is_timed_and_takes_several_kinds_of_pairs(cli):
    done = cli(
        "verify -d dome:people=3 -r fisher --metric time --pairs all --pairs previous --format csv"
    )
    rows = [row for row in done.rows if row["group"] == "all"]
    assert [(x["pairs"], x["non_mated"]) for x in rows] == [("all", "342"), ("previous", "171")]
    assert all(float(row["time"]) > 0 for row in rows)
