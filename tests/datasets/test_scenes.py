import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from facebench import InputError
from facebench_datasets.scenes import SceneFiles

HEADER = "image,x,y,width,height\n"
FACE = "10 10 20 10 15 15 11 20 15 21 19 20"


def load(text, name="marks.csv", part=(), **parameters):
    Path(name).write_text(text, "utf-8")
    return SceneFiles(Path(name), part, **parameters).load()


@pytest.mark.parametrize(
    ("source", "part", "photos", "faces"),
    [
        ("mit-cmu", (), 65, 326),
        ("mit-cmu/ground_truth.txt", ("test",), 42, 169),
        ("mit-cmu", ("test-low",), 23, 157),
        ("dlib", (), 9, 43),
        ("dlib/training.xml", (), 4, 18),
        ("course/group/boxes.csv", (), 17, 68),
    ],
)
def test_real_sets(data, source, part, photos, faces):
    scenes = SceneFiles(data(source), part).load()
    assert (len(scenes.images), sum(map(len, scenes.faces))) == (photos, faces)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "photo.png,1.5,2,30,40\n",
        "\ufeffMy faces\n\nFile;Top;Left;W;H\nphoto.png;2;1,5;30;40\n;;;;\n",
        "filename,width,height,xmin,ymin,xmax,ymax\n.\\photo.png,200,130,1.5,2,31.5,42\n",
        "image,x,y,w,h,xmin,ymin,xmax,ymax\nphoto.png,1.5,2,30,40,1.5,2,31.5,42\n",
    ],
)
def test_a_csv_as_people_save_it(photo, text):
    assert load(text).faces[0].tolist() == [[1.5, 2, 30, 40]]


def test_a_csv_with_parts_ignored_boxes_and_an_empty_photo(photo):
    shutil.copy(photo, "wall.png")
    text = "image,x,y,w,h,part,ignore\nphoto.png,1,2,3,4,a\nphoto.png,5,6,7,8,a,1\nwall.png,,,,,b\n"
    scenes = load(text)
    assert [len(faces) for faces in scenes.faces] == [1, 0]
    assert scenes.ignored[0].tolist() == [[5, 6, 7, 8]]
    assert scenes.groups == ["a", "b"]
    assert load(text, part=("b",)).names == ["wall.png"]
    with pytest.raises(InputError, match="Choose from: a, b"):
        load(text, part=("c",))


def test_imglab(photo):
    box = "<box top='2' left='{}' width='3' height='4' {}/>"
    boxes = box.format(1, "") + box.format(9, "ignore='1'")
    text = f"<dataset><images><image file='photo.png'>{boxes}</image></images></dataset>"
    scenes = load(text, "marks.xml")
    assert scenes.faces[0].tolist() == [[1, 2, 3, 4]]
    assert scenes.ignored[0].tolist() == [[9, 2, 3, 4]]


def test_landmarks_find_their_photos_and_count_the_unlisted_as_empty(photo):
    for name in ("a/one.png", "b/one.png", "b/wall.png"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(photo, name)
    scenes = load(f"# Comment\na\n  one.png {FACE}\nb\n\tone.png\t{FACE}\n", "truth.txt")
    assert scenes.names == ["a/one.png", "b/one.png", "b/wall.png"]
    assert [faces.shape for faces in scenes.faces] == [(1, 6, 2), (1, 6, 2), (0, 4)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.csv", HEADER + "gone.png,1,2,3,4", "line 2: 1 photo cannot be found: gone.png"),
        ("m.csv", HEADER + "photo.png,1,2,,4", "line 2: width must be a number"),
        ("m.csv", HEADER + "photo.png,.1,.2,.3,.4", "line 2: .*in pixels"),
        ("m.csv", HEADER + "photo.png,1,2,3,4\n" * 2, "one face of photo.png twice"),
        ("m.csv", HEADER + "photo.png,1,2,3,4\nphoto.png", "line 3: .* no face .* one on line 2"),
        ("m.csv", HEADER + "photo.png,200,2,3,4", "line 2: the box at 200, 2 is outside"),
        ("m.csv", "file,x,y,w,h,xmax,ymax\nphoto.png,1,2,9,9,31,42", "line 2: .* 9x9, the size"),
        ("m.csv", "file,x,y,w,h,left\nphoto.png,1,2,9,9,5", "'x' and 'left', .* on line 2"),
        ("m.csv", "file,path,x,y,w,h\nphoto.png,b,1,2,9,9", "image=file or image=path"),
        (
            "m.csv",
            "file,x,y,w,h,part\nphoto.png,1,2,3,4,a\nphoto.png,5,6,7,8,b",
            "line 3: photo.png is named twice.* on line 2",
        ),
        (
            "m.csv",
            "file,x,y,w,h,ignore\nphoto.png,1,2,3,4\nphoto.png,1,2,3,4,1",
            "line 3: .* twice, here and on line 2",
        ),
        ("m.csv", HEADER, "names no photos"),
        ("m.csv", "image,x,y\nphoto.png,1,2", "width and height"),
        ("m.xml", "<dataset><images>", "Cannot read m.xml as imglab XML"),
        ("m.xml", "<annotation/>", "not imglab XML"),
        ("m.xml", "<a><images><image file='photo.png'><box/></image></images></a>", "'left'"),
        ("m.txt", f"photo.png {FACE}\nphoto.png 1 2", "line 2: a face is"),
    ],
)
def test_bad_marks_are_refused_with_the_cause(photo, name, text, message):
    with pytest.raises(InputError, match=message):
        load(text, name)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "dtype"), [("a.jpg", "u1"), ("a.png", "u1"), ("a.tif", "u1"), ("a.tif", "u2")]
)
def test_imglab_marks_the_stored_pixels_and_a_csv_the_upright_ones(photo, orientation, name, dtype):
    stored = np.kron(np.arange(6).reshape(2, 3) * 32, np.ones((8, 8))).astype(dtype)
    image = Image.fromarray(stored)
    image.getexif()[274] = orientation
    image.save(name, exif=image.getexif())
    upright = np.asarray(ImageOps.exif_transpose(image))
    box = "<box top='2' left='1' width='3' height='4'/>"
    imglab = f"<dataset><images><image file='{name}'>{box}</image></images></dataset>"
    csv = f"{HEADER}{name},1,2,3,4"
    for scenes, pixels, note in (
        (load(imglab, "marks.xml"), stored, "1 photo read as stored"),
        (load(imglab, "marks.xml", marked_on="upright"), upright, "1 photo turned upright"),
        (load(csv), upright, "1 photo turned upright"),
        (load(csv, marked_on="stored"), stored, "1 photo read as stored"),
    ):
        assert np.array_equal(scenes.images[0], pixels)
        assert scenes.faces[0].tolist() == [[1, 2, 3, 4]]
        assert [each[: len(note)] for each in scenes.notes] == [note] * (orientation > 1)
