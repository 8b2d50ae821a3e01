"""The slips in a plugin that would change a figure in silence, or stall a run."""

import numpy as np
import pytest

import facebench
from support import toy_faces

SMALL = "-d dome:people=4 --test 2 --format csv"
SLIPS = [
    "(images - images.mean(0)) / (images.std(0) + 1e-6)",
    "images - images.mean()",
    "images / images.max()",
    "images * np.linspace(0.5, 1, len(images))[:, None, None]",
    "np.clip(images + np.random.normal(0, 0.2, images.shape), 0, 1)",
]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize(
    ("kind", "method", "options"),
    [
        ("recognizer", "embed(self, images)", "run -r bad"),
        ("recognizer", "embed(self, images)", "run -r bad --protocol kfold:k=2"),
        ("recognizer", "embed(self, images)", "verify -r bad --perturb gaussian:variance=0,0.1"),
        ("preprocessor", "apply(self, images)", "run -r euclidean --preprocess bad/zscore"),
        ("perturbation", "apply(self, images, draws)", "run -r euclidean --perturb blur/bad"),
    ],
)
def test_a_result_that_depends_on_its_batch_fails(cli, write_plugin, kind, method, options, slip):
    base = "Embedder" if kind == "recognizer" else kind.title()
    path = write_plugin(f"class Bad(facebench.{base}):\n  def {method}: return {slip}", kind)
    done = cli(f"{options} {SMALL} --plugin", path)
    assert (done.status, {row["status"] for row in done.rows}) == (1, {"failed"})
    assert done.rows[0]["reason"].startswith("bad failed in a spot check")
    assert "depends on the rest of its batch" in done.rows[0]["reason"]


def test_a_lone_probe_is_checked_and_float32_rounding_passes():
    weights = np.random.default_rng(0).normal(size=(120, 40)).astype(np.float32)

    class Learned(facebench.Recognizer):
        def __init__(self, centre):
            self.centre = centre

        def fit(self, images, labels):
            return Features(self.centre)

    class Features(facebench.Embedder):
        def __init__(self, centre):
            self.centre = centre

        def embed(self, images):
            rows = images.reshape(len(images), -1)
            return (rows - self.centre * rows.mean(axis=0)) @ weights

    results = facebench.run([Learned(0), Learned(1)], toy_faces(), protocol="leave-one-out")
    assert [cell.status for cell in results.cells] == ["ok", "failed"]


SIGNED = """
    class Means:
        def __init__(self, means, sign): self.means, self.sign = means, sign
        def distances(self, probes):
            found = np.array([abs(probes - mean).mean(axis=(1, 2)) for mean in self.means]).T
            return self.sign * found if self.sign else found > found.min(1, keepdims=True)
    class Mine(facebench.Recognizer):
        sign: int = 1
        def enroll(self, images, labels):
            return Means([images[labels == p].mean(0) for p in np.unique(labels)], self.sign)
"""


@pytest.mark.parametrize("command", ["run", "verify", "verify --pairs"])
def test_similarities_are_called_reversed(cli, write_plugin, tmp_path, command):
    pairs = tmp_path / "pairs.txt"
    lines = (f"{a} 1 2\n{a} 1 3\n{a} 1 {(a + 1) % 8} 2\n" for a in range(8))
    pairs.write_text("".join(lines))
    for at, (image, label) in enumerate(zip(*toy_faces(people=8), strict=True)):
        (folder := tmp_path / f"faces/{label}").mkdir(parents=True, exist_ok=True)
        (folder / f"{at % 5}.pgm").write_bytes(b"P5 10 12 255\n" + image.tobytes())
    words = [pairs] * ("pairs" in command) + ["-d", f"folder:path={tmp_path / 'faces'}"]
    words += ["--plugin", write_plugin(SIGNED), "-r"]
    reversed_ = cli(command, *words, "mine:sign=-1")
    assert reversed_.status == 0
    assert "look like similarities" in " ".join(reversed_.out.split())
    assert "look reversed" in cli(command, *words, "mine:sign=-1", "--format", "csv").err
    assert "reversed" not in cli(command, *words, "mine:sign=1").out


def test_a_poor_method_with_tied_scores_is_not_called_reversed(cli, write_plugin):
    done = cli("run -r mine:sign=0 --test 5 --format csv --plugin", write_plugin(SIGNED))
    assert float(done.rows[0]["error_rate"]) > 0.8
    assert done.rows[0]["reason"] == ""


@pytest.mark.parametrize(
    ("code", "options", "cause"),
    [
        ("time.sleep(600)", "", "passed the timeout of 2 s"),
        ("sum(range(10**13))", "-r euclidean -r slow:k=3", "passed the timeout of 2 s"),
        ("os._exit(3)", "-r euclidean --preprocess none --preprocess slow", "exit status 3"),
    ],
)
def test_the_timeout_covers_importing(cli, write_plugin, code, options, cause):
    done = cli(f"run {SMALL} {options} --timeout 2 --plugin", write_plugin(code, name="slow.py"))
    assert (done.status, done.rows[0]["status"], done.rows[-1]["status"]) == (1, "ok", "failed")
    assert cause in done.rows[-1]["reason"]


def test_plugin_check_takes_a_timeout(cli, write_plugin, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    hanging = write_plugin("while True: pass", name="hanging.py")
    mixed = write_plugin("""
        class Slow(facebench.Embedder):
            def embed(self, images): time.sleep(600)
        class Fine(facebench.Embedder):
            def embed(self, images): return images
    """)
    done = cli("plugin check --timeout 3", hanging, mixed)
    assert (done.status, done.out.count("passed the timeout of 3 s")) == (1, 2)
    assert "slow failed in enroll" in done.out
    assert "ok      recognizer fine" in done.out
