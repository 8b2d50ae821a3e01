"""Score files as bob and other systems write them, and lists of pairs."""

import csv

import numpy as np
import pytest

import facebench
from support import pooled, toy_faces

HEADER = "probe_template_id,probe_subject_id,bio_ref_subject_id,score"
ROWS = ["a/1,a,a,0.9", "a/1,a,b,0.2", "b/1,b,a,0.1", "b/1,b,b,0.8", "b/2,b,a,nan", "b/2,b,b,NaN"]


@pytest.fixture
def written(tmp_path):
    def write(*lines, name="scores.csv"):
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write


@pytest.mark.parametrize("header", [HEADER, HEADER.replace("probe_template_id", "probe_key")])
def test_a_failure_to_acquire_counts_against_the_method(cli, written, header):
    path = written(header, *ROWS)
    (row,) = facebench.load(path, metric=["rank-1", "rank-5"]).rows()
    assert (row["probes"], row["errors"], row["rank-5"]) == (3, 1, 2 / 3)
    assert "1 probe failed to acquire" in row["reason"]
    # Two of the three mated pairs beat every non-mated one. The third is never accepted.
    (row,) = facebench.load(path, threshold=1e30).records()
    assert (row["false_accepts"], row["false_rejects"]) == (2, 1)
    (row,) = facebench.load(path).rows()
    assert (row["eer"], row["auc"]) == pytest.approx((1 / 3, 2 / 3))
    for view in ("mistakes", "confusion", "people", "thresholds"):
        assert cli(f"export --table {view}", path).status == 0
    for metric in ("eer", "rank-1"):
        assert cli(f"export --metric {metric}", path, "-o", path.with_name("r.html")).status == 0


def test_failures_and_probe_keys_are_written_too(written):
    path = written(HEADER, *ROWS)
    facebench.load(path).export(again := path.with_name("again.bob.csv"))
    rows = list(csv.DictReader(again.read_text().splitlines()))
    assert [(x["probe_key"], x["score"]) for x in rows] == [
        (x.split(",")[0], x.split(",")[-1].lower()) for x in ROWS
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "open-set", "train": 2, "repeats": 3},
        {"protocol": "disjoint", "train": 1, "repeats": 2},
        {"protocol": "leave-one-out"},
        {"protocol": "kfold:k=3", "repeats": 2},
    ],
)
def test_our_own_scores_give_the_runs_figures(tmp_path, options):
    images, labels = toy_faces(people=8, each=4, noise=150)
    labels[-1] = 8  # Somebody with one image is not enrolled while it is probed.
    run = facebench.run("euclidean", (images, labels), keep_scores=True, **options)
    run.export(scores := tmp_path / "s.bob.csv")
    run.save(tmp_path / "run")
    keys = ("probes", "errors", "unenrolled")
    expected = [pooled(run)[0][key] for key in keys]
    assert expected[1] > 0
    for sources in ([scores], [tmp_path / "run", scores]):
        row = pooled(facebench.load(*sources, metric="rank-1"))[-1]
        assert [row[key] for key in keys] == expected
        assert pooled(facebench.load(*sources, metric="eer"))[-1]["eer"] == pytest.approx(
            pooled(facebench.load(tmp_path / "run", metric="eer"))[0]["eer"]
        )


@pytest.mark.parametrize("metric", ["rank-1", "eer"])
def test_distances_in_place_of_scores_are_called_reversed(written, metric):
    noise = np.random.default_rng(0).random((6, 6)) + np.eye(6)
    for sign, reversed_ in (1, False), (-1, True):
        rows = [f"{a}/1,{a},{b},{sign * noise[a, b]}" for a, b in np.ndindex(6, 6)]
        results = facebench.load(written(HEADER, *rows), metric=metric)
        assert ("look reversed" in " ".join(str(results).split())) == reversed_


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (HEADER, [*ROWS[:2], "", "a/1,b,b,0.5"], "line 5: line 3 has another person"),
        (
            f"{HEADER},bio_ref_template_id",
            ["x,a,a,1,t", "x,a,b,0,u", "x,a,a,0.5,t"],
            "line 4: line 2 has another score",
        ),
        (HEADER, [*ROWS[:3], "c/1,#N/A,a,0.5"], "line 5 has no person"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(written, header, rows, message):
    with pytest.raises(facebench.InputError, match=message):
        facebench.load(written(header, *rows))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["2 1", "p01 1 2", "p02 1 2", "p01 1 p02 2", "p02 1 p01 2"], "from line 2 has 2 mated"),
        (["p01 1 2", "", "p01 1 P01 2"], "line 3: it names P01 twice"),
        (["p01 1", "p01 1 2"], "line 1: a pair is"),
    ],
)
def test_pairs_that_contradict_themselves_are_refused(written, lines, message):
    with pytest.raises(facebench.InputError, match=message):
        facebench.verify("euclidean", "dome:people=2", pairs=written(*lines, name="pairs.txt"))
