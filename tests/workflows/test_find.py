import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facebench.images import read_image
from facebench.scanning import overlaps
from facebench.tasks.detection.metrics import match_boxes
from facebench_datasets.scenes import SceneFiles

FIND = "find --detector facespace --faces dome:people=2"
COLUMNS = ("x", "y", "width", "height", "score")


def boxes(done, image=None):
    assert done.status == 0, done.err
    rows = [x for x in json.loads(done.out)["results"] if image in (None, Path(x["image"]).name)]
    return np.array([[row[column] for column in COLUMNS] for row in rows]).reshape(-1, 5)


def test_with_no_options_it_marks_the_class_photos_and_not_the_house(cli, data):
    folder = data("course") / "group"
    scenes, done = SceneFiles(folder / "boxes.csv").load(), cli("find --format json", folder)
    pairs = zip(scenes.names, scenes.faces, strict=True)
    taken = np.concatenate([match_boxes(boxes(done, name), faces) for name, faces in pairs])
    assert (taken >= 0).sum() >= 64
    assert (taken < 0).sum() <= 4
    assert not len(boxes(done, "house.tga"))
    assert "house.tga" in done.err


def test_marks_the_faces_best_first_and_draws_them(cli, photo, scene):
    found = boxes(cli(f"{FIND} photo.png --format json -o marked.png --heatmap heat.png"))
    assert sorted(match_boxes(found, scene[1])) == [0, 1]
    assert found[0, 4] > found[1, 4]
    x, y, width, height = found[0, :4].astype(int)
    marked, heat = read_image(Path("marked.png")), read_image(Path("heat.png")).sum(axis=2)
    assert marked[y + height // 2, x].tolist() == [0, 0x9E, 0x73]
    assert marked[0, 0].tolist() == [scene[0][0, 0]] * 3
    assert heat[y + height // 2, x + width // 2] == heat.max()


def test_mark_threshold_scale_and_min_face(cli, photo, scene):
    def run(options):
        return boxes(cli(f"{FIND} photo.png --format json {options}"))

    assert len(run("--mark 5")) == 5
    assert len(run("--threshold 99")) == 0
    assert match_boxes(run("--min-face 52"), scene[1]).tolist() == [0]
    rows = cli(f"{FIND} photo.png --format csv --mark 9 --scale 0.5..0.56+0.02").rows
    assert {round(float(row["scale"]), 2) for row in rows} <= {0.5, 0.52, 0.54, 0.56}
    assert len(rows) == 9


def test_crops_keep_their_folders_and_the_rest_are_listed(cli, photo, scene):
    for name in ("ann/1.png", "ann/1.bmp", "bob/old/1.png"):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(photo).save(Path("in", name))
    Image.new("L", (90, 90), 200).save("in/bob/blank.png")
    Path("in/bob/torn.png").write_bytes(photo.read_bytes()[:99])
    done = cli(f"{FIND} in --crop --size 20x24 -o out")
    written = sorted(path.relative_to("out").as_posix() for path in Path("out").rglob("*.png"))
    assert written == ["ann/1.bmp.png", "ann/1.png.png", "bob/old/1.png"]
    assert Image.open("out/bob/old/1.png").size == (20, 24)
    assert done.status == 1
    for words in ("No face in 1 of 5 photos", "blank.png: it is blank", "torn.png", "2 faces"):
        assert words in done.err


def test_a_crop_is_the_pixels_of_its_box(cli, photo, scene):
    found = boxes(cli(f"{FIND} photo.png --crop --mark 2 -o face.png --format json"))
    for number, (x, y, width, height) in enumerate(found[:, :4].astype(int), 1):
        expected = scene[0][y : y + height, x : x + width]
        np.testing.assert_array_equal(read_image(Path(f"face-{number}.png")), expected)


def test_a_phone_photo_is_turned_upright_and_boxes_are_in_its_own_pixels(cli, photo, scene):
    exif = Image.Exif()
    exif[0x0112] = 6
    large = Image.open(photo).resize((4400, 2860)).transpose(Image.Transpose.ROTATE_90)
    large.save("phone.jpg", exif=exif)
    done = cli(f"{FIND} phone.jpg --mark 2 --format json")
    assert overlaps(boxes(done), 22 * scene[1]).max(axis=0).min() > 0.7
    assert "--min-face" in done.err


@pytest.mark.parametrize("detector", ["facespace", "hog"])
def test_tiny_and_blank_photos_get_a_clear_answer_even_with_mark(cli, photo, detector):
    Image.open(photo).resize((12, 9)).save("tiny.png")
    Image.new("RGB", (300, 200), "navy").save("blank.png")
    done = cli(f"find tiny.png blank.png --detector {detector} --mark 3 --heatmap heat")
    assert done.status == 0
    assert "0 faces in 2 photos" in done.out
    assert "tiny.png: at 12x9 it is smaller than" in done.err
    assert "blank.png: it is blank" in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("photo.png -o photo.png", "would overwrite an input"),
        ("photo.png --crop -o .", "would overwrite an input"),
        ("photo.png -o a.png --heatmap a.png", "Two outputs"),
        (". --crop", "Name a folder outside it"),
        ("photo.png copy.png -o a.png", "Name a folder"),
        ("photo.png -o a.xyz", "Cannot write a picture"),
        ("gone.png", "no file or folder"),
        ("boxes.csv", "boxes.csv"),
        ("photo.png --mark 0", "--mark must be"),
        ("photo.png --mark 1 --threshold 1", "not both"),
        ("photo.png --scale 0", "above 0"),
        ("photo.png --scale 50", "megapixels"),
        ("photo.png --scale 1 --min-face 30", "not both"),
        ("photo.png --size 9x9", "needs --crop"),
    ],
)
def test_bad_usage_is_refused_and_nothing_is_written(cli, photo, options, message):
    shutil.copy(photo, "copy.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli(f"{FIND} {options}")
    assert done.status == 2
    assert message in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
