import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import NMF, PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import facebench
from facebench_plugins.adapters.estimator import Sklearn
from facebench_plugins.adapters.network import Onnx
from support import toy_faces

OVO = SVC(kernel="linear", decision_function_shape="ovo")
CLASSIFIERS = {
    "tied votes": KNeighborsClassifier(4),
    "tree": DecisionTreeClassifier(max_depth=1, random_state=0),
    "forest": RandomForestClassifier(4, random_state=0),
    "other scores": make_pipeline(PCA(5), NearestCentroid()),
    "no scores": OutputCodeClassifier(RidgeClassifier(), code_size=4, random_state=0),
    "svc": SVC(),
    "probability": SVC(probability=True, random_state=0),
    "ovo": OVO,
    "wrapped ovo": OneVsOneClassifier(SVC()),
    "search": GridSearchCV(make_pipeline(PCA(3), OVO), {"svc__C": [1, 9]}, cv=2),
    "stack": StackingClassifier([("a", OVO)], OVO, cv=2),
    "bag": BaggingClassifier(OVO, 3, random_state=0),
    "fit_transform": make_pipeline(NMF(4, max_iter=5, random_state=0), SVC()),
    "in place": make_pipeline(PCA(4), make_pipeline(StandardScaler(copy=False), SVC())),
    "logistic": make_pipeline(PCA(3), LogisticRegression()),
}


def beside_scikit_learn(estimator, people, train=3, given=None):
    """Our cell, then the estimator as scikit-learn fits it, the probes and their people."""
    images, labels = toy_faces(people, each=12, noise=250)
    rows = (images.reshape(len(images), -1) / np.float32(255)).astype(float)
    trained = np.arange(len(images)) % 12 < train
    (cell,) = facebench.run(
        [given or estimator], (images, labels), train=train, keep_scores=True
    ).cells
    assert cell.status == "ok", cell.reason
    fitted = clone(estimator).fit(rows[trained], labels[trained])
    return cell, fitted, rows[~trained], labels[~trained]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("people", [2, 3, 6])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_first_answer_is_predict(name, people):
    cell, fitted, probes, truth = beside_scikit_learn(CLASSIFIERS[name], people)
    expected = fitted.predict(probes)
    assert cell.trials["top_people"][:, 0].tolist() == expected.tolist()
    assert (cell.trials["rank"] == 1).tolist() == (expected == truth).tolist()


def test_settings_are_passed_on():
    spec = "sklearn:estimator=sklearn.svm.SVC,settings=C=10,kernel=linear"
    cell, fitted, probes, _ = beside_scikit_learn(SVC(C=10, kernel="linear"), 2, given=spec)
    np.testing.assert_allclose(cell.scores, np.outer(fitted.decision_function(probes), [1, -1]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [NearestCentroid(), GaussianNB(var_smoothing=0)])
def test_scores_that_fail_or_are_nan_leave_the_answer_and_tie_the_rest(estimator):
    cell, fitted, probes, truth = beside_scikit_learn(estimator, 6, train=1)
    assert cell.trials["rank"].tolist() == np.where(fitted.predict(probes) == truth, 1, 6).tolist()


@pytest.mark.parametrize("people", [3, 6])
@pytest.mark.parametrize(
    ("given", "same", "method"),
    [
        (OVO, SVC(kernel="linear"), "decision_function"),
        (RFE(OVO, step=30), RFE(SVC(kernel="linear"), step=30), "decision_function"),
        (GridSearchCV(OVO, {}, cv=2), SVC(kernel="linear"), "decision_function"),
        (KNeighborsClassifier(4), KNeighborsClassifier(4), "predict_proba"),
        (NearestCentroid(), NearestCentroid(), "decision_function"),
    ],
)
def test_only_an_answer_that_is_not_ahead_leaves_its_score(given, same, method, people):
    cell, fitted, probes, _ = beside_scikit_learn(same, people, given=given)
    expected = -getattr(fitted, method)(probes)
    expected[np.arange(len(probes)), fitted.predict(probes)] = expected.min(axis=1)
    np.testing.assert_allclose(cell.scores, expected, rtol=2e-6)


@pytest.mark.parametrize("name", ["tied votes", "other scores", "ovo"])
def test_a_probe_is_scored_alike_in_any_batch(name):
    images, labels = toy_faces(5, each=6, noise=250)
    known = images[::2] / 255, labels[::2]
    gallery = Sklearn(CLASSIFIERS[name]).fit(*known).enroll(*known)
    alone = [gallery.distances(probe[None] / 255)[0] for probe in images[1::2]]
    np.testing.assert_allclose(gallery.distances(images[1::2] / 255), alone, rtol=1e-9)


def test_a_classifier_of_one_person_is_skipped():
    images = toy_faces()[0][:5] / 255
    with pytest.raises(facebench.Skip, match="two people"):
        Sklearn(KNeighborsClassifier(1)).fit(images, np.arange(5)).enroll(images, np.zeros(5, int))


class Mine(SVC):
    pass


@pytest.mark.parametrize(
    ("estimator", "settings", "cached"),
    [
        ("sklearn.svm.SVC", None, True),
        ("sklearn.svm:SVC", "C=0.5,kernel='linear',class_weight={0: 1.5}", True),
        ("sklearn.cluster.FeatureAgglomeration", "memory=folder", False),
        ("sklearn.svm.SVC", "kernel='mine.kernel'", False),
        ("sklearn.svm.Mine", None, False),
        (SVC(), None, False),
        (Mine, None, False),
    ],
)
def test_only_scikit_learns_own_code_is_cached(estimator, settings, cached, monkeypatch):
    monkeypatch.setattr("sklearn.svm.Mine", Mine, raising=False)
    assert Sklearn(estimator, settings).cached is cached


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
        ("onnx:path=absent.onnx,revision=v1", "give repo= too"),
        (f"onnx:path={__file__},provider=abacus", "Unknown provider.*abacus.*cpu"),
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


def opening(path, steps, kind=TensorProto.FLOAT, **saving):
    """Saves a graph that takes its input through (operator, constants...) steps, and no further."""
    nodes, tensors, last = [], [], "x"
    for at, (operator, *constants) in enumerate(steps):
        names = [c if isinstance(c, str) else f"c{at}{n}" for n, c in enumerate(constants)]
        for name, value in zip(names, constants, strict=True):
            if not isinstance(value, str):
                tensor = numpy_helper.from_array(np.array(value, np.float32), name)
                if at % 2:
                    nodes.append(helper.make_node("Constant", [], [name], value=tensor))
                else:
                    tensors.append(tensor)
        options = {"Cast": {"to": TensorProto.FLOAT}, "Transpose": {"perm": [0, 2, 3, 1]}}
        nodes.append(
            helper.make_node(operator, [last, *names], [f"t{at}"], **options.get(operator, {}))
        )
        last = f"t{at}"
    graph = helper.make_graph(
        nodes,
        "opening",
        [helper.make_tensor_value_info("x", kind, ("n", 3, 4, 4))],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, None)],
        tensors,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, path, **saving)
    return path


def batch_norm(mean, std):
    return "BatchNormalization", [1] * 3, [0] * 3, [mean] * 3, [std**2 - 1e-5] * 3


PIXELS = np.arange(0, 240, 5, dtype=np.float32).reshape(1, 4, 4, 3)
MEANS, STDS = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def assert_gives(model, expected):
    found = model.embed(PIXELS / 255)
    np.testing.assert_allclose(np.sort(found, None), np.sort(expected, None), atol=1e-4)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("Identity",)], PIXELS / 127.5 - 1),
        ([("Sub", 127.5), ("Mul", 1 / 128)], (PIXELS - 127.5) / 128),
        ([("Identity",), ("Cast",), ("Div", 127.5), ("Add", -1)], PIXELS / 127.5 - 1),
        ([("Mul", 1 / 255)], PIXELS / 255),
        ([("Transpose",), ("Sub", [131, 104, 91])], PIXELS - [131, 104, 91]),
        (
            [("Div", 255), ("Transpose",), ("Sub", MEANS), ("Div", STDS)],
            (PIXELS / 255 - MEANS) / STDS,
        ),
        ([("Transpose",), ("Sub", MEANS), ("Div", STDS)], (PIXELS / 255 - MEANS) / STDS),
        ([("Mul", 2), ("Sub", 1)], PIXELS / 127.5 - 1),
        ([batch_norm(110, 60)], (PIXELS - 110) / 60),
        ([batch_norm(0.45, 0.25)], (PIXELS / 255 - 0.45) / 0.25),
        ([("Div", 255), batch_norm(0.4, 0.2)], (PIXELS / 255 - 0.4) / 0.2),
        ([("Tanh",), ("Sub", 127.5), ("Mul", 0.01)], (np.tanh(PIXELS / 127.5 - 1) - 127.5) / 100),
    ],
)
@pytest.mark.parametrize("saving", [{}, {"save_as_external_data": True, "size_threshold": 0}])
def test_pixels_are_normalised_once(tmp_path, steps, expected, saving):
    assert_gives(Onnx(opening(tmp_path / "m.onnx", steps, **saving)), expected)


@pytest.mark.parametrize(
    "body",
    [
        "y = local.Scale (x)",
        "r, g, b = Split <axis = 1> (x)  R = local.Scale (r)  G = local.Scale (g)"
        "  B = local.Scale (b)  y = Concat <axis = 1> (B, G, R)",
    ],
)
def test_scaling_is_found_in_functions_and_branches(tmp_path, body):
    text = f"""
        <ir_version: 8, opset_import: ["": 13, "local": 1]>
        net (float[n, 3, 4, 4] x) => (float[n, 3, 4, 4] y) {{ {body} }}
        <domain: "local", opset_import: ["": 13]>
        Scale (a) => (b) {{ k = Constant <value_float = 0.00390625> ()  b = Mul (k, a) }}
    """
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert_gives(Onnx(tmp_path / "m.onnx"), PIXELS / 256)


def test_eight_bit_input_is_raw(tmp_path):
    assert_gives(Onnx(opening(tmp_path / "m.onnx", [("Cast",)], TensorProto.UINT8)), PIXELS)


@pytest.mark.parametrize(
    "step",
    [
        ("Mul", 3),
        ("Sub", 5),
        ("Mul", "x"),
        batch_norm(0, 1),
        ("InstanceNormalization", [1] * 3, [0] * 3),
    ],
)
def test_an_unclear_graph_needs_both_mean_and_std(tmp_path, step):
    path = opening(tmp_path / "m.onnx", [step])
    for given in ({}, {"mean": (0,)}):
        with pytest.raises(facebench.InputError, match=r"m\.onnx.*Give both mean and std"):
            Onnx(path, **given)
    Onnx(path, mean=(0,), std=(1,))


def test_a_given_mean_and_std_win(tmp_path):
    path = opening(tmp_path / "m.onnx", [("Sub", 127.5), ("Div", 128)])
    assert_gives(Onnx(path, mean=(127.5,), std=(2,)), ((PIXELS - 127.5) / 2 - 127.5) / 128)


def test_every_weight_file_is_named(tmp_path):
    external = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    steps = [("Sub", 127.5), ("Div", 128)]
    for name, saving in (("a", {"all_tensors_to_one_file": False}), ("b", {"location": "w" * 140})):
        (folder := tmp_path / name).mkdir()
        model = Onnx(path := opening(folder / "m.onnx", steps, **external, **saving))
        assert set(model.extra_files()) == set(folder.iterdir()) - {path} != set()
    (folder / ("w" * 140)).unlink()
    with pytest.raises(facebench.InputError, match="www, which is missing"):
        Onnx(path)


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


# From insightface's face_align.py.
ARCFACE = np.array(
    [
        (38.2946, 51.6963),
        (73.5318, 51.5014),
        (56.0252, 71.7366),
        (41.5493, 92.3655),
        (70.7299, 92.2041),
    ]
)


@pytest.mark.parametrize(
    ("size", "choice", "expected"),
    [
        ((112, 112), "auto", ARCFACE),
        ((112, 112), "none", None),
        ((96, 112), "auto", None),
        ((96, 112), "arcface", ARCFACE - (8, 0)),
        ((224, 224), "arcface", 2 * ARCFACE),
    ],
)
def test_the_arcface_frame(tmp_path, size, choice, expected):
    network(tmp_path / "m.onnx", ("n", 1, *size[::-1]))
    frame = Onnx(tmp_path / "m.onnx", frame_=choice).frame
    if expected is None:
        assert frame is None
    else:
        names = "left_eye", "right_eye", "nose", "left_mouth", "right_mouth"
        assert frame.size == size
        np.testing.assert_allclose([frame.landmarks[x] for x in names], expected, atol=0.01)


def test_mirror_adds_the_mirrored_embedding(tmp_path):
    weights = network(tmp_path / "m.onnx", ("n", 12, 10, 3))
    images, labels = toy_faces(each=2, shape=(12, 10, 3))
    spec = f"onnx:path={tmp_path / 'm.onnx'},mirror=true,frame=none,provider=CPUExecutionProvider"
    (cell,) = facebench.run(spec, (images, labels), keep_scores=True).cells
    sides = images, np.array([np.fliplr(image) for image in images])
    features = sum(np.tanh((side / 127.5 - 1).reshape(8, -1) @ weights) for side in sides)
    np.testing.assert_allclose(
        cell.scores, cdist(features[1::2], features[::2], "cosine"), atol=1e-5
    )


def test_a_provider_that_falls_back_is_refused(tmp_path, monkeypatch):
    network(tmp_path / "m.onnx", ("n", 1, 12, 10))
    asked, session = [], onnxruntime.InferenceSession

    def without_drivers(path, options, providers):
        asked.extend(providers)
        return session(path, options, ["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", without_drivers)
    with pytest.raises(facebench.InputError, match="CUDAExecutionProvider did not start"):
        Onnx(tmp_path / "m.onnx", provider="cuda")
    assert asked == ["CUDAExecutionProvider"]


@pytest.fixture
def hub(tmp_path):
    """`hub(spec)` runs it in a new process, to which tmp_path/hub is the repository me/net."""
    (root := tmp_path / "hub").mkdir()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = root / self.path.removeprefix("/me/net/resolve/main/").lstrip("/")
            content = file.read_bytes() if file.is_file() else b""
            whole = b"".join(x.read_bytes() for x in sorted(root.rglob("*.*")))
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", hashlib.sha1(whole).hexdigest())
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    def run(spec, **more):
        own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        own |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}
        code = (
            "import sys, facebench;"
            "print(facebench.run(sys.argv[1], 'dome:people=3').cells[0].trials['mated'].tolist())"
        )
        env = own | {"HF_HUB_DISABLE_TELEMETRY": "1"} | more
        done = subprocess.run(
            [sys.executable, "-c", code, spec], env=env, capture_output=True, text=True
        )
        return done.stdout or done.stderr

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{http.server_port}"
        yield run
        http.shutdown()


@pytest.mark.parametrize("saving", [{}, {"save_as_external_data": True, "location": "w.bin"}])
def test_a_model_on_the_hub_is_followed_when_it_changes(hub, tmp_path, saving):
    (folder := tmp_path / "hub" / "onnx").mkdir()
    spec, runs = "onnx:repo=me/net,path=onnx/m.onnx", []
    for seed in (0, 1):
        (folder / "w.bin").unlink(missing_ok=True)
        network(folder / "m.onnx", ("n", 1, 12, 10), seed, **saving)
        (local,) = facebench.run(f"onnx:path={folder / 'm.onnx'}", "dome:people=3").cells
        runs.append(hub(spec))
        assert runs[-1].strip() == str(local.trials["mated"].tolist())
    assert runs[0] != runs[1] == hub(spec, HF_HUB_OFFLINE="1")


@pytest.mark.parametrize(
    ("path", "message"),
    [("no.onnx", "cannot download no.onnx from me/net"), ("../m.onnx", "outside the repository")],
)
def test_a_file_that_the_hub_lacks_is_named(hub, path, message):
    assert message in hub(f"onnx:repo=me/net,path={path}").splitlines()[-1]
