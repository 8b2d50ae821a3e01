"""`--detector` on `run` and `verify`: faces are found, aligned, and counted when they are not."""

import sys

import cloudpickle
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.transform import SimilarityTransform

import facebench
from facebench.io import cache
from facebench.samples.alignment.warp import Warp

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import it.

PEOPLE, EACH, SIDE = 4, 4, 40
PLUGINS = """
import facebench
from scipy import ndimage

class Patches(facebench.Detector):
    cached = True
    window, threshold = (8, 8), 0

    def fit(self, faces):
        return self

    def find(self, image, scales=None):
        print("searched")
        found = ndimage.find_objects(ndimage.label(image > 0.1)[0])
        return [[x.start, y.start, x.stop - x.start, y.stop - y.start, 1] for y, x in found]

class Slow(facebench.Embedder):
    cached = True

    def embed(self, images):
        print("embedded\\n" * len(images))
        return images.reshape(len(images), -1)

@facebench.hookimpl
def facebench_detectors():
    return {"patches": Patches}

@facebench.hookimpl
def facebench_recognizers():
    return {"slow": Slow}
"""


class Patches(facebench.Detector):
    """Whatever is not black is a face."""

    window, threshold = (8, 8), 0

    def fit(self, faces):
        return self

    def find(self, image, scales=None):
        found = ndimage.find_objects(ndimage.label(image > 0.1)[0])
        return [[x.start, y.start, x.stop - x.start, y.stop - y.start, 1] for y, x in found]


def face(person, shot):
    pattern = np.random.default_rng(person).integers(60, 230, (5, 5)).repeat(8, 0).repeat(8, 1)
    noise = np.random.default_rng((person, shot)).integers(-20, 20, pattern.shape)
    return (pattern + noise).astype(np.uint8)


def photo(person, shot):
    """The face lies at a place of its own, in a photo of a size of its own."""
    x, y, more = np.random.default_rng((person, shot, 1)).integers(30, 60, 3)
    pixels = np.zeros((120, 110 + more), np.uint8)
    pixels[y : y + SIDE, x : x + SIDE] = face(person, shot)
    return pixels


@pytest.fixture
def photos(tmp_path):
    for person, shot in np.ndindex(PEOPLE, EACH):
        (tmp_path / f"photos/p{person}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo(person, shot)).save(tmp_path / f"photos/p{person}/{shot + 1}.png")
    return tmp_path / "photos"


def blank(path, level=0):
    Image.fromarray(np.full((90, 90), level, np.uint8)).save(path)


def run(photos, recognizer="euclidean", **options):
    options = {"detector": Patches(), "size": "20x20", "train": 2} | options
    return facebench.run(recognizer, f"folder:path={photos}", **options)


def counts(results, *columns):
    return [tuple(row[x] for x in columns) for row in results.rows()]


def test_it_is_an_axis_and_none_is_the_default(photos):
    without, found = run(photos, detector=["none", Patches()]).rows()
    assert (without["detector"], found["errors"], found["probes"]) == ("", 0, 8)
    assert without["errors"] > 0
    assert run(photos, detector=None).rows() == [without]


class Choosy(facebench.Recognizer):
    def fit(self, images, labels):
        assert images.any(axis=(1, 2)).all()
        return self

    def enroll(self, images, labels):
        self.means = np.array([images[labels == x].mean(0) for x in range(labels.max() + 1)])
        return self

    def distances(self, probes):
        assert probes.any(axis=(1, 2)).all()
        return np.abs(probes[:, None] - self.means).mean(axis=(2, 3))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_blank_a_group_and_a_sideways_photo_end_in_the_right_count(photos, jobs):
    blank(photos / "p0/5.png")
    group = np.zeros((200, 300), np.uint8)
    group[80:120, 130:170], group[5:50, 5:50] = face(1, 9), 200
    group[150:190, 250:290] = face(2, 9)
    Image.fromarray(group).save(photos / "p1/5.png")
    turned = Image.Exif()
    turned[274] = 6
    Image.fromarray(np.rot90(photo(2, 8))).save(photos / "p2/5.jpg", exif=turned, quality=98)
    results = run(photos, ["euclidean", "eigen", "lbph:grid=2", Choosy()], jobs=jobs)
    assert counts(results, "status", "probes", "errors", "failed") == [("ok", 11, 1, 1)] * 4
    with pytest.warns(UserWarning, match="pictures of faces"):
        results.export(photos.parent / "misses.png", plot="mistakes")
    listed = results.viewed(table="mistakes").records()
    assert {(x["probe"], x["rank"]) for x in listed} == {("p0/5.png", "failed")}


@pytest.mark.parametrize("recognizer", ["euclidean", "nearest", Choosy()])
def test_a_person_with_no_face_in_the_gallery_stays_in_the_count(photos, recognizer, tmp_path):
    blank(photos / "p1/1.png")
    blank(photos / "p1/2.png", 1)
    blank(photos / "p2/1.png", 2)
    results = run(photos, recognizer)
    assert counts(results, "probes", "errors", "unenrolled", "failed") == [(8, 2, 0, 0)]
    assert "3 gallery images could not be enrolled" in results.cells[0].reason
    with pytest.warns(UserWarning, match="pictures of faces"):
        results.export(tmp_path / "report.html")


def test_no_face_at_all_is_no_figure(photos):
    class Blind(Patches):
        threshold = 2

    (row,) = run(photos, detector=Blind()).rows()
    assert (row["status"], "no face" in row["reason"]) == ("skipped", True)


def test_a_detector_that_raises_fails_only_its_own_cells(photos):
    class Broken(Patches):
        def find(self, image, scales=None):
            raise OSError("lens cap")

    assert counts(run(photos, detector=[Broken(), Patches()]), "status") == [("failed",), ("ok",)]


@pytest.mark.parametrize("recognizer", ["euclidean", "eigen:components=3"])
def test_a_pair_without_a_face_is_rejected_and_counted(photos, tmp_path, recognizer):
    blank(photos / "p0/4.png")
    folds = [f"p{a} 1 2\np{a} 3 4\np{a} 1 p{b} 1\np{b} 2 p{a} 4\n" for a, b in ((0, 1), (2, 3))]
    (tmp_path / "pairs.txt").write_text("2 2\n" + "".join(folds))
    spec, pairs = f"folder:path={photos}", tmp_path / "pairs.txt"
    results = facebench.verify(recognizer, spec, detector=Patches(), pairs=pairs)
    assert counts(results, "mated", "non_mated", "failed") == [(4, 4, 2)]
    assert np.isinf(results.cells[0].distances).tolist() == [0, 1, 0, 1, 0, 0, 0, 0]


def test_landmarks_take_a_face_to_its_recognizers_frame(photos):
    class Cornered(Patches):
        def landmarks(self, image, box):
            x, y, width, height = box[:4]
            return {"a": (x, y), "b": (x + width - 1, y + height - 1), "unused": (0, 0)}

    class Framed(facebench.Embedder):
        colour = True
        frame = facebench.Frame((SIDE, SIDE), {"a": (0, 0), "b": (SIDE - 1, SIDE - 1)})

        def embed(self, images):
            return images

    (cell,) = run(photos, Framed(), detector=Cornered()).cells
    assert np.array_equal(np.rint(255 * cell.images.gallery(np.array([5]))[0, ..., 1]), face(1, 1))
    assert "of its own, at 40x40" in cell.reason


def test_the_fit_is_scikit_images():
    ours, theirs = np.random.default_rng(0).uniform(0, 100, (2, 5, 2))
    theirs = theirs / 9 + ours @ [[1.2, 0.4], [-0.4, 1.2]]
    warp = Warp.fitted(facebench.Frame((9, 9), dict(enumerate(ours))), dict(enumerate(theirs)))
    expected = SimilarityTransform.from_estimate(ours + 0.5, theirs + 0.5).params
    assert [warp.step, warp.corner] == pytest.approx(expected[0, ::2] + 1j * expected[1, ::2])


def test_align_writes_the_crops_that_run_uses(photos, tmp_path):
    blank(photos / "p3/5.png")
    done = facebench.align(photos, output=tmp_path / "crops", detector=Patches(), size="20x20")
    assert [each.name for each in done.without_eyes] == ["photos/p3/5.png"]
    used = run(photos).cells[0].images.gallery(np.array([6]))[0]
    assert np.array_equal(np.rint(255 * used), Image.open(tmp_path / "crops/p1/3.png"))
    assert facebench.preview("p3/5.png", f"folder:path={photos}", detector=Patches()).width > 160


def test_a_slow_step_runs_once_for_all_protocols(photos, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(cache, "_SLOW_SECONDS", 0)
    (tmp_path / "mine.py").write_text(PLUGINS)

    def done(recognizer="slow", **options):
        results = run(
            photos, recognizer, detector="patches", plugin=tmp_path / "mine.py", **options
        )
        said = "".join(capfd.readouterr())
        return results.rows(), said.count("searched"), said.count("embedded")

    assert done(["slow", "euclidean"], size=["20x20", "24x24"])[1] == 16
    rows, searched, embedded = done(train=3, cache=False)
    assert done(train=3) == (rows, searched - 16, embedded - 16)  # Spot checks remain.
    Image.fromarray(photo(0, 7)).save(photos / "p0/4.png")
    assert done(train=3)[1:] == (1, embedded - 15)


def test_photos_that_no_pair_names_are_not_searched(photos, tmp_path):
    (photos / "p0/1.png").write_text("damaged")
    (tmp_path / "pairs.txt").write_text("p1 1 2\np1 1 p2 1\n")
    spec, pairs = f"folder:path={photos}", tmp_path / "pairs.txt"
    results = facebench.verify("euclidean", spec, detector=Patches(), pairs=pairs)
    assert counts(results, "status", "eer") == [("ok", 0)]


def test_a_space_cuts_new_photos_as_it_cut_the_enrolled(photos, tmp_path, cli):
    blank(photos / "p0/5.png")
    (tmp_path / "mine.py").write_text(PLUGINS)
    space, plugin, new = tmp_path / "s.npz", tmp_path / "mine.py", tmp_path / "new"
    done = cli("enroll --detector patches -r euclidean --plugin", plugin, space, photos)
    assert "No face was found in (1): photos/p0/5.png" in done.err
    new.mkdir()
    Image.fromarray(np.hstack([photo(3, 9), photo(1, 9), photo(7, 9)])).save(new / "three.png")
    Image.fromarray(photo(2, 9)).save(new / "one.png")

    def verdicts(**options):
        return [x.verdict for x in facebench.identify(space, new, plugin=plugin, **options).faces]

    assert verdicts() == ["p2", "p1"]
    assert verdicts(find=True) == ["p2", "p3", "p1", "unknown"]
    for command, more in ("enroll", photos), ("identify", new):
        other = cli(f"{command} --detector hog --plugin", plugin, space, more)
        assert (other.status, "were cut by patches" in other.err) == (2, True)
    assert "cut by patches" in cli("enroll --remove p0", space).out
    named = tmp_path / "named"
    assert cli("identify --plugin", plugin, space, new, new / "one.png", "-o", named).status == 0
    assert cli("identify --find --plugin", plugin, space, new, "-o", named).status == 0
    assert sorted(path.name for path in named.iterdir()) == ["one.png", "three.png"]
    (new / "one.png").unlink()
    assert cli("identify --find --plugin", plugin, space, new, "-o", named).status == 0
    assert [path.name for path in named.iterdir()] == ["three.png"]


def test_a_space_of_plain_crops_takes_no_detector(photos, tmp_path):
    facebench.enroll(tmp_path / "s.npz", photos, recognizer="euclidean")
    with pytest.raises(facebench.InputError, match="not cut by a detector"):
        facebench.enroll(tmp_path / "s.npz", photos, detector=Patches())


def test_a_saved_run_never_shows_whole_photos_as_its_crops(photos, tmp_path):
    run(photos).save(tmp_path / "found")
    with pytest.warns(UserWarning, match="pictures of found are left out: a detector cut"):
        assert facebench.load(tmp_path / "found", images=True).cells[0].images is None
    run(photos, detector=None).save(tmp_path / "whole")
    assert facebench.load(tmp_path / "whole", images=True).cells[0].images
