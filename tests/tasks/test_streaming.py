"""What is computed in blocks equals a plain version that holds every score."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

import facebench
from facebench import Faces, InputError
from facebench.contracts import matching
from facebench.samples import templates
from facebench.tasks import galleries
from facebench.tasks.identification import cell as identification_cell
from facebench.tasks.identification import search
from facebench.tasks.identification import task as identification
from facebench.tasks.verification import pairs, streaming
from support import pooled, toy_faces, toy_vectors

RATES = (0.5, 0.1, 0.03, 0.004)
EXACT = ["eer", "auc", "best-total", *(f"tar@{rate}" for rate in RATES)]
HELD_OUT = ["total", "accuracy", "fnmr@0.1", "fnmr@0.02"]
METRICS = st.sampled_from(["cosine", "l2"])
SIZES = st.integers(1, 40)


@st.composite
def vector_sets(draw):
    """Few distinct values give ties. Some vectors have failed, and people have unequal numbers."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    labels = rng.permutation(
        np.repeat(np.arange(people := draw(st.integers(6, 16))), rng.integers(1, 7, people))
    )
    vectors = rng.normal(size=(people, length := draw(st.integers(2, 9))))[labels]
    vectors += rng.normal(0, 0.6, (len(labels), length))
    vectors = vectors.round() if draw(st.booleans()) else vectors
    vectors[rng.random(len(labels)) < draw(st.sampled_from([0, 0.1]))] = np.nan
    groups = rng.choice(["gallery", "a", "b"], len(labels), p=[0.5, 0.25, 0.25])
    return vectors * 2.0 ** draw(st.sampled_from([0, 0, -80, 80])), labels, groups


def plain_distances(vectors, metric):
    """Every two, in extended precision, and rounded so that equal ones tie."""
    rows = vectors.astype(np.longdouble) / (np.nanmax(np.abs(vectors)) or 1)
    if metric == "l2":
        distances = np.sqrt(((rows[:, None] - rows) ** 2).sum(axis=2))
    else:
        lengths = np.sqrt((rows**2).sum(axis=1, keepdims=True))
        rows = rows / np.where(lengths == 0, 1, lengths)
        distances = 1 - rows @ rows.T
    return np.nan_to_num(distances.round(13).astype(float), nan=np.inf)


@contextmanager
def in_blocks(one, other, kept=0):
    with pytest.MonkeyPatch.context() as patch:
        for module, name, value in (
            (pairs, "MOST_LISTED", {"all": 0, "images": 0}),
            (streaming, "_TILE_REFERENCES", one),
            (streaming, "_TILE_PAIRS", one * other),
            (streaming, "NEAREST_KEPT", kept),
            (identification, "_MOST_IN_A_MATRIX", 0),
            (search, "_BLOCK_SAMPLES", one),
            (search, "_TILE_PROBES", other),
            (galleries, "_BLOCK_PAIRS", other),
            (matching, "_TILE_DISTANCES", one * other),
            (templates, "_BLOCK_IMAGES", one),
        ):
            patch.setattr(module, name, value)
        yield


def finished(command, *arguments, **options):
    try:
        results = command(*arguments, cache=False, **options)
    except InputError:
        assume(False)  # There is no pair of one kind, or no probe.
    assume("NaN" not in results.cells[0].reason)
    assert results.succeeded, results.cells[0].reason
    return results


@given(vector_sets(), METRICS, SIZES, SIZES, st.sampled_from([0, 20, 150, 9999]), st.booleans())
def test_streamed_pairs_give_every_figure_of_held_ones(drawn, metric, one, other, kept, every_two):
    vectors, labels, groups = drawn
    given = f"embeddings:metric={metric}", (vectors, labels, groups)
    options = {"pairs": "images"} if every_two else {"train": "gallery"}
    held = finished(facebench.verify, *given, **options).viewed(metric=EXACT + HELD_OUT).rows()
    with in_blocks(one, other, kept):
        results = finished(facebench.verify, *given, **options)
    assert results.cells[0].is_streamed
    streamed = results.viewed(metric=EXACT + HELD_OUT).rows()
    for ours, theirs in zip(streamed, held, strict=True):
        for name in ("probes", "mated", "non_mated", "failed", *EXACT):
            assert ours[name] == pytest.approx(theirs[name], abs=1e-12), name
        # These need the pairs themselves, and so are either right or left out.
        for name in (*HELD_OUT, *(f"{x}_fmr" for x in (*HELD_OUT, *EXACT[3:]))):
            assert ours[name] in (None, pytest.approx(theirs[name])), name
        for name in (f"{x}_{end}" for x in EXACT[3:] for end in ("low", "high")):
            if ours[name.rpartition("_")[0] + "_fmr"] is not None:
                assert ours[name] == pytest.approx(theirs[name]), name

    distances, mated = plain_distances(vectors, metric), labels[:, None] == labels
    if every_two:
        distances, mated = (x[np.triu_indices(len(labels), 1)] for x in (distances, mated))
    else:
        probes, people = groups != "gallery", np.unique(labels[groups == "gallery"])
        distances = np.array(
            [distances[probes][:, ~probes & (labels == x)].min(axis=1) for x in people]
        )
        distances, mated = distances.ravel(), (people[:, None] == labels[probes]).ravel()
    scores = -np.minimum(distances, 99)
    false, true, levels = roc_curve(mated, scores, drop_intermediate=False)
    for rate in RATES:
        best = true[(false <= rate) & (levels > -99)].max() if rate * (~mated).sum() >= 1 else None
        assert streamed[-1][f"tar@{rate}"] == pytest.approx(best)
    if np.isfinite(distances).all():
        assert streamed[-1]["auc"] == pytest.approx(roc_auc_score(mated, scores))


def test_held_out_figures_are_given_where_the_nearest_pairs_settle_them():
    given = None, toy_vectors(people=40, each=5, noise=0.6)
    (held,) = facebench.verify(*given, pairs="images").viewed(metric=HELD_OUT).rows()
    with in_blocks(30, 50, kept=1200):
        results = facebench.verify(*given, pairs="images", cache=False).viewed(metric=HELD_OUT)
    (row,) = results.rows()
    assert [row[x] for x in ("accuracy", "fnmr@0.02")] == [
        held[x] for x in ("accuracy", "fnmr@0.02")
    ]
    assert (row["fnmr@0.1"], "beyond the nearest" in repr(results)) == (None, True)


@given(vector_sets(), METRICS, SIZES, SIZES)
def test_a_search_gives_the_trials_of_a_matrix(drawn, metric, one, other):
    vectors, labels, groups = drawn
    given = f"embeddings:metric={metric}", (vectors, labels, groups)
    whole = finished(facebench.run, *given, train="gallery").cells[0]
    with in_blocks(one, other):
        searched = finished(facebench.run, *given, train="gallery").cells[0]
    assert (searched.counts(), searched.reason) == (whole.counts(), whole.reason)
    trials, distances = searched.trials, plain_distances(vectors, metric)
    scale = np.nanmax(np.abs(vectors)) if metric == "l2" else 1
    for name in ("mated", "top_distances"):
        assert trials[name] / scale == pytest.approx(
            whole.trials[name] / scale, abs=1e-7, nan_ok=True
        )
    people = np.unique(labels[groups == "gallery"])
    for trial in trials:
        row, own = distances[trial["image"]], labels[trial["image"]]
        nearest = {x: row[(groups == "gallery") & (labels == x)].min() for x in people}
        order = sorted(
            (x for x in people if nearest[x] < np.inf), key=lambda x: (nearest[x], x == own)
        )
        assert list(trial["top_people"]) == (order + [-1] * 5)[:5]
        assert trial["rank"] == (
            order.index(own) + 1 if own in order else search.FAILED * (own in people)
        )
        if order:
            assert row[trial["match_image"]] == nearest[order[0]]


def test_a_search_tells_apart_what_float32_cannot():
    rng = np.random.default_rng(0)
    gallery = rng.normal(size=64) + 1e-4 * rng.normal(size=(300, 64))
    probes = gallery[:50] + 0.01 * rng.normal(size=(50, 64))
    distances = plain_distances(np.vstack([gallery, probes]), "cosine")[300:, :300]
    with in_blocks(64, 16):
        results = facebench.run(None, (np.vstack([gallery, probes]), np.r_[:300, :50]), train=1)
    ranks = (distances <= distances.diagonal()[:, None]).sum(axis=1)
    assert np.abs(results.cells[0].trials["rank"] - ranks).max() <= 1  # Closer ones than 1e-11 tie.
    narrow = [
        (x / np.linalg.norm(x, axis=1, keepdims=True)).astype("f4") for x in (probes, gallery)
    ]
    scores = narrow[0] @ narrow[1].T
    assert np.abs((scores >= scores.diagonal()[:, None]).sum(axis=1) - ranks).max() > 10


@pytest.mark.parametrize("recognizer", ["nearest:metric=correlation", "nearest:metric=chi-squared"])
@pytest.mark.parametrize("pool", [False, True])
def test_live_recognizers_stream_too(recognizer, pool):
    images, labels = toy_faces(people=8, each=6, shape=(20, 20), noise=130)
    faces = Faces(images, labels, templates=np.arange(48) // 2 if pool else None)

    def figures():
        options = {"perturb": ["none", "salt-pepper:density=0.3"], "cache": False}
        identified = facebench.run(recognizer, faces, train=2, repeats=2, **options)
        verified = facebench.verify(recognizer, faces, pairs=["images", "all"], train=2, **options)
        return [row["errors"] for row in identified.rows()] + [
            row["eer"] for row in verified.rows()
        ]

    held = figures()
    with in_blocks(5, 7, kept=30):
        assert figures() == pytest.approx(held)
    assert max(held) > 0


@pytest.fixture(scope="module")
def large():
    """A gallery of 12,000, and more pairs than are listed."""
    vectors, labels = toy_vectors(people=12_000, each=2, length=24, noise=0.7)
    gallery = (np.arange(24_000) % 2 == 0) | (labels < 300)
    return (vectors[gallery], labels[gallery]), (vectors[:3400], labels[:3400])


@pytest.mark.parametrize("where", ["jobs", "scheduler"])
def test_workers_share_out_the_gallery_and_the_pairs(large, where, request):
    spread = 2 if where == "jobs" else request.getfixturevalue("cluster").scheduler_address
    for command, faces, options in (
        (facebench.run, large[0], {"train": 1}),
        (facebench.verify, large[1], {"pairs": "images"}),
    ):
        serial, shared = (
            command(None, faces, cache=False, **options, **x) for x in ({}, {where: spread})
        )
        assert serial.succeeded
        assert serial.rows() == shared.rows()
        if command is facebench.run:
            assert serial.cells[0].trials.tobytes() == shared.cells[0].trials.tobytes()


def test_a_large_saved_run_keeps_its_figures_and_says_what_it_lacks(large, tmp_path, monkeypatch):
    results = facebench.verify(None, large[1], pairs="images")
    with pytest.warns(UserWarning, match="5,778,300 scores are too many to keep"):
        results.save(tmp_path / "pairs")
    saved = facebench.load(tmp_path / "pairs")
    assert saved.viewed(metric=EXACT).rows() == results.viewed(metric=EXACT).rows()
    saved.export(tmp_path / "report.html")
    every = plain_distances(large[1][0], "cosine")[np.triu_indices(3400, 1)]
    for record in saved.viewed(threshold=[0.2, 1.1]).records():
        accepted = record["false_accepts"] + record["mated"] - record["false_rejects"]
        assert accepted == (every <= record["threshold"] + 1e-11).sum()
    with pytest.raises(InputError, match="needs every score"):
        saved.export(tmp_path / "all.bob.csv")
    for module in (identification, identification_cell):
        monkeypatch.setattr(module, "MOST_KEPT_SCORES", 10**6)
    results = facebench.run(None, large[0], train=1, keep_scores=True)
    with pytest.warns(UserWarning, match="3,600,000 scores are too many to keep"):
        results.save(tmp_path / "search")
    assert pooled(facebench.load(tmp_path / "search")) == pooled(results)


def test_long_work_shows_progress(large):
    for command, faces, options in (
        (facebench.run, large[0], {"train": 1}),
        (facebench.verify, large[1], {"pairs": "images"}),
    ):
        told = []
        command(None, faces, progress=lambda done, _, told=told: told.append(done), **options)
        assert told == sorted(told)
        assert len({done for done in told if 0 < done < 1}) >= 2
