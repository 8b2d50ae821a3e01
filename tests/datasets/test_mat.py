import struct

import numpy as np
import pytest
from scipy.io import savemat

from facebench import InputError
from facebench.images import resize, to_unit
from support import toy_faces

IMAGES, LABELS = toy_faces(people=4, each=5, shape=(12, 10))
COLUMNS = IMAGES.transpose(0, 2, 1).reshape(20, -1)
BY_PERSON = IMAGES.reshape(4, 5, 12, 10)
COLOUR = np.repeat(IMAGES[..., None], 3, axis=3)


def cells(items, shape=(-1, 1)):
    array = np.empty(len(items), object)
    for at, item in enumerate(items):
        array[at] = item
    return array.reshape(shape)


@pytest.fixture
def read(loaded, tmp_path):
    def saved(variables, options="", name="faces.mat"):
        path = tmp_path / name
        np.savez(path, **variables) if name.endswith("npz") else savemat(path, variables)
        return loaded(f"mat:path={path}{options and ','}{options}")

    return saved


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"fea": COLUMNS, "gnd": LABELS}, "shape=10x12"),
        ({"fea": COLUMNS.T / 255, "who": LABELS + 1.0, "index": np.arange(20)}, "shape=10x12"),
        ({"fea": COLUMNS.T * 1.0}, "shape=10x12,per-person=5"),
        ({"fea": IMAGES.reshape(20, -1), "gnd": LABELS}, "shape=10x12,order=rows"),
        ({"x": IMAGES * np.uint16(257), "y": LABELS, "pose": np.arange(20) % 5}, ""),
        ({"x": IMAGES.transpose(1, 2, 0), "names": [f"name {x}" for x in LABELS]}, ""),
        ({"x": IMAGES.T, "y": cells([f"n{x}" for x in LABELS])}, "shape=10x12"),
        ({"x": COLOUR.transpose(1, 2, 3, 0), "y": LABELS}, ""),
        ({"x": IMAGES[:, None], "y": LABELS}, ""),
        ({"x": BY_PERSON.transpose(2, 3, 1, 0)}, "per-person=5"),
        ({"x": COLUMNS.reshape(4, 5, -1).T}, "per-person=5,shape=10x12"),
        ({"x": cells(IMAGES), "y": LABELS}, ""),
        ({"x": cells(COLUMNS), "y": LABELS}, "shape=10x12"),
        ({"x": cells(IMAGES, (4, 5)).T}, "per-person=5"),
        ({"x": cells(BY_PERSON.transpose(0, 2, 3, 1))}, ""),
        ({"set": {"images": IMAGES, "labels": LABELS}}, ""),
        ({"a": IMAGES, "b": IMAGES[:, ::2], "y": LABELS, "class": LABELS % 2}, "images=a,labels=y"),
        ({"x": IMAGES / 127.5 - 1, "y": LABELS}, "black=-1,white=1"),
    ],
)
def test_every_layout_gives_the_same_faces(read, variables, options):
    found = read(variables, options)
    assert np.array_equal(found.pixels, IMAGES)
    assert np.array_equal(found.census.labels, LABELS)


def test_numpy_flattens_by_rows(read):
    variables = {"data": IMAGES.reshape(20, -1), "target": LABELS, "day": np.arange(20) % 2}
    found = read(variables, "shape=10x12,groups=day", "faces.npz")
    assert np.array_equal(found.pixels, IMAGES)
    assert found.census.group_names == ("0", "1")
    with pytest.raises(InputError, match="Object arrays cannot be loaded"):
        read({"x": cells(IMAGES)}, name="pickled.npz")


def test_matlab_73_cells_and_text(loaded, tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "faces.mat", "w", userblock_size=512) as file:
        refs = [file.create_dataset(f"#refs#/{n}", data=x.T).ref for n, x in enumerate(IMAGES)]
        file.create_dataset("faces", data=[refs], dtype=h5py.ref_dtype)
        file["names"] = np.array([[ord("é")] * 20, LABELS + ord("a")], np.uint16)
        file["names"].attrs["MATLAB_class"] = np.bytes_("char")
    found = loaded(f"mat:path={tmp_path}/faces.mat")
    assert np.array_equal(found.pixels, IMAGES)
    assert found.census.people == ("éa", "éb", "éc", "éd")


def test_one_scale_serves_the_whole_set(read):
    unit = IMAGES / np.linalg.norm(IMAGES * 1.0, axis=(1, 2), keepdims=True)
    assert to_unit(read({"x": unit, "y": LABELS}).pixels) == pytest.approx(unit / unit.max())
    dim = np.concatenate([IMAGES[:1] / 300, IMAGES[1:]])
    assert to_unit(read({"x": dim, "y": LABELS}).pixels) == pytest.approx(dim / 255)
    ringing = read({"x": IMAGES / 250 - 0.01, "y": LABELS})
    assert to_unit(ringing.pixels) == pytest.approx((IMAGES / 250 - 0.01).clip(0, 1))
    assert "are clipped" in ringing.census.notes[1]


@pytest.mark.parametrize(
    ("variables", "options", "message"),
    [
        ({"x": COLUMNS, "y": LABELS}, "", "Add shape="),
        ({"x": COLUMNS, "y": LABELS}, "shape=9x9", "cannot be read as images with 20 labels and"),
        ({"x": IMAGES}, "", "per-person=N.*labels=NAME"),
        ({"x": IMAGES}, "per-person=7", "per-person=7"),
        ({"x": IMAGES}, "per-person=5", "10 images .axes=hwn. or 20 images .axes=nhw"),
        ({"x": IMAGES, "y": LABELS[1:]}, "per-person=5", "19 labels"),
        ({"x": IMAGES, "y": LABELS}, "per-person=4", "do not give per-person=4"),
        ({"a": IMAGES, "b": IMAGES, "y": LABELS}, "", r"a \(20x12x10\), b .* images=NAME"),
        ({"x": IMAGES, "a": LABELS, "b": LABELS % 2}, "", "a, b. Choose one with labels="),
        ({"x": IMAGES, "gnd": LABELS}, "labels=gdn", "Did you mean 'gnd'"),
        ({"y": LABELS}, "", "has no images"),
        ({"x": IMAGES - 128.0, "y": LABELS}, "", "black=-128,white=127"),
        ({"x": np.where(IMAGES == 255, np.nan, IMAGES), "y": LABELS}, "", "holds NaN"),
    ],
)
def test_what_the_file_leaves_open_is_asked_for(read, variables, options, message):
    with pytest.raises(InputError, match=message):
        read(variables, options)


def test_real_faces_are_never_folded_wrongly(read, deck):
    labels = np.arange(400) // 10
    square = np.array([resize(image, (32, 32)) for image in deck])
    for faces in (deck, square):
        assert np.array_equal(read({"x": faces.reshape(400, -1), "y": labels}).pixels, faces)
    # 1,600 values, but not a square.
    tall = {"x": np.array([resize(image, (32, 50)).T.ravel() for image in deck]), "y": labels}
    for options in ("", "shape=50x32", "shape=40x40"):
        with pytest.raises(InputError, match="suggest shape=32x50"):
            read(tall, options)
    assert read(tall, "shape=32x50").census.size == "32x50"


@pytest.mark.parametrize("name", ["ORL_columns.mat", "ORL_cells.mat"])
def test_the_orl_editions_are_deck(loaded, data, deck, name):
    for dataset in ("mat", "deck"):
        found = loaded(f"{dataset}:path={data('mat') / name}")
        assert np.array_equal(found.pixels, deck)
        assert found.census.digest == loaded("deck").census.digest


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("ORL_XY.mat", 400),
        ("ORL_32x32.mat", 400),
        ("olivettifaces.mat,per-person=10", 400),
        ("YaleB_32x32.mat", 2414),
    ],
)
def test_the_shrunk_editions_are_upright(loaded, data, name, count):
    pixels = loaded(f"mat:path={data('mat') / name}").pixels
    mean = resize(to_unit(pixels).mean(axis=0), (32, 32))
    real = to_unit(loaded(f"yaleb:people=3,path={data('yaleb')}").pixels).mean(axis=0)
    turns = [mean, mean.T, mean[::-1], mean.T[::-1]]
    rows = [np.corrcoef(x.ravel(), resize(real, (32, 32)).ravel())[0, 1] for x in turns]
    assert (len(pixels), np.argmax(rows)) == (count, 0)


COUNTS = [6, 4, 5, 5]


@pytest.mark.parametrize("name", ["nfaces", "n_per_class"])
@pytest.mark.parametrize(
    ("images", "options"),
    [(COLUMNS.T, ",shape=10x12"), (cells(IMAGES), ""), (IMAGES.transpose(1, 2, 0), "")],
)
def test_counts_a_person(read, name, images, options):
    variables = {"x": images, name: np.array(COUNTS, float), "pose": np.arange(20) % 3, "n": 12}
    found = read(variables, f"labels={name}{options}")
    assert np.array_equal(found.pixels, IMAGES)
    assert found.census.labels.tolist() == np.repeat(range(4), COUNTS).tolist()
    for other in ("images=x", "per-person=5"):
        with pytest.raises(InputError, match=f"adds up to 20.*labels={name}"):
            read(variables, other + options)


def test_counts_as_long_as_an_axis_are_not_taken_for_labels(read):
    variables = {"x": IMAGES.transpose(1, 2, 0), "nfaces": [2] * 8 + [1] * 4}
    with pytest.raises(InputError, match="labels=nfaces"):
        read(variables)
    with pytest.raises(InputError, match="may label 12 images or count 20"):
        read(variables, "labels=nfaces")
    assert np.array_equal(read(variables, "labels=nfaces,shape=10x12").pixels, IMAGES)
    stacks = {"x": cells(BY_PERSON.transpose(0, 2, 3, 1)), "per_class": [5] * 4}
    for options in ("", "labels=per_class"):
        assert np.array_equal(read(stacks, options).census.labels, LABELS)


@pytest.mark.parametrize(
    ("first", "second"),
    [(np.repeat([1, 2, 3, 4], 3), np.repeat([1, 2, 3, 4], 2)), ([3] * 4, [2] * 4)],
)
def test_a_file_with_its_own_split(read, first, second):
    train, test = BY_PERSON[:, :3].reshape(-1, 12, 10), BY_PERSON[:, 3:].reshape(-1, 12, 10)
    variables = {"Train": cells(train), "Test": cells(test * 1.0), "cTrain": first, "cTest": second}
    options = "images=Train,labels=cTrain,test-images=Test,test-labels=cTest"
    for partial in ("", "images=Train,test-images=Test"):
        with pytest.raises(InputError, match=options):
            read(variables, partial)
    found = read(variables, options)
    assert np.array_equal(found.pixels, [*train, *test])
    assert found.census.labels.tolist() == [*np.repeat(range(4), 3), *np.repeat(range(4), 2)]
    groups = [found.census.group_names[at] for at in found.census.groups]
    assert groups == ["train"] * 12 + ["test"] * 8
    with pytest.raises(InputError, match="different scales"):
        read(variables | {"Test": cells(test / 255)}, options)
    with pytest.raises(InputError, match="do not number the same people"):
        read(variables | {"cTest": [4, 2, 2]}, options)


@pytest.mark.parametrize("name", ["gnd", "who"])
@pytest.mark.parametrize(
    "labels",
    [
        np.where(np.arange(20) == 6, np.nan, LABELS),
        [" " if at == 6 else f"n{x}" for at, x in enumerate(LABELS)],
        *[
            cells([gap if at == 6 else f"n{x}" for at, x in enumerate(LABELS)])
            for gap in ("", np.nan, np.empty(0))
        ],
    ],
)
def test_a_missing_label_is_refused_by_its_place(read, name, labels):
    other = {"pose": np.arange(20) % 5} if name == "gnd" else {}
    with pytest.raises(InputError, match=f"Entry 7 of {name} in .* is NaN or blank"):
        read({"x": IMAGES, name: labels} | other)


def matlab_string(name):
    """A variable as MATLAB 5 files hold an object: class 17, three names, and a matrix."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def matrix(kind, *parts):
        return element(14, element(6, struct.pack("<II", kind, 0)) + b"".join(parts))

    inner = matrix(13, element(5, struct.pack("<ii", 1, 1)), element(1, b""), element(6, bytes(4)))
    return matrix(17, *(element(1, x) for x in (name.encode(), b"MCOS", b"string")), inner)


@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab_objects_are_passed_over_unless_they_may_be_the_labels(loaded, tmp_path, version):
    def read(vector, objects):
        path = tmp_path / "faces.mat"
        if version == 5:
            savemat(path, {"x": IMAGES, vector: LABELS})
            path.write_bytes(path.read_bytes() + b"".join(map(matlab_string, objects)))
        else:
            with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
                file["x"], file[vector] = IMAGES.T, LABELS[None]
                for name in objects:
                    file[name] = np.array([[0xDD000000, 2, 1, 1, 1, 1]], np.uint32)
                    file[name].attrs["MATLAB_object_decode"] = 3
        return loaded(f"mat:path={path}")

    found = read("gnd", ["classNames", "title"])
    assert np.array_equal(found.pixels, IMAGES)
    assert np.array_equal(found.census.labels, LABELS)
    with pytest.raises(InputError, match=r"labels in .* is a MATLAB object.*cellstr"):
        read("pose", ["labels", "title"])
    with pytest.raises(InputError, match=r"pose, names\. Choose one with labels="):
        read("pose", ["names"])
