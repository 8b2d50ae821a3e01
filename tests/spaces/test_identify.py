import json
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import facebench
from facebench.registry.discovery import Registry
from facebench.workflows.enroll import enroll
from facebench.workflows.identify import identify
from facebench_datasets.deck import Deck


@pytest.fixture
def space(tmp_path):
    return tmp_path / "people.npz"


@pytest.fixture
def crops(tmp_path, dome, monkeypatch):
    """crops/p0/0.png to crops/p11/3.png, with known.png of p3 and stranger.png."""
    monkeypatch.chdir(tmp_path)
    for at, (image, person) in enumerate(zip(*dome(range(12)), strict=True)):
        (tmp_path / "crops" / person).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"crops/{person}/{at % 4}.png")
    Image.fromarray(dome([3], [5])[0][0]).save("known.png")
    Image.fromarray(dome([20], [5])[0][0]).save("stranger.png")


def verdicts(answers):
    return [face.verdict for face in answers.faces]


def test_distances_are_those_of_scikit_learns_pca(space, dome):
    (gallery, subjects), (probes, _) = dome(range(6)), dome(range(8), [5])
    enroll(space, dataset=(gallery, subjects), recognizer="eigen:components=7")
    pca = PCA(7, svd_solver="full").fit(gallery.reshape(24, -1) / 255)
    points = [pca.transform(each.reshape(len(each), -1) / 255) for each in (probes, gallery)]
    expected = cdist(*points).reshape(8, 6, 4).min(axis=2)
    for face, row in zip(identify(space, list(probes)).faces, expected, strict=True):
        assert list(face.ranking) == [f"p{person}" for person in np.argsort(row)]
        assert list(face.ranking.values()) == pytest.approx(np.sort(row), rel=1e-5)


def test_every_recognizer_can_be_saved_and_asked(space, dome):
    tried = []
    for entry in Registry().entries("recognizer"):
        if entry.name not in ("dlib", "embeddings", "onnx", "sklearn"):  # They need a file.
            made = enroll(space, dataset=dome(range(3), range(5)), recognizer=entry.name)
            answers = identify(space, list(dome(range(3), [5])[0]))
            assert [next(iter(face.ranking)) for face in answers.faces] == ["p0", "p1", "p2"]
            assert (answers.threshold, answers.notes) == (made.calibration.threshold, [])
            tried.append(entry.name)
    assert {"eigen", "fisher", "subspace", "euclidean", "lbph"} <= set(tried)


def test_the_command_line_names_verifies_and_refuses(crops, cli):
    assert "Enrolled, 12 people: p0 (4)" in cli("enroll people.npz crops -r fisher").out
    rows = cli("identify people.npz known.png stranger.png --top 2 --format csv").rows
    assert [row["verdict"] for row in rows] == ["p3", "p3", "unknown", "unknown"]
    assert float(rows[0]["distance"]) <= float(rows[0]["threshold"]) < float(rows[2]["distance"])
    assert "accepted" in cli("identify people.npz known.png --claim p3").out
    (row,) = json.loads(cli("identify people.npz known.png --claim p4 --format json").out)[
        "results"
    ]
    assert (row["verdict"], row["subject"]) == ("rejected", "p4")
    at_the_limit = cli(f"identify people.npz known.png --claim p4 --threshold {row['distance']}")
    assert "accepted" in at_the_limit.out
    assert cli("identify people.npz known.png -o sheet.png").status == 0
    assert Image.open("sheet.png").width > 4 * 112


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("enroll people.npz known.png", "Who is in known.png?"),
        ("enroll people.npz crops/p1/0.png --name other", "cannot show both other and p1"),
        ("enroll people.npz known.png --name unknown", "what strangers are called"),
        ("enroll people.npz known.png --name p3 --size 9x9", "Leave out --size"),
        ("enroll people.npz known.png --name new -r subspace", "subspace does not suit"),
        ("enroll people.npz known.png --name P3", "The space has p3"),
        ("enroll people.npz --remove p33", "Did you mean 'p3'?"),
        ("enroll people.npz --false-accepts 5", "between 0 and 1"),
        ("enroll known.png stranger.png --name a", "is not a face space"),
        ("enroll crops", "There is no face space"),
        ("enroll new crops", "Name it .npz"),
        ("identify people.npz known.png --claim nobody", "Unknown person"),
        ("identify people.npz known.png -o known.png", "would overwrite an input"),
        ("identify people.npz absent.png", "There is no file"),
        ("basis --space people.npz -o people.npz", "would overwrite an input"),
    ],
)
def test_a_bad_command_changes_nothing(crops, cli, tmp_path, line, message):
    enroll("people.npz", "crops", recognizer="eigen")
    before = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    done = cli(line)
    assert (done.status, {file: file.read_bytes() for file in tmp_path.glob("*.*")}) == (2, before)
    assert message in done.err


def test_people_are_named_after_folders_files_or_as_told(crops):
    enroll("people.npz", ["crops/p0", "crops/p1"], name_from="folder")
    enroll("people.npz", "stranger.png", name_from="file")
    assert enroll("people.npz", "known.png", name="Zoë").people == {
        "p0": 4, "p1": 4, "stranger": 1, "Zoë": 1,
    }  # fmt: skip
    assert list(enroll("people.npz", remove=["p0", "Zoë"]).people) == ["p1", "stranger"]


@pytest.mark.parametrize("recognizer", ["eigen", "fisher"])
def test_adding_people_equals_enrolling_them_at_once(tmp_path, space, dome, recognizer):
    whole = enroll(tmp_path / "whole.npz", dataset=dome(range(9)), recognizer=recognizer)
    first = enroll(space, dataset=dome(range(5, 9)), recognizer=recognizer)
    added = enroll(space, dataset=dome(range(6)))
    assert added.notes == ["Added 20 images, and passed over 4 that it already had."]
    assert added.people == whole.people
    assert added.calibration.threshold == pytest.approx(whole.calibration.threshold)
    assert added.calibration.threshold != pytest.approx(first.calibration.threshold)


def test_a_space_that_changed_meanwhile_is_kept(space, dome):
    class Slow(facebench.Embedder):
        def embed(self, images):
            if "p9" not in enroll(space).people:
                enroll(space, dataset=dome([9]))
            return images

    enroll(space, dataset=dome(range(2)), recognizer="euclidean")
    with pytest.raises(facebench.InputError, match="changed meanwhile"):
        enroll(space, dataset=dome([2]), recognizer=Slow())
    assert list(enroll(space).people) == ["p0", "p1", "p9"]


@pytest.mark.parametrize("learn_from", [None, range(8)])
def test_calibration_never_probes_with_what_it_was_fitted_on(space, dome, learn_from):
    gallery, subjects = dome(range(5))
    probed = []

    @dataclass
    class Spy(facebench.Recognizer):
        def fit(self, images, labels):
            return Fitted({np.rint(255 * image).astype(np.uint8).tobytes() for image in images})

    @dataclass
    class Fitted:
        trained: set

        def enroll(self, images, labels):
            self.people = labels.max() + 1
            return self

        def distances(self, probes):
            probed.append((self, {np.rint(255 * x).astype(np.uint8).tobytes() for x in probes}))
            return np.ones((len(probes), self.people))

    others = learn_from and dome(learn_from, range(7))
    enroll(space, dataset=(gallery, subjects), recognizer=Spy(), learn_from=others)
    assert not any(model.trained & probes for model, probes in probed)
    strangers = [(model, probes) for model, probes in probed if model.people == 4]
    assert set().union(*(probes for _, probes in strangers)) == {x.tobytes() for x in gallery}
    # Nor on any other picture of the stranger.
    assert {len(model.trained) for model, _ in strangers} == {7 * 7 if learn_from else 4 * 4}


def test_a_learned_space_stays_as_people_are_added(space, dome):
    before = enroll(space, dataset=dome(range(2)), learn_from=dome(range(12, 24))).space.model
    after = enroll(space, dataset=dome([2]))
    assert np.allclose(before.axes, after.space.model.axes)
    assert list(after.people) == ["p0", "p1", "p2"]


@pytest.mark.parametrize("recognizer", ["eigen", "fisher"])
def test_ten_strangers_to_the_deck_are_mostly_unknown(tmp_path, data, recognizer):
    deck = Deck(data("deck")).load()
    images, subjects, at = np.array(list(deck.images)), np.array(deck.subjects), np.arange(400)
    unknown = right = 0
    for quarter in range(4):
        stranger, space = at // 100 == quarter, tmp_path / f"{quarter}.npz"
        known = ~stranger & (at % 10 < 5)
        enroll(space, dataset=(images[known], subjects[known]), recognizer=recognizer)
        found = np.array(verdicts(identify(space, list(images[~known]))))
        unknown += np.sum(found[stranger[~known]] == "unknown")
        right += np.sum(found == subjects[~known])
    assert unknown >= 0.9 * 400
    assert right >= 0.6 * 600


def test_a_looser_rate_raises_the_threshold_and_is_remembered(space, dome):
    strict = enroll(space, dataset=dome(range(12)), recognizer="eigen").calibration
    assert enroll(space, false_accepts=0.4).calibration.threshold > strict.threshold
    assert enroll(space, dataset=dome([12])).calibration.false_accepts == 0.4


@pytest.mark.parametrize(("people", "recognizer"), [(1, "euclidean"), (2, "fisher")])
def test_without_a_threshold_it_says_so(space, dome, people, recognizer):
    enroll(space, dataset=dome(range(people)), recognizer=recognizer)
    probe = dome([0], [5])[0][0]
    answers = identify(space, probe)
    assert (verdicts(answers), answers.threshold) == (["p0"], None)
    assert "strangers cannot be told apart" in answers.notes[0]
    with pytest.raises(facebench.InputError, match="--threshold"):
        identify(space, probe, claim="p0")


def test_a_blank_is_nobody_and_a_whole_photo_is_pointed_out(space, dome):
    images, subjects = dome(range(3))
    blank = np.full((32, 28), 128, np.uint8)
    made = enroll(space, dataset=([*images, blank], [*subjects, "p0"]), recognizer="eigen")
    assert (made.people["p0"], made.notes[1]) == (4, "Passed over as blank (1): image 13.")
    answers = identify(space, [blank, np.hstack(images[:3])], threshold=1e9)
    assert verdicts(answers)[0] == "unknown"
    assert "add --find" in answers.notes[0]
    assert "image 1: it is blank" in answers.notes[1]


def test_deep_and_colour_pictures_join_a_space(space, dome):
    enroll(space, dataset=dome(range(3)), recognizer="eigen")
    (one, two), _ = dome([5, 6], [0])
    deep = np.kron(one, np.ones((3, 3))).astype(np.uint16) * 250 + 1
    enroll(space, dataset=([deep, np.dstack([two, two, two // 2])], ["deep", "colour"]))
    (face,) = identify(space, deep).faces
    assert (len(face.ranking), face.ranking["deep"]) == (5, pytest.approx(0, abs=1e-3))


def test_names_stay_text(crops, cli):
    enroll("people.npz", "crops")
    enroll("people.npz", "stranger.png", name="=[red]x\x1b")
    assert "=[red]x\\x1b" in cli("identify people.npz stranger.png").out
    assert cli("identify people.npz stranger.png --format csv").rows[0]["subject"][:2] == "'="
