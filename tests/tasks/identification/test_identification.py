import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

import facebench
from facebench.tasks.identification.metrics import cmc, rank_probes
from support import pooled, toy_faces

HARD = toy_faces(people=12, each=6, shape=(5, 4), noise=60)


def test_the_cmc_agrees_with_brute_force_on_ties():
    rng = np.random.default_rng(0)
    distances, mates = rng.integers(0, 6, (300, 8)).astype(float), rng.integers(0, 8, 300)
    ranks = [sum(x <= row[mate] for x in row) for row, mate in zip(distances, mates, strict=True)]
    found = cmc(rank_probes(distances, mates)["rank"], 8)
    assert found == pytest.approx([np.mean(np.array(ranks) <= k) for k in range(1, 9)])
    # scikit-learn breaks ties by place, so put the true person behind.
    scores = -distances - 0.5 * np.eye(8)[mates]
    assert found[2] == pytest.approx(metrics.top_k_accuracy_score(mates, scores, k=3))


def test_ranks_confusion_precision_and_recall_agree_with_scikit_learn():
    images, labels = HARD
    flat, train = images.reshape(72, -1).astype(float), np.arange(72) % 6 < 2
    distances = cdist(flat[~train], flat[train]).reshape(48, 12, 2).min(axis=2)
    truth, answers = labels[~train], distances.argmin(axis=1)
    results = facebench.run("euclidean", HARD, train=2)
    (row,) = results.viewed(metric="accuracy,rank-3").rows()
    assert 0.2 < row["accuracy"] == metrics.accuracy_score(truth, answers) < 0.95
    assert row["rank-3"] == pytest.approx(metrics.top_k_accuracy_score(truth, -distances, k=3))
    people = results.to_pandas(table="people")
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, answers)
    assert list(people["precision"]) == pytest.approx(precision)
    assert list(people["recall"]) == pytest.approx(recall)
    counts = np.zeros((12, 12), int)
    for record in results.viewed(table="confusion").records():
        counts[int(record["person"]), int(record["taken_for"])] = record["probes"]
    assert (counts == metrics.confusion_matrix(truth, answers)).all()


@pytest.mark.parametrize(
    ("options", "part"),
    [({"protocol": "kfold:k=3"}, "fold"), ({"protocol": "random", "repeats": 4}, "repeat")],
)
def test_the_spread_is_over_repeats_or_folds(options, part):
    results = facebench.run("euclidean", HARD, **options)
    trials = results.cells[0].trials
    rates = [np.mean(trials["rank"][trials[part] == at] > 1) for at in set(trials[part])]
    (row,) = results.rows()
    assert row["error_rate"] == pytest.approx(np.mean(rates))
    assert row["error_sd"] == pytest.approx(np.std(rates, ddof=1))
    assert f"(sd {100 * row['error_sd']:.1f})" in repr(results)


def test_the_open_set_rate_agrees_with_trying_every_threshold():
    results = facebench.run("euclidean", toy_faces(24, 6, (5, 4), noise=35), protocol="open-set")
    trials = results.cells[0].trials
    known, strangers = trials[trials["rank"] > 0], trials["top_distances"][trials["rank"] == 0, 0]
    best = max(
        np.mean((known["rank"] == 1) & (known["mated"] <= threshold))
        for threshold in known["mated"]
        if np.mean(strangers <= threshold) <= 0.1
    )
    (row,) = results.rows()
    assert 0 < row["dir@0.1"] == pytest.approx(best)
    assert row["dir@0.1"] < 1 - row["error_rate"]
    assert row["unenrolled"] == len(strangers) < 100
    assert results.viewed(metric="dir@1%").rows()[0]["dir@1%"] is None
    assert next(iter(results.charts())) == "open-set"


def test_time_is_measured_only_when_asked_for(cli):
    line = "run -d dome:people=3 -r euclidean --format csv"
    assert "time" not in cli(line).rows[0]
    assert float(cli(f"{line} --metric time").rows[-1]["time"]) > 0
    with pytest.raises(facebench.InputError, match="not timed"):
        facebench.run("euclidean", HARD).to_text("markdown", metric="time")


def test_the_deck_has_its_three_known_mistakes(cli, data, tmp_path):
    data("deck")
    done = cli("mistakes -r euclidean -d deck --format csv -o", tmp_path / "misses.png")
    assert [(row["person"], row["taken_for"]) for row in done.rows] == [
        ("s5", "s40"),
        ("s10", "s38"),
        ("s40", "s5"),
    ]
    for row in done.rows:
        nearer = [row[f"distance_{n}"] for n in range(1, 6) if n < int(row["rank"])]
        assert max(map(float, nearer)) < float(row["mated_distance"])
    assert "holds pictures of faces" in done.err
    assert "37 right, 3 wrong" in cli("mistakes -r euclidean -d deck").out
    assert len(cli("mistakes -r euclidean -d deck --all --format csv").rows) == 40


def test_a_sweep_lists_first_the_probes_missed_most_often():
    results = facebench.run("eigen:components=1..12", HARD, train=2).viewed(table="mistakes")
    (table,) = results.tables()
    missed = [int(row.figures[1].text.split("/")[0]) for row in table.rows]
    assert missed == sorted(missed, reverse=True)
    assert missed[0] > missed[-1]
    assert sum(missed) == sum(row["errors"] for row in pooled(results)) == len(results.records())


@pytest.mark.parametrize("recognizer", ["euclidean", "subspace:rank=2"])
def test_an_exhibit_shows_the_probe_as_it_was_seen_and_both_people(recognizer):
    images, labels = HARD
    results = facebench.run(recognizer, HARD, train=2, perturb="salt-pepper:density=0.3")
    exhibit = next(results.exhibits())
    (record, *_) = results.viewed(table="mistakes").records()
    probe, *others = (np.rint(255 * picture.pixels()) for picture in exhibit.pictures)
    shown = [int((images == each).all(axis=(1, 2)).argmax()) for each in others]
    assert [str(labels[at]) for at in shown] == [record["taken_for"], record["person"]]
    assert all(at % 6 < 2 for at in shown)
    changed = probe != images[int(record["probe"].split()[1]) - 1]
    assert changed.any()
    assert set(probe[changed]) <= {0, 255}
    if recognizer == "euclidean":
        assert np.linalg.norm(probe - others[0]) / 255 == pytest.approx(record["distance_1"])
