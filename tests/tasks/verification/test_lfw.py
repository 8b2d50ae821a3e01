"""LFW from its photographs, against figures that were computed without facebench."""

import numpy as np
import pytest

import facebench


def test_eigenfaces_learn_from_the_other_folds(data):
    spec = f"lfw:path={data('lfw')}"
    (row,) = facebench.verify("eigen:components=100", spec, size="50x50").rows()
    assert (row["accuracy"], row["accuracy_se"]) == pytest.approx((0.5783, 0.0052), abs=0.002)


def test_dlib_gives_its_own_distances_and_failures_on_some_pairs(data, dlib_models, tmp_path):
    with np.load(data("embeddings") / "lfw-dlib.npz") as stored:
        names = (name.rpartition("/")[2].partition(".")[0] for name in stored["names"])
        vectors = dict(zip(names, stored["embeddings"], strict=True))
    lines = (data("lfw") / "pairs.txt").read_text().splitlines()[1:]
    words = [x if len(x) == 4 else [x[0], x[1], x[0], x[2]] for x in map(str.split, lines)]
    gaps = [vectors[f"{a}_{int(i):04}"] - vectors[f"{b}_{int(j):04}"] for a, i, b, j in words]
    expected = np.linalg.norm(gaps, axis=1)
    chosen = np.union1d(np.arange(0, 6000, 110), np.flatnonzero(np.isnan(expected))[:4])
    (tmp_path / "some.txt").write_text("\n".join(lines[at] for at in chosen))
    dlib, spec = f"dlib:models={dlib_models}", f"lfw:path={data('lfw')}"
    results = facebench.verify(dlib, spec, detector=dlib, pairs=tmp_path / "some.txt")
    found, failed = results.cells[0].distances, np.isnan(expected[chosen])
    assert np.array_equal(np.isinf(found), failed)
    assert results.rows()[0]["failed"] == failed.sum()
    # The crops are resampled differently. Mated and other pairs lie about 0.4 apart.
    assert np.abs(found - expected[chosen])[~failed].mean() < 0.03
