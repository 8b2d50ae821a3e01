"""The walk-through of docs/photos.md gives the right names, and hopeless photos a clear answer."""

import csv
import re

import numpy as np
import pytest
from PIL import Image

from facebench.images import read_image
from facebench.workflows.align import align
from facebench.workflows.enroll import enroll
from facebench.workflows.identify import identify
from manual import DOCS, run_page
from photographs import prepare


@pytest.fixture
def folder(tmp_path, monkeypatch):
    prepare(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_walk_through_names_whom_it_says(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    list(run_page(DOCS / "photos.md", data))
    faces = identify("people.npz", "group.png", find=True).faces
    assert [face.verdict for face in faces] == ["p03", "unknown", "p07", "p11"]
    assert identify("people.npz", "group.png").notes == [
        "group.png: it has 4 faces. Add --find to name all."
    ]
    for claim, verdict in ("p03", "accepted"), ("p04", "rejected"):
        assert identify("people.npz", "visitor.png", claim=claim).faces[0].verdict == verdict


def test_cropped_photos_go_in_and_names_come_out(folder, cli):
    first = ["find photos --crop -o crops", "enroll people.npz crops"]
    first += ["identify people.npz group.jpg --find -o named.png"]
    second = ["find new --crop -o more", "enroll people.npz more"]
    second += ["identify people.npz visitor.jpg --find --claim p03"]
    for lines, last in (first, None), (second, "p11"):
        for line in lines:
            done = cli(line)
            assert done.status == 0, done.err
        faces = identify("people.npz", "group.jpg", find=True).faces
        # The threshold lets only some of these near-identical people through, but never wrongly.
        for face, person in zip(faces, ["p03", None, "p07", last], strict=True):
            assert next(iter(face.ranking)) == person if person else face.verdict == "unknown"
        assert any(face.accepted for face in faces)
    assert re.search(r"visitor.jpg.* 1 +p03", done.out)
    assert (
        identify("people.npz", "visitor.jpg", find=True, claim="p04").faces[0].verdict == "rejected"
    )
    marked = read_image(folder / "named.png")
    assert marked.shape == (200, 680, 3)
    assert (marked[..., 0] != marked[..., 1]).any()


def test_faces_are_cut_as_the_enrolled_crops_were(folder):
    """These crops are 64 / 23 times as wide as the eyes are apart: far wider than a found box."""
    wide = align(eyes="eyes.csv", output="wide", size="64x72", targets="20,26,43,26")
    enroll("people.npz", dataset=wide.dataset)
    eyes = np.loadtxt("eyes.csv", delimiter=",", skiprows=1, usecols=(1, 3))[:6]
    faces = identify("people.npz", "photos/p01", find=True).faces
    widths = [face.box[2] for face in faces]
    assert np.mean(widths / (eyes[:, 1] - eyes[:, 0])) == pytest.approx(64 / 23, rel=0.1)
    assert [next(iter(face.ranking)) for face in faces] == ["p01"] * 6


def test_photos_without_a_face_get_a_clear_answer(tmp_path, monkeypatch, cli, dome):
    monkeypatch.chdir(tmp_path)
    enroll("people.npz", dataset=dome(range(3)))
    Image.fromarray(dome([0])[0][0]).resize((9, 11)).save("small.png")
    Image.fromarray(np.full((200, 300), 90, np.uint8)).save("blank.png")
    done = cli("identify people.npz small.png blank.png --find --format json -o sheet.png")
    assert (done.status, done.out.split()) == (0, ["{", '"results":', "[]", "}"])
    assert "small.png: no face was found, because at 9x11 it is smaller than" in done.err
    assert "blank.png: no face was found, because it is blank" in done.err


def test_the_course_set_names_people_in_its_group_photos(data, tmp_path):
    """These two photos show people 1 to 4 and 9 to 12, from left to right. The crops are wider
    than the detector's boxes, and without reframing nobody is named."""
    group = data("course") / "group"
    with (group / "boxes.csv").open() as file:
        boxes = list(csv.DictReader(file))
    enroll(tmp_path / "s.npz", dataset="course")
    right = []
    for name, first in ("group01.tga", 1), ("group06.tga", 9):
        lefts = np.sort([float(box["x"]) for box in boxes if box["image"] == name])
        for face in identify(tmp_path / "s.npz", group / name, find=True).faces:
            if face.accepted:
                right.append(int(face.verdict) == first + np.abs(lefts - face.box[0]).argmin())
    assert right
    assert all(right)
