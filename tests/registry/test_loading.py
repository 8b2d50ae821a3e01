"""The three ways in, and sources that are broken or clash."""

from dataclasses import dataclass

import numpy as np
import pytest

import facebench
from support import pooled, toy_faces

ROW_MEANS = '''
import facebench

class RowMeans(facebench.Embedder):
    """Match the mean of each pixel row."""
    def embed(self, images):
        return images.mean(axis=2)

@facebench.hookimpl
def facebench_recognizers():
    return {"row-means": RowMeans}
'''
SMALL = "run -d dome:people=3 --format csv"


def test_a_file_and_an_object_give_the_errors_of_plain_numpy(tmp_path):
    class RowMeans(facebench.Embedder):
        def embed(self, images):
            return images.mean(axis=2)

    (tmp_path / "mine.py").write_text(ROW_MEANS)
    images, labels = toy_faces(people=8, noise=120)
    means, probe = images.mean(axis=2), np.arange(40) % 5 == 4
    nearest = np.linalg.norm(means[probe, None] - means[~probe], axis=2).argmin(axis=1)
    expected = (labels[~probe][nearest] != labels[probe]).sum()
    results = facebench.run(
        ["row-means", RowMeans()], (images, labels), plugin=tmp_path / "mine.py"
    )
    assert expected > 0
    assert [row["errors"] for row in pooled(results)] == [expected] * 2


def test_list_shows_where_a_plugin_came_from(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    (tmp_path / "mine.py").write_text(ROW_MEANS)
    out = cli("list row-means --plugin", tmp_path / "mine.py").out
    assert str(tmp_path / "mine.py") in out
    assert "Match the mean of each pixel row." in out


def test_a_clash_names_both_sources(cli, write_plugin):
    path = write_plugin("class Fisher(facebench.Embedder): pass")
    done = cli(f"{SMALL} -r euclidean --plugin", path)
    assert done.status == 2
    assert f"both built-in and {path}" in done.err


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        (ROW_MEANS.replace("_recognizers", "_recognisers"), "Did you mean 'facebench_recognizers'"),
        (ROW_MEANS.replace("@facebench.hookimpl", ""), "needs the decorator"),
        (ROW_MEANS.replace(": RowMeans}", ': "absent:RowMeans"}'), "No module named 'absent'"),
    ],
)
def test_a_broken_plugin_stays_listed_and_costs_others_nothing(
    cli, tmp_path, monkeypatch, code, cause
):
    monkeypatch.setenv("COLUMNS", "400")
    path = tmp_path / "broken.py"
    path.write_text(code)
    assert cause in cli("list recognizers --plugin", path).out
    assert cli(f"{SMALL} -r fisher --plugin", path).status == 0
    done = cli(f"{SMALL} -r row-means --plugin", path)
    assert done.status == 2
    assert cause in done.err


def test_two_plugins_keep_their_own_helpers_of_one_name(write_plugin):
    code = """
        import helper
        class {}(facebench.Embedder):
            def embed(self, images):
                return helper.SCALE * images
    """
    files = [write_plugin(code.format(name), name=f"{name}/mine.py") for name in ("One", "Two")]
    for scale, file in enumerate(files, 1):
        (file.parent / "helper.py").write_text(f"SCALE = {scale}")
    one, two = facebench.run(["one", "two"], toy_faces(), plugin=files).cells
    np.testing.assert_allclose(2 * one.trials["mated"], two.trials["mated"], rtol=1e-5)

    files[0].write_text(files[0].read_text().replace("return h", "import helper; return h"))
    assert "imports helper late" in facebench.run("one", toy_faces(), plugin=files).cells[0].reason


def test_objects_that_read_the_same_are_told_apart():
    @dataclass
    class Weighted(facebench.Embedder):
        weights: np.ndarray

        def embed(self, images):
            return images * self.weights

    results = facebench.run([Weighted(np.ones(10)), Weighted(np.arange(10))], toy_faces())
    labels = [row["recognizer"] for row in pooled(results)]
    assert labels == ["Weighted:weights=ndarray", "Weighted:weights=ndarray #2"]


def test_an_embedder_that_learns_nothing_embeds_for_all_folds_at_once():
    seen = []

    class Counted(facebench.Embedder):
        def embed(self, images):
            seen.append(len(images))
            return images

    faces = toy_faces(noise=150)
    ours, plain = facebench.run([Counted(), "euclidean"], faces, protocol="leave-one-out").cells
    assert sum(seen) < 3 * len(faces[0])
    for column in ("rank", "match_image"):
        assert (ours.trials[column] == plain.trials[column]).all()
