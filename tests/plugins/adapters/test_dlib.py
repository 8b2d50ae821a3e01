import pickle

import dlib
import numpy as np
import pytest
from PIL import Image
from skimage import data as pictures
from skimage.transform import estimate_transform, warp

import facebench
from facebench_plugins.adapters.dlib import DlibDetector, DlibNetwork

SHAPE = "shape_predictor_5_face_landmarks.dat"
NETWORK = "dlib_face_recognition_resnet_model_v1.dat"
ASTRONAUT = np.ascontiguousarray(pictures.astronaut()[:256, 100:356])


def unit(pixels):
    return pixels / np.float32(255)


@pytest.fixture(scope="module")
def finder(dlib_models):
    return pickle.loads(pickle.dumps(DlibDetector(dlib_models).fit([])))


@pytest.fixture(scope="module")
def network(dlib_models):
    return pickle.loads(pickle.dumps(DlibNetwork(dlib_models)))


@pytest.fixture(scope="module")
def theirs(dlib_models):
    """dlib's own pipeline on the astronaut: her box, her landmarks and her embedding."""
    (box,) = dlib.get_frontal_face_detector()(ASTRONAUT, 0)
    shape = dlib.shape_predictor(str(dlib_models / SHAPE))(ASTRONAUT, box)
    model = dlib.face_recognition_model_v1(str(dlib_models / NETWORK))
    return box, shape, np.array(model.compute_face_descriptor(ASTRONAUT, shape))


def crop(finder, frame, image):
    found = finder.landmarks(image, finder.find(image)[0])
    places = np.array([(found[name], place) for name, place in frame.landmarks.items()])
    fit = estimate_transform("similarity", places[:, 0], places[:, 1])
    return warp(image, fit.inverse, output_shape=frame.size[::-1])


def test_boxes_and_landmarks_are_dlibs(finder, theirs):
    box, shape, _ = theirs
    found = finder.find(unit(ASTRONAUT))
    faces = found[found[:, 4] >= finder.threshold, :4]
    assert faces.tolist() == [[box.left(), box.top(), box.width(), box.height()]]
    assert len(found) > 1
    assert (np.diff(found[:, 4]) <= 0).all()
    points = finder.landmarks(unit(ASTRONAUT), found[0])
    assert list(points.values())[:5] == [(point.x, point.y) for point in shape.parts()]
    assert sorted(points, key=points.get) == [
        *("left_eye_outer", "left_eye", "left_eye_inner", "nose_base"),
        *("right_eye_inner", "right_eye", "right_eye_outer"),
    ]


def test_small_faces_need_upsampling_or_a_scale(finder, theirs, dlib_models):
    small = unit(np.asarray(Image.fromarray(ASTRONAUT).reduce(2)))
    centre = theirs[0].center()
    assert not (finder.find(small)[:, 4] > 0).any()
    for found in (DlibDetector(dlib_models, upsample=1).find(small), finder.find(small, [2, 1.5])):
        assert found[0, 4] > 0
        np.testing.assert_allclose(2 * found[0, :2] + found[0, 2:4], (centre.x, centre.y), atol=12)
    for scales in (None, [1], [0.01], []):
        assert finder.find(small[:3, :3], scales).shape == (0, 5)


def test_the_frame_gives_dlibs_chip(finder, network, theirs):
    _, shape, embedding = theirs
    chip = unit(dlib.get_face_chip(ASTRONAUT, shape, 150, 0.25))
    np.testing.assert_allclose(network.embed(chip[None])[0], embedding, atol=1e-6)
    ours = crop(finder, network.frame, unit(ASTRONAUT))
    assert np.abs(ours - chip).mean() < 0.02
    assert np.linalg.norm(network.embed(ours[None])[0] - embedding) < 0.06


def test_embeddings_of_lfw_are_the_stored_ones(finder, network, data):
    stored = np.load(data("embeddings") / "lfw-dlib.npz")
    expected = dict(zip(stored["names"], stored["embeddings"], strict=True))
    for path in sorted(data("lfw").glob("lfw/Aaron_*/*_0001.jpg"))[:4]:
        image = unit(np.asarray(Image.open(path).convert("RGB")))
        (ours,) = network.embed(crop(finder, network.frame, image)[None])
        # Two photos of one person are about 0.45 apart.
        assert np.linalg.norm(ours - expected[f"{path.parent.name}/{path.name}"]) < 0.1


def test_other_sizes_are_resized(network):
    resized = np.asarray(Image.fromarray(ASTRONAUT).resize((150, 150), Image.BILINEAR))
    np.testing.assert_array_equal(
        network.embed(unit(ASTRONAUT)[None]), network.embed(unit(resized)[None])
    )


@pytest.mark.parametrize("plugin", [DlibDetector, DlibNetwork])
def test_missing_models_are_explained(plugin, tmp_path):
    causes = {None: "needs its models", tmp_path: "no file", tmp_path / "absent": "no folder"}
    for folder, cause in causes.items():
        with pytest.raises(facebench.InputError, match=f"{cause}.*{SHAPE}.*{NETWORK}.*dlib.net"):
            plugin(folder)


@pytest.mark.parametrize("start", [b"", b"BZh91AY&SY\xff\xfe"])
def test_damaged_models_are_named(tmp_path, start):
    for name in (SHAPE, NETWORK):
        (tmp_path / name).write_bytes(start)
    with pytest.raises(facebench.InputError, match=f"{NETWORK} is damaged"):
        DlibNetwork(tmp_path).embed(unit(ASTRONAUT)[None])
    with pytest.raises(facebench.InputError, match=f"{SHAPE} is damaged"):
        DlibDetector(tmp_path).landmarks(unit(ASTRONAUT), np.array([0, 0, 80, 80, 1]))
