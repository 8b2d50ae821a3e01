import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import facebench
from facebench import InputError
from facebench.contracts.detectors import Scenes
from support import toy_faces

COMMAND = "detect --detector facespace --faces dome:people=2 -d scenes:path=boxes.csv"
SQUARES = np.array([[20, 20, 12, 12], [70, 50, 12, 12]])


class Answering(facebench.Detector):
    window, threshold = (10, 10), 0.5

    def __init__(self, answer):
        self.answer = answer

    def fit(self, faces):
        return self

    def find(self, image, scales=None):
        return self.answer(image)


def bright_squares(image):
    labels, count = ndimage.label(image > 0.5)
    centres = ndimage.center_of_mass(image, labels, range(1, count + 1))
    return [[x - 5.5, y - 5.5, 12, 12, 1] for y, x in centres]


def detect(detector, scenes=None, **options):
    image = np.zeros((80, 100), np.uint8)
    for x, y, width, height in SQUARES:
        image[y : y + height, x : x + width] = 255
    return facebench.detect(detector, scenes or ([image], [SQUARES]), faces=toy_faces(), **options)


def test_figures_for_each_part_and_for_all():
    answer = Answering(lambda _: [[*SQUARES[0], 0.9], [0, 60, 9, 9, 0.7], [*SQUARES[1], 0.3]])
    image = toy_faces(shape=(80, 100))[0][0]
    scenes = Scenes([image, image], [SQUARES, []], groups=["faces", "walls"])
    faces, walls, pooled = detect(answer, scenes).rows()
    assert faces["ap"] == pytest.approx((1 + 2 / 3) / 2)
    assert [faces[key] for key in ("recall@0", "recall@10", "recall")] == [0.5, 1, 0.5]
    assert (walls["ap"], walls["false_alarms"]) == (None, 2)
    assert (pooled["group"], pooled["false_alarms"]) == ("all", 3)
    assert pooled["ap"] == pytest.approx((1 / 2 + 2 / 6) / 2)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda image: 1 / 0, "failed in find: ZeroDivisionError"),
        (lambda image: None, "must return rows"),
        (lambda image: [[1, 2, 3, 4]], "must return rows"),
        (lambda image: [[1, 2, 3, 4, np.nan]], "NaN"),
        (lambda image: [[1, 2, -3, 4, 5]], "empty, or outside"),
        (lambda image: [[500, 2, 3, 4, 5]], "empty, or outside"),
        (lambda image: image.fill(0), "read-only"),
    ],
)
def test_a_broken_detector_fails_only_its_own_cell(answer, message):
    results = detect([Answering(answer), Answering(bright_squares)])
    broken, sound = results.rows()
    assert (broken["status"], broken["ap"], sound["ap"]) == ("failed", None, 1)
    assert message in broken["reason"]
    assert "failed" in repr(results)
    assert len(results.charts()["precision-recall"].series) == 1


def test_a_detector_that_finds_nothing_scores_zero():
    results = detect(Answering(lambda image: []))
    assert results.rows()[0]["ap"] == 0
    assert "0 of 2 faces found" in next(results.exhibits()).pictures[0].caption


def test_every_detector_sees_the_same_noise_and_the_seed_fixes_it():
    seen = []
    watchers = [Answering(lambda image: seen.append(image) or []) for _ in range(2)]
    for seed in (0, 0, 1):
        detect(watchers, perturb="salt-pepper:density=0.5", seed=seed)
    assert [np.array_equal(image, seen[0]) for image in seen] == [True] * 4 + [False] * 2


class Flip(facebench.Perturbation):
    def apply(self, images, draws):
        return images[:, :, ::-1]

    def transform(self, shape, draws):
        return np.tile([[-1, 0, shape[2]], [0, 1, 0]], (shape[0], 1, 1))


class Shrink(facebench.Perturbation):
    def apply(self, images, draws):
        small, shrunk = images[:, ::2, ::2], np.zeros_like(images)
        shrunk[:, : small.shape[1], : small.shape[2]] = small
        return shrunk

    def transform(self, shape, draws):
        return np.tile([[0.5, 0, 0], [0, 0.5, 0]], (shape[0], 1, 1))


@dataclass
class Brighten(facebench.Perturbation):
    def apply(self, images, draws):
        return (images + 0.2).clip(0, 1)


@pytest.mark.parametrize(
    "perturb",
    [
        "shift:pixels=9",
        "rotate:degrees=25",
        "shift:pixels=7/blur/shift:pixels=7",
        Flip,
        Brighten,
    ],
)
def test_marks_follow_the_picture(perturb):
    (row,) = detect(Answering(bright_squares), perturb=perturb).rows()
    assert (row["ap"], row["marked"]) == (1, 2)


@pytest.mark.parametrize(
    ("change", "moves"),
    [
        (lambda x, draws: x[:, :, ::-1], True),
        (lambda x, draws: ndimage.affine_transform(x, [1, 0.6, 0.6], [0, 9, 9], order=1), True),
        (lambda x, draws: np.roll(x, 8, axis=2) * 0.9, True),
        (lambda x, draws: ndimage.gaussian_filter(x, [0, 2, 2]), False),
        (lambda x, draws: np.where(draws.uniform(*x.shape[1:]) < 0.8, 0, x), False),
        (lambda x, draws: 1 - x / (x.max(axis=(1, 2), keepdims=True) + 0.1), False),
    ],
)
def test_a_step_that_moves_pixels_without_saying_so_fails(change, moves):
    class Mine(facebench.Perturbation):
        def apply(self, images, draws):
            return change(images, draws)

    (row,) = detect(Answering(bright_squares), perturb=Mine).rows()
    assert (row["status"], "transform(" in row["reason"]) == ("failed" if moves else "ok", moves)


def test_marks_follow_a_zoom():
    def outlines(image):
        found = ndimage.find_objects(ndimage.label(image > 0.5)[0])
        return [[x.start, y.start, x.stop - x.start, y.stop - y.start, 1] for y, x in found]

    assert detect(Answering(outlines), perturb=Shrink).rows()[0]["ap"] == 1


def test_a_face_that_is_pushed_out_need_not_be_found():
    (row,) = detect(Answering(bright_squares), perturb="shift:pixels=35,direction=0").rows()
    assert (row["ap"], row["marked"]) == (1, 1)


@pytest.mark.parametrize(
    ("scenes", "message"),
    [
        ("dome:people=2", "not a set of photos with marked faces"),
        (([np.eye(9)], [SQUARES]), "marked outside it"),
        (([np.eye(9)], [[]]), "marks no face"),
        (([np.eye(9)], [[1, 2, 3]]), "rows of x, y, width, height"),
        (([np.eye(9)], []), "1 images, and faces for 0"),
    ],
)
def test_unusable_scenes_are_refused(scenes, message):
    with pytest.raises(InputError, match=message):
        detect(Answering(bright_squares), scenes)


def test_the_command_prints_and_exports(cli, photo):
    files = "-o r.json -o r.tex -o r.html -o r.png"
    done = cli(f"{COMMAND} --detector facespace:components=500 {files}")
    assert done.status == 0, done.err
    assert "2 faces in 1 photo" in done.out
    assert max(map(len, done.out.splitlines())) <= 80
    found, skipped = json.loads(Path("r.json").read_text())["results"]
    assert (found["detector"], found["ap"], skipped["status"]) == ("facespace", 1, "skipped")
    assert "1.000" in Path("r.tex").read_text()
    assert "envelope" in Path("r.html").read_text("utf-8")
    assert Image.open("r.png").width > 500


def test_the_picture_of_mistakes_marks_a_miss(cli, photo):
    assert cli(f"{COMMAND} --min-face 52 --plot mistakes -o m.png").status == 0
    assert (np.asarray(Image.open("m.png")) == (0, 0x72, 0xB2)).all(axis=2).sum() > 500


def test_a_saved_run_exports_the_same_figures(cli, photo):
    saved = cli(f"{COMMAND} --save kept --format csv")
    assert cli("export kept --format csv").rows == saved.rows


def test_without_scenes_it_says_what_to_give(cli):
    done = cli("detect")
    assert done.status == 2
    assert "scenes:path=" in done.err


@pytest.fixture
def photos(scene, tmp_path, monkeypatch):
    """Eight photos in two parts, ever noisier."""
    monkeypatch.chdir(tmp_path)
    rows = ["image,x,y,width,height,part"]
    for at in range(8):
        noise = np.random.default_rng(at).normal(0, 40 * at, scene[0].shape)
        Image.fromarray((scene[0] + noise).clip(0, 255).astype(np.uint8)).save(f"{at}.png")
        rows += [f"{at}.png,{x},{y},{w},{h},{'ab'[at % 2]}" for x, y, w, h in scene[1]]
    Path("boxes.csv").write_text("\n".join(rows))
    return "detect --detector facespace -d scenes:path=boxes.csv --format csv --metric ap"


def test_workers_and_the_cache_give_the_serial_rows(cli, photos):
    line = f"{photos} --perturb none --perturb shift/gaussian --repeats 2"
    serial = cli(f"{line} --no-cache")
    assert cli(f"{line} --jobs 3 --timeout 60").rows == serial.rows
    again = cli(line)
    assert (again.rows, "2 of 2 results came from the cache" in again.err) == (serial.rows, True)
    once = cli(photos).rows[-1]
    clean = serial.rows[2]
    assert (clean["marked"], clean["ap"], clean["recall@10"]) == (
        "32",
        once["ap"],
        once["recall@10"],
    )
    assert float(clean["ap_low"]) == pytest.approx(float(once["ap_low"]))
    assert 0 < float(once["ap_low"]) < float(once["ap"]) < float(once["ap_high"]) <= 1


def test_a_hanging_detector_times_out(cli, photos, write_plugin):
    code = "class Slow(facebench.Detector):\n  def fit(self, faces): time.sleep(600)"
    done = cli(f"{photos} --detector slow --timeout 3 --plugin", write_plugin(code, "detector"))
    assert [row["status"] for row in done.rows[2::3]] == ["ok", "failed"]


def test_any_metric_comes_from_a_saved_run(cli, photos):
    direct = cli(f"{photos} --metric recall@5 --save kept").rows
    assert cli(f"{photos} --save plain").status == 0
    assert cli("export plain --format csv --metric ap --metric recall@5").rows == direct
