"""Who is who, and what is trained on, by every way in."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import facebench
from facebench.io.files import natural_key
from facebench.samples.labels import numbered
from support import toy_faces

IMAGES = toy_faces(people=3, each=4, shape=(20, 18))[0]


def by_arrays(folder, labels):
    return facebench.run("euclidean", (IMAGES, labels)).cells[0].split.census.people


def by_npz(folder, labels):
    np.savez(folder / "l.npz", images=IMAGES, labels=labels)
    return facebench.run("euclidean", f"mat:path={folder / 'l.npz'}").cells[0].split.census.people


def filed(folder, labels):
    for at, (image, label) in enumerate(zip(IMAGES, labels, strict=True)):
        (folder / "faces" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / "faces" / label / f"{at}.png")
    return folder / "faces"


def by_folder(folder, labels):
    results = facebench.run("euclidean", f"folder:path={filed(folder, labels)}")
    return results.cells[0].split.census.people


def by_enrolling(folder, labels):
    return tuple(
        facebench.enroll(folder / "s.npz", filed(folder, labels), recognizer="euclidean").people
    )


def by_enrolling_twice(folder, labels):
    faces, space = filed(folder, labels), folder / "s.npz"
    for label in dict.fromkeys(labels):
        done = facebench.enroll(space, faces / label, name=label, recognizer="euclidean")
    return tuple(done.people)


def by_scores(folder, labels):
    rows = (f"{at},{x},{y},{at}\n" for at, x in enumerate(labels) for y in dict.fromkeys(labels))
    header = "probe_template_id,probe_subject_id,bio_ref_subject_id,score\n"
    (folder / "s.csv").write_text(header + "".join(rows), "utf-8")
    return facebench.load(folder / "s.csv").cells[0].split.census.people


WAYS = [by_arrays, by_npz, by_folder, by_enrolling, by_enrolling_twice, by_scores]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "twins", [("Ada", "ada"), ("7", "07"), ("7", "7.0"), ("A B", "A  B"), ("Al", "A\u200bl")]
)
def test_two_spellings_are_refused(way, twins, tmp_path):
    with pytest.raises(facebench.InputError, match=r"[Ss]pell"):
        way(tmp_path, np.repeat([*twins, "Zed"], 4).tolist())


@pytest.mark.parametrize("way", WAYS)
def test_an_accent_is_the_same_however_it_is_stored(way, tmp_path):
    labels = np.repeat(["Caf\u00e9", "Cafe\u0301", "Zed"], 4).tolist()
    assert way(tmp_path, labels) == ("Caf\u00e9", "Zed")


@pytest.mark.parametrize("missing", [None, np.nan, "", "  ", "NaN", "#N/A", "NA"])
def test_a_missing_label_is_refused_by_name(missing, tmp_path):
    with pytest.raises(facebench.InputError, match="image 9 has no person"):
        by_arrays(tmp_path, ["a"] * 4 + ["b"] * 4 + [missing] * 4)


@pytest.mark.parametrize("people", [("KA", "NA", "TM"), ("Bo", "Na", "Nan")])
def test_names_that_resemble_a_missing_label_are_names(people, tmp_path):
    assert by_arrays(tmp_path, np.repeat(people, 4)) == people


def grouped(names):
    return IMAGES, np.repeat([1, 2, 3], 4), np.tile(np.resize(names, 4), 3)


@pytest.mark.parametrize(
    ("names", "trained"),
    [
        (["probe", "reference"], "reference"),
        (["Test", "zz"], "zz"),
        (["eval_1", "heldOut", "queries", "studio"], "studio"),
        (["a", "testset", "train_set", "val"], "train_set"),
        (["gallery", "train"], "train"),
        (["latest", "oldest"], "latest"),
    ],
)
def test_a_group_for_testing_is_never_trained_on_by_default(names, trained):
    assert facebench.run("euclidean", grouped(names)).rows()[0]["train"] == trained


def test_groups_that_are_all_for_testing_need_a_choice():
    faces = grouped(["test1", "test2"])
    with pytest.raises(facebench.InputError, match="all for testing"):
        facebench.run("euclidean", faces)
    assert facebench.run("euclidean", faces, train="Test2").rows()[0]["group"] == "test1"


@pytest.mark.parametrize("command", [facebench.run, facebench.verify])
def test_a_split_with_no_enrolled_probe_is_refused(command):
    with pytest.raises(facebench.InputError, match="enrolls nobody who is among the probes"):
        command("euclidean", (IMAGES, np.repeat([1, 2, 3], 4), ["f"] * 8 + ["m"] * 4))


@given(
    st.lists(st.text("aB/. 0019", max_size=7) | st.sampled_from(["é2", "b", "9" * 25]), min_size=1)
)
def test_labels_are_numbered_as_natural_key_sorts_them(texts):
    for some in (texts, [text for text in texts if text.isascii() and len(text) < 9] or ["0"]):
        names, numbers = numbered(some)
        assert list(names) == sorted(set(some), key=natural_key)
        assert [names[number] for number in numbers] == some
