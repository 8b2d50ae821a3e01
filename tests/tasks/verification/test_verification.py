import numpy as np
import pytest
from PIL import Image
from scipy.optimize import brentq
from scipy.stats import sem
from sklearn import metrics

import facebench
from facebench.results.curves import Curve
from facebench.tasks.verification.metrics import LEAST_SUM, Scored
from support import pooled, toy_faces

FACES = toy_faces(people=10, each=4, shape=(5, 4), noise=50)


def test_the_eer_of_the_worked_example():
    assert Curve(-np.array([0.9, 0.8, 0.4]), -np.array([0.7, 0.3, 0.2, 0.1])).eer == 0.25


@pytest.mark.parametrize(("mated", "others", "eer"), [(0, 1, 0), (1, 0, 1), (1, 1, 0.5)])
def test_the_eer_at_the_extremes(mated, others, eer):
    curve = Curve(np.full(3, float(mated)), np.full(5, float(others)))
    assert (curve.eer, curve.auc) == (eer, 1 - eer)


@pytest.mark.parametrize("seed", range(25))
def test_roc_auc_and_eer_agree_with_scikit_learn_and_brute_force_on_ties(seed):
    rng = np.random.default_rng(seed)
    mated = rng.integers(0, 4 + seed, rng.integers(1, 40)).astype(float)
    others = rng.integers(2, 6 + seed, rng.integers(1, 90)).astype(float)
    truth, scores = [1] * len(mated) + [0] * len(others), -np.concatenate([mated, others])
    fpr, tpr, thresholds = metrics.roc_curve(truth, scores, drop_intermediate=False)
    curve = Curve(mated, others)
    fmr, fnmr = curve.rates(-thresholds)
    assert (list(fmr), list(1 - fnmr)) == (pytest.approx(fpr), pytest.approx(tpr))
    wins = np.mean((mated[:, None] < others) + (mated[:, None] == others) / 2)
    x, y = curve.polyline()
    for auc in (curve.auc, wins, np.trapezoid(1 - y, x)):
        assert auc == pytest.approx(metrics.roc_auc_score(truth, scores))
    steps = np.arange(len(fpr))
    crossing = brentq(lambda at: np.interp(at, steps, fpr + tpr - 1), 0, steps[-1])
    assert curve.eer == pytest.approx(np.interp(crossing, steps, fpr))
    assert sum(curve.rates(curve.best_threshold())) == pytest.approx(min(fpr + 1 - tpr))


def test_the_published_check_values(data):
    data("deck"), data("course")
    (deck,) = pooled(facebench.verify("euclidean", "deck", train=5))
    (course,) = pooled(facebench.verify("eigen:components=6", "course"))
    assert (round(deck["eer"], 4), round(course["eer"], 3)) == (0.0881, 0.156)
    assert (deck["mated"], deck["non_mated"]) == (200, 7800)


@pytest.mark.parametrize("rule", [LEAST_SUM, 0.05])
def test_a_threshold_owes_nothing_to_the_people_that_it_is_scored_on(rule):
    rng = np.random.default_rng(0)
    person, claimed = np.repeat(np.arange(10), 50), np.tile(np.arange(10), 50)
    distances = rng.normal(size=500) + 2 * (person != claimed)
    changed = np.where((person == 0) | (claimed == 0), rng.normal(size=500), distances)
    before, after = (Scored(x, person, claimed).held_out(rule) for x in (distances, changed))
    assert (before == after)[person == 0].all()
    assert (before != after).any()


def test_hindsight_is_labelled_and_beats_the_held_out_threshold():
    results = facebench.verify("euclidean", FACES, train=1)
    (row,) = results.rows()
    assert row["best-total"] < row["total"]
    assert "in hindsight" in repr(results)


def test_an_fmr_finer_than_the_pairs_is_not_printed():
    results = facebench.verify("euclidean", FACES, train=1)
    assert "FNMR@1%" in repr(results)
    assert "FNMR@0.1%" not in repr(results)
    finer = results.viewed(metric="fnmr@0.001")
    assert finer.rows()[0]["fnmr@0.001"] is None
    assert "it takes 1,000" in " ".join(repr(finer).split())


def test_the_courses_pair_each_probe_with_its_own_and_the_preceding_person():
    images = FACES[0].reshape(10, 4, -1) / 255
    own, other = (
        np.linalg.norm(images[:, 1:] - np.roll(images[:, :1], by, 0), axis=2) for by in (0, 1)
    )
    results = facebench.verify(
        "euclidean", FACES, train=1, pairs="previous", threshold="0.8..1.6@5"
    )
    records = results.records()
    assert [record["threshold"] for record in records] == [0.8, 1, 1.2, 1.4, 1.6]
    for record in records:
        accepts, rejects = (other <= record["threshold"]).sum(), (own > record["threshold"]).sum()
        assert (record["false_accepts"], record["false_rejects"]) == (accepts, rejects)
        assert record["total"] == pytest.approx((accepts + rejects) / 30)
    assert next(iter(results.charts())) == "thresholds"


def test_groups_get_their_own_rates_and_skipped_cells_their_reason(cli):
    rows = cli("verify -d dome:people=4 -r euclidean -r eigen:components=99 --format csv").rows
    assert [row["group"] for row in rows] == ["2", "3", "4", "5", "all"] * 2
    assert sum(int(row["non_mated"]) for row in rows[:4]) == int(rows[4]["non_mated"]) == 228 * 3
    assert float(rows[0]["eer"]) < float(rows[3]["eer"])
    assert (rows[-1]["status"], rows[-1]["eer"]) == ("skipped", "")


@pytest.fixture
def lfw(tmp_path):
    """A folder laid out as LFW, and the lines of five folds of pairs."""
    for at, (image, label) in enumerate(zip(*FACES, strict=True)):
        path = tmp_path / "lfw" / f"Name_{label}" / f"Name_{label}_{at % 4 + 1:04}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    lines = ["5\t6"]
    for a, b in np.arange(10).reshape(5, 2):
        lines += [f"Name_{who}\t{i}\t{i + 1}" for who in (a, b) for i in (1, 2, 3)]
        lines += [f"Name_{a}\t{i}\tName_{b}\t{j}" for i in (1, 2, 3) for j in (1, 4)]
    return tmp_path, lines


def verify_pairs(folder, text, recognizer="euclidean"):
    (folder / "pairs.txt").write_bytes(text.encode())
    return facebench.verify(recognizer, f"folder:path={folder / 'lfw'}", pairs=folder / "pairs.txt")


def test_a_pairs_file_is_scored_fold_by_fold(lfw):
    folder, lines = lfw
    images = FACES[0].reshape(10, 4, -1) / 255
    rows = [line.replace("Name_", "").split() for line in lines[1:]]
    shots = np.array([row if len(row) == 4 else [*row[:2], row[0], row[2]] for row in rows], int).T
    distances = np.linalg.norm(
        images[shots[0], shots[1] - 1] - images[shots[2], shots[3] - 1], axis=1
    )
    mated, folds, right = shots[0] == shots[2], np.arange(60) // 12, []
    for fold in range(5):
        ordered = np.sort(distances[folds != fold])
        middles = (ordered[1:] + ordered[:-1]) / 2
        correct = (distances <= middles[:, None]) == mated
        right.append(correct[correct[:, folds != fold].sum(axis=1).argmax(), folds == fold].mean())
    results = verify_pairs(folder, "\n".join(lines), ["euclidean", "eigen:components=3"])
    scored, learner = results.rows()
    assert results.cells[0].distances == pytest.approx(distances)
    assert 0.5 < scored["accuracy"] == pytest.approx(np.mean(right))
    assert scored["accuracy_se"] == pytest.approx(sem(right))
    assert f"(SE {100 * sem(right):.1f})" in repr(results)
    assert learner["status"] == "ok"
    learned = np.empty(len(distances))
    first, second = results.cells[1].pairs.reference, results.cells[1].pairs.probe
    rows = results.cells[1].images.gallery(np.arange(len(results.cells[1].split.census)))
    rows = rows.reshape(len(rows), -1).astype(float)
    for fold in np.unique(folds):
        own = folds == fold
        train = rows[np.setdiff1d([first[~own], second[~own]], [first[own], second[own]])]
        axes = np.linalg.svd(train - train.mean(axis=0), full_matrices=False).Vh[:3]
        learned[own] = np.linalg.norm((rows[first[own]] - rows[second[own]]) @ axes.T, axis=1)
    assert results.cells[1].distances == pytest.approx(learned, rel=1e-5)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\t", ";").lower(),
        lambda text: "Pairs of our class\n" + text.replace("\t", ","),
    ],
)
def test_a_pairs_file_reads_the_same_however_it_was_saved(lfw, saved):
    folder, lines = lfw
    text = "\n".join(lines)
    assert verify_pairs(folder, saved(text)).rows() == verify_pairs(folder, text).rows()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Name_0\t1\t9", "line 3: lfw has no image numbered 9 of Name_0"),
        ("Name_0\t1\t1", "line 3: an image is paired with itself"),
        ("Name_0\t1", "line 3: a pair is"),
        ("", "announces 5 folds of 6"),
    ],
)
def test_a_bad_pairs_file_is_refused(lfw, line, message):
    folder, lines = lfw
    with pytest.raises(facebench.InputError, match=message):
        verify_pairs(folder, "\n".join([*lines[:2], line, *lines[3:]]))


def test_listed_pairs_survive_saving_and_a_score_file(lfw, cli):
    folder, lines = lfw
    results = verify_pairs(folder, "\n".join(lines))
    results.save(folder / "run")
    results.export(folder / "theirs.bob.csv")
    ours, theirs = cli("export --format csv", folder / "run", folder / "theirs.bob.csv").rows
    assert ours | {"recognizer": "theirs"} == theirs
    assert cli("verify --format csv --config", folder / "run").rows[0]["eer"] == ours["eer"]
