"""A teacher's folder of submissions, and the pictures that a course asks for."""

import numpy as np
import pytest
from PIL import Image
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

import facebench
from facebench.registry import discovery
from support import toy_faces

SUBMISSION = """
    class Eigen(facebench.Recognizer):
        def fit(self, images, labels):
            rows = images.reshape(len(images), -1).astype({dtype})
            mean = {mean}
            return Space(mean, np.linalg.svd(rows - mean, full_matrices=False)[2][{axes}])

    class Space:
        def __init__(self, mean, axes):
            self.embed = lambda x: (x.reshape(len(x), -1) - mean) @ axes.T
        def enroll(self, images, labels):
            self.known, self.labels = self.embed(images), labels
            return self
        def distances(self, probes):
            each = np.linalg.norm(self.embed(probes)[:, None] - self.known, axis=2)
            d = np.array([each[:, self.labels == x].min(axis=1) for x in np.unique(self.labels)]).T
            return {distance}
"""
RIGHT = {"dtype": "float", "mean": "rows.mean(axis=0)", "axes": ":30", "distance": "d"}
WAYS = {
    "same": [{}, {"dtype": "np.float32"}, {"distance": "255 * d"}, {"distance": "d**2 / 30"}] * 3,
    "differs": [{"mean": "0"}, {"axes": ":29"}, {"axes": "1:31"}, {"distance": "d + 1"}],
    "failed": [{"mean": "os._exit(3)"}],
}
BROKEN = ["def oops(:", "import time; time.sleep(600)", "name = input()"]


def test_twenty_submissions_with_one_name_give_one_table(cli, write_plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "IMPORT_SECONDS", 8)
    ways = [(verdict, way) for verdict, each in WAYS.items() for way in each]
    for at, (_, way) in enumerate(ways):
        write_plugin(SUBMISSION.format(**RIGHT | way), name=f"class/s{at:02}.py")
    for at, code in enumerate(BROKEN, len(ways)):
        (tmp_path / f"class/s{at}.py").write_text(code)
    done = cli(
        "run --against eigen --table agreement --format csv --save",
        tmp_path / "run",
        "--plugin",
        tmp_path / "class",
    )
    names = [f"s{at:02}.eigen" for at in range(17)] + ["s17", "s18", "s19"]
    assert (done.status, [row["recognizer"] for row in done.rows]) == (1, names)
    assert [x["verdict"] if x["status"] == "ok" else x["status"] for x in done.rows] == [
        x for x, _ in ways
    ] + ["failed"] * 3
    assert {row["verdict"] for row in done.rows[12:]} == {"differs"}
    assert [(round(float(x["scale"]), 3), x["squared"]) for x in done.rows[2:4]] == [
        (255, "False"),
        (0.033, "True"),
    ]
    uncentred, shifted = done.rows[12], done.rows[15]
    assert 0.9 < float(uncentred["same_answers"]) < float(shifted["same_answers"]) == 1
    assert uncentred["first_probe"].startswith("p0")
    assert [
        "SyntaxError" in done.rows[17]["reason"],
        "timeout of 8 s" in done.rows[18]["reason"],
    ] == [True, True]
    table = cli("export", tmp_path / "run").out
    assert (table.count("Agreement with eigen"), table.count(" same   ")) == (1, 12)


def test_a_submission_that_changes_folder_moves_nothing(cli, write_plugin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n    os.chdir(Path(__file__).parent)" + SUBMISSION.format(**RIGHT)
    write_plugin(code, name="class/s01.py")
    done = cli("run --plugin class --against eigen --table agreement -o marks.csv")
    assert (done.status, (tmp_path / "marks.csv").is_file()) == (0, True)


def test_without_r_the_plugins_join_the_usual_recognizers(cli, write_plugin, tmp_path):
    code = (
        "class Rows(facebench.Embedder):\n    def embed(self, images): return images.mean(axis=2)"
    )
    file = write_plugin(f"import helper\n{code}", name="class/ada lovelace.py")
    (tmp_path / "class/helper.py").write_text("")
    (tmp_path / "class/forgot.py").write_text(code.replace("facebench.Embedder", "object"))
    line = "run -d dome:people=3 --test 2 --format csv --plugin"
    assert [row["recognizer"] for row in cli(line, file).rows[::2]][3:] == ["subspace", "rows"]
    *_, rows, forgot = cli(line, file.parent).rows[::2]
    assert (rows["status"], forgot["recognizer"], "offers nothing" in forgot["reason"]) == (
        "ok",
        "forgot",
        True,
    )


def test_the_textbooks_fisherfaces_are_those_of_eigh():
    images, labels = toy_faces(people=5, each=6)
    rows, known = images.reshape(30, -1) / 255, np.arange(30) % 6 < 4
    rows = rows - rows[known].mean(axis=0)
    points = rows @ np.linalg.svd(rows[known]).Vh[:15].T
    means = points[known].reshape(5, 4, -1).mean(axis=1).repeat(4, axis=0)
    points = (
        points
        @ eigh(means.T @ means, (points[known] - means).T @ (points[known] - means))[1][:, -4:]
    )
    results = facebench.run(
        ["fisher:scaling=textbook", "fisher"], (images, labels), train=4, keep_scores=True
    )
    assert results.cells[0].scores == pytest.approx(
        cdist(points[~known], points[known]).reshape(10, 5, 4).min(axis=2), 1e-5
    )
    assert results.viewed(table="agreement", against="fisher").records()[0]["verdict"] == "differs"


def test_the_courses_face_finder_is_one_name(scene):
    spelt_out = "facespace:size=25x25,components=10,weighting=variance,contrast=0,skin=0"
    cells = facebench.detect(["facespace-course", spelt_out], ([scene[0]], [scene[1]])).cells
    assert cells[0].arrays["detections"].tobytes() == cells[1].arrays["detections"].tobytes()


def test_the_share_of_wrong_decisions_counts_every_pair_alike():
    results = facebench.verify(
        "euclidean", toy_faces(people=6, noise=90), train=2, threshold="4..6@9"
    )
    (cell,), chart = results.cells, results.charts()["wrong-decisions"]
    wrong = [np.mean((cell.distances <= level) != cell.scored.mated) for level in chart.series[2].x]
    assert chart.series[2].y == pytest.approx(100 * np.array(wrong))
    assert [record["wrong"] for record in results.records()] == pytest.approx(wrong)


def test_a_persons_split_and_both_people_of_a_miss_are_drawn(cli, tmp_path, monkeypatch):
    from facebench.workflows import preview
    from facebench_plugins.exporters import lineup

    labels = []
    for module in (preview, lineup):
        monkeypatch.setattr(
            module,
            "sheet",
            lambda rows, *_: (
                labels.append([x.label for row in rows for x in row]) or Image.new("L", (9, 9))
            ),
        )
    assert cli("preview p02 --train 1 -o", tmp_path / "split.png").status == 0
    assert [label.split("\n")[1] for label in labels[0]] == ["p02, training"] * 7 + [
        "p02, test"
    ] * 57
    miss = facebench.run("euclidean").viewed(table="mistakes").records()[40]
    assert (
        cli(
            f"mistakes -r euclidean --plot people --probe {miss['probe']} -o", tmp_path / "both.png"
        ).status
        == 0
    )
    assert labels[1][0].startswith(miss["probe"])
    assert [label[:3] for label in labels[1][4:]] == [miss["taken_for"]] * 64 + [
        miss["person"]
    ] * 64
    assert sum(label.endswith("training") for label in labels[1]) == 14
