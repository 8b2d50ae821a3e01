import sys

import numpy as np
import pytest

import facebench
from facebench.images import read_image, to_grey, to_unit
from facebench.scanning import overlaps
from facebench_plugins.detectors.haar import Haar


def test_is_opencv_with_its_usual_settings(data):
    cv2 = pytest.importorskip("cv2")
    grey = to_grey(read_image(data("course") / "group" / "group01.tga"))
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
    expected = cascade.detectMultiScale(grey)
    finder = Haar().fit([])
    found = finder.find(to_unit(grey))
    assert sorted(found[found[:, 4] >= finder.threshold, :4].tolist()) == sorted(expected.tolist())
    at_scales = finder.find(to_unit(grey), [0.4, 0.42, 0.45])
    assert overlaps(at_scales, expected).max(axis=0).min() > 0.6
    assert finder.find(to_unit(grey), [0.1]).shape == (0, 5)
    assert finder.find(np.zeros((3, 3), np.float32)).shape == (0, 5)


def test_without_opencv_only_its_own_cell_fails(monkeypatch, crops, scene):
    monkeypatch.setitem(sys.modules, "cv2", None)
    scenes, faces = ([scene[0]], [scene[1]]), (crops, range(len(crops)))
    haar, other = facebench.detect(["haar", "facespace"], scenes, faces=faces).rows()
    assert (haar["status"], other["status"]) == ("failed", "ok")
    assert 'pip install ".[opencv]"' in haar["reason"]


def test_an_opencv_without_cascades_says_what_to_do(monkeypatch):
    monkeypatch.delattr(pytest.importorskip("cv2"), "CascadeClassifier")
    with pytest.raises(facebench.InputError, match="lacks Haar cascades"):
        Haar().fit([])
