import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import facebench
from facebench_plugins.adapters.estimator import Sklearn
from support import toy_faces


@pytest.mark.parametrize("people", [2, 6])
@pytest.mark.parametrize(
    ("given", "estimator"),
    [
        (
            "sklearn:estimator=sklearn.svm.SVC,settings=C=10,kernel=linear",
            SVC(C=10, kernel="linear", break_ties=True),
        ),
        (make_pipeline(PCA(3), LogisticRegression()),) * 2,
    ],
)
def test_a_classifier_decides_as_it_does_in_scikit_learn(given, estimator, people):
    images, labels = toy_faces(people, each=12, noise=250)
    rows, trained = images.reshape(len(images), -1) / 255, np.arange(len(images)) % 12 < 3
    (cell,) = facebench.run(given, (images, labels), train=3).cells
    expected = estimator.fit(rows[trained], labels[trained]).predict(rows[~trained])
    assert (expected != labels[~trained]).any()
    assert cell.trials["top_people"][:, 0].tolist() == expected.tolist()


def test_a_transformer_gives_eigenfaces_and_forgets_an_earlier_fit():
    images, labels = toy_faces()
    leaky = PCA(4).fit(images.reshape(len(images), -1))
    ours, eigen = facebench.run([leaky, "eigen:components=4"], (images, labels)).cells
    np.testing.assert_allclose(ours.trials["mated"], eigen.trials["mated"], rtol=1e-5)


def test_a_random_estimator_is_seeded():
    facebench.assert_conforms(Sklearn(RandomForestClassifier(10)))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sklearn:estimator=sklearn.svm.SVM", "cannot import"),
        ("sklearn:estimator=os.getcwd", "must be a scikit-learn"),
        ("sklearn:estimator=sklearn.svm.SVC,settings=D=1", "Invalid parameter 'D'"),
        ("onnx:path=absent.onnx", "no file absent.onnx"),
        (f"onnx:path={__file__}", "not a usable ONNX model"),
    ],
)
def test_bad_settings_are_refused_before_any_work(spec, message):
    with pytest.raises(facebench.InputError, match=message):
        facebench.run(spec, toy_faces())


def network(path, shape, seed=0, **saving):
    """Saves tanh(flatten(x) @ W), and returns W."""
    weights = np.random.default_rng(seed).normal(0, 0.05, (np.prod(shape[1:]), 16))
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["x"], ["rows"]),
            helper.make_node("MatMul", ["rows", "w"], ["sums"]),
            helper.make_node("Tanh", ["sums"], ["y"]),
        ],
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [shape[0], 16])],
        [numpy_helper.from_array(weights.astype(np.float32), "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path, **saving)
    return weights


@pytest.mark.parametrize("shape", [("n", 3, 12, 10), (1, 12, 10, 3), (3, 3, 12, 10)])
def test_layout_channel_order_and_scaling(tmp_path, shape):
    weights = network(tmp_path / "tiny.onnx", shape)
    images, labels = toy_faces(each=2, shape=(12, 10, 3))
    spec = f"onnx:channels=bgr,mean=100,110,120,std=60,path={tmp_path / 'tiny.onnx'}"
    (cell,) = facebench.run(spec, (images, labels), keep_scores=True).cells
    batch = (images[..., ::-1] - np.array([100, 110, 120])) / 60
    batch = batch.transpose(0, 3, 1, 2) if shape[1] == 3 else batch
    features = np.tanh(batch.reshape(8, -1) @ weights)
    np.testing.assert_allclose(
        cell.scores, cdist(features[1::2], features[::2], "cosine"), atol=1e-5
    )


@pytest.mark.parametrize("depth", [1, 3])
def test_images_are_brought_to_the_models_size(tmp_path, depth):
    network(tmp_path / "tiny.onnx", ("n", depth, 20, 16))
    facebench.assert_conforms(f"onnx:path={tmp_path / 'tiny.onnx'}")


def test_new_weights_beside_an_unchanged_model_are_recomputed(tmp_path):
    runs, models = [], []
    for seed in (0, 1):
        (tmp_path / "w.bin").unlink(missing_ok=True)
        external = {"save_as_external_data": True, "location": "w.bin"}
        network(tmp_path / "tiny.onnx", ("n", 1, 12, 10), seed, **external)
        models.append((tmp_path / "tiny.onnx").read_bytes())
        results = facebench.run(f"onnx:path={tmp_path / 'tiny.onnx'}", toy_faces())
        runs.append(results.cells[0].trials["mated"].tolist())
    assert models[0] == models[1]
    assert runs[0] != runs[1]
