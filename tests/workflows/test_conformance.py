import pytest

import facebench
from facebench.registry.discovery import KINDS, Registry
from facebench.workflows.conformance import check_plugins

BUILT_IN = sorted({e.name for k in KINDS for e in Registry().entries(k) if e.source == "built-in"})
NEED_A_VALUE = {"dlib", "embeddings", "folder", "ijb", "pack", "mat", "onnx", "scenes", "sklearn"}
NEED_DATA = {"course", "deck", "lfw", "yaleb"}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name not in NEED_A_VALUE])
def test_every_built_in_conforms(name, data):
    if name in NEED_DATA:
        data(name)
    facebench.assert_conforms(name)


@pytest.mark.parametrize(
    ("spec", "path"),
    [("folder", "deck"), ("mat", "mat/ORL_cells.mat"), ("scenes", "dlib/testing.xml")],
)
def test_datasets_that_need_a_path_conform(spec, path, data):
    facebench.assert_conforms(f"{spec}:path={data(path)}")


def embedder(body):
    return f"class Bad(facebench.Embedder):\n  def embed(self, images): {body}"


def matcher(body):
    return f"""
        class Gallery:
            def __init__(self, images, labels):
                self.means = np.array([images[labels == c].mean(0) for c in np.unique(labels)])
            def distances(self, probes):
                d = np.abs(probes[:, None] - self.means).sum(axis=(2, 3))
                return {body}
        class Bad(facebench.Recognizer):
            def enroll(self, images, labels):
                return Gallery(images, labels)
    """


def other(kind, signature, body):
    return f"class Bad(facebench.{kind.title()}):\n  def {signature}: {body}"


def step(body):
    return other("preprocessor", "apply(self, images)", body)


def noise(body):
    return other("perturbation", "apply(self, images, draws)", body)


FAULTS = [
    ("recognizer", matcher("-d"), "negate them"),
    ("recognizer", matcher("1 / (1 + d)"), "look like similarities"),
    ("recognizer", matcher("d.T"), "(probes, people)"),
    ("recognizer", matcher("d * 0"), "same distance"),
    ("recognizer", matcher("d + np.arange(len(d))[:, None] * 9"), "place in the batch"),
    ("recognizer", embedder("return images - images.mean(axis=0)"), "rest of its batch"),
    ("recognizer", embedder("return images + np.random.rand(*images.shape)"), "seed any"),
    ("recognizer", embedder("images *= 2; return images"), "images.copy()"),
    ("recognizer", embedder("images.base[:] *= 0.5; return images"), "changed its input"),
    ("recognizer", embedder("return np.log(images.mean(axis=2))"), "black or a white probe"),
    ("recognizer", embedder("return images.mean(axis=0)"), "one row of features"),
    ("recognizer", embedder("return np.sqrt(abs(images))\n  gram_only = True"), "gram_only"),
    (
        "recognizer",
        embedder("return images\n  def fit(self, images, labels): pass"),
        "return a model",
    ),
    (
        "preprocessor",
        step("return images / images.mean(axis=(1, 2), keepdims=True)"),
        "guard each division",
    ),
    ("preprocessor", step("return images - images.mean()"), "rest of its batch"),
    ("preprocessor", step("return images[0]"), "(n, h, w)"),
    ("perturbation", noise("return images * np.random.rand()"), "from `draws`"),
    (
        "perturbation",
        noise("return images * np.random.default_rng(0).random(images.shape)"),
        "`draws`",
    ),
    ("perturbation", noise("return images + draws.normal(*images.shape[1:])"), "np.clip"),
    ("perturbation", noise("return images[:, 1:]"), "keep the shape"),
    ("dataset", other("dataset", "load(self)", "return []"), "must return facebench.Faces"),
    (
        "dataset",
        other("dataset", "load(self)", "return facebench.Faces(np.random.rand(4, 3, 3), 'aabb')"),
        "Two loads differ",
    ),
    (
        "dataset",
        other("dataset", "load(self)", "return facebench.Faces(np.full((2, 3, 3), 9.0), 'ab')"),
        "divide by 255",
    ),
    (
        "protocol",
        other(
            "protocol", "folds(self, *_)", "return [facebench.Fold(np.arange(50), np.arange(60))]"
        ),
        "probe is also",
    ),
    (
        "protocol",
        other(
            "protocol",
            "folds(self, *_)",
            "return [facebench.Fold(*np.split(np.random.permutation(200), 2))]",
        ),
        "from `rng`",
    ),
    (
        "exporter",
        other("exporter", "export(self, results)", "return results.rows()"),
        "text or bytes",
    ),
    ("detector", other("detector", "fit(self, faces)", "return self"), "must return a finder"),
]


@pytest.mark.parametrize(("kind", "code", "advice"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_faulty_plugin_is_told_what_to_change(write_plugin, kind, code, advice):
    (verdict,) = check_plugins([], [write_plugin(code, kind)])
    assert verdict.status == "failed"
    assert advice in verdict.advice


def test_the_exit_status_tells_a_sound_plugin_from_a_faulty_one(cli, write_plugin):
    assert cli("plugin check", write_plugin(matcher("d"))).status == 0
    done = cli("plugin check --plugin", write_plugin(matcher("-d")))
    assert done.status == 1
    assert "failed  recognizer bad" in done.out
