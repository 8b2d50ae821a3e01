"""How many people `identify` names in real photographs, and how many strangers."""

import csv
import shutil
from pathlib import Path

import numpy as np

import facebench
from facebench_datasets.course import Course

# Each group photo shows four people in order, from this one on. These labels are a model's.
FIRST_PERSON = [1] * 3 + [5] * 2 + [9] * 3 + [13] * 3 + [17] * 3 + [21] * 3


def faces_in_groups(space, folder):
    """Each face that is found, with the number of its person."""
    with (folder / "boxes.csv").open() as file:
        boxes = list(csv.DictReader(file))
    for face in facebench.identify(space, sorted(folder.glob("group*")), find=True).faces:
        name = Path(face.image).name
        own = sorted([float(x[key]) for key in ("x", "y")] for x in boxes if x["image"] == name)
        gaps = np.hypot(*(np.array(own) + 25 - face.box[:2] - np.divide(face.box[2:], 2)).T)
        if gaps.min() < 25:
            yield face, FIRST_PERSON[int(name[5:7]) - 1] + gaps.argmin()


def test_the_defaults_name_three_quarters_of_the_class_and_few_strangers(data, tmp_path):
    groups, crops = data("course") / "group", Course().load()
    facebench.enroll(tmp_path / "all.npz", dataset="course")
    found = list(faces_in_groups(tmp_path / "all.npz", groups))
    assert np.mean([face.verdict == f"{person:02}" for face, person in found]) >= 0.75
    near = [(face, person) for face, person in found if face.probably]
    assert {face.verdict for face, _ in near} == {"unknown"}
    assert np.mean([face.caption == f"probably {person:02}" for face, person in near]) > 0.5
    named = []
    for left_out in (0, 1):
        kept = [at for at, person in enumerate(crops.subjects) if int(person) % 2 != left_out]
        half = [crops.images[at] for at in kept], [crops.subjects[at] for at in kept]
        facebench.enroll(space := tmp_path / f"{left_out}.npz", dataset=half)
        named += [x.accepted for x, who in faces_in_groups(space, groups) if who % 2 == left_out]
    assert len(named) > 60
    assert np.mean(named) <= 0.1


def test_dlib_names_ten_people_of_yale_from_three_photos_each(data, dlib_models, tmp_path):
    files = sorted((data("yale") / "yalefaces").glob("subject*"))
    people = np.array([int(file.name[7:9]) for file in files])
    known = (people <= 10) & (np.arange(len(files)) - np.searchsorted(people, people) < 3)
    for at in np.flatnonzero(known):
        (tmp_path / f"known/{people[at]}").mkdir(parents=True, exist_ok=True)
        shutil.copy(files[at], tmp_path / f"known/{people[at]}/{at}.gif")
    dlib = dict.fromkeys(["recognizer", "detector"], f"dlib:models={dlib_models}")
    facebench.enroll(tmp_path / "s.npz", tmp_path / "known", **dlib)
    others = [file for file, enrolled in zip(files, known, strict=True) if not enrolled]
    answers = facebench.identify(tmp_path / "s.npz", others, **dlib)
    said = {face.image: face.verdict for face in answers.faces}
    verdicts, truth = np.array([said.get(x.as_posix(), "unknown") for x in others]), people[~known]
    assert (verdicts == truth.astype(str))[truth <= 10].mean() >= 0.95
    assert (verdicts != "unknown")[truth > 10].mean() <= 0.1
