import json

import numpy as np
import pytest
from PIL import Image

import facebench
from support import spawn, toy_faces

SMALL = "run -d dome:people=3"


@pytest.fixture
def course(tmp_path):
    """A class's set of 24 people, named as another class would name it."""
    images, _ = toy_faces(people=24, each=2, shape=(30, 26))
    for at, image in enumerate(images):
        name = ("nonsmiling_cropped/{:02}.tga", "smiling_cropped/s{:02}.tga")[at % 2]
        path = tmp_path / name.format(at // 2 + 1)
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(image).convert("RGB").save(path)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run -r fischer", "Did you mean 'fisher'?"),
        ("run -r eigen:componets=3", "Did you mean 'components'?"),
        ("run --perturb salt-pepper:density=2", "density must be from 0 to 1, not 2"),
        (f"{SMALL} --train 9", "has no subset '9'. It has 1, 2, 3, 4, 5"),
        (f"{SMALL} --train 1..5", "leaves no probes"),
        (f"{SMALL} --train count=64", "leaves no probes"),
        (f"{SMALL} --test 1", "leaves no probes"),
        (f"{SMALL} --size 40", "width x height"),
        (f"{SMALL} --format cvs", "Did you mean 'csv'?"),
        (f"{SMALL} -o table.xyz", "must end in"),
        (f"{SMALL} --seed -1", "at least 0"),
        (f"{SMALL} --repeats 0", "from 1"),
    ],
)
def test_bad_usage_gets_one_message_and_status_2(cli, line, message):
    done = cli(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_a_missing_dataset_says_where_it_was_looked_for(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_DATA", str(tmp_path))
    done = cli("run -d yaleb")
    assert done.status == 2
    assert str(tmp_path / "yaleb") in done.err
    assert "facebench data fetch yaleb" in done.err


def test_a_truncated_image_is_named(cli, course):
    path = course / "smiling_cropped/s07.tga"
    path.write_bytes(path.read_bytes()[:900])
    done = cli("run -d", f"course:path={course}")
    assert done.status == 2
    assert "s07.tga" in done.err
    assert "truncated" in done.err


def test_skipped_cells_give_their_reason_and_the_others_finish(cli, course):
    dataset = f"course:path={course}"
    done = cli("run -r eigen:components=5,30 -r fisher --format csv -d", dataset)
    few, many, fisher = done.rows[::2]
    assert done.status == 0
    assert (few["train"], few["group"]) == ("nonsmiling_cropped", "smiling_cropped")
    assert (few["status"], few["probes"], few["size"]) == ("ok", "24", "25x25")
    assert (many["status"], many["errors"]) == ("skipped", "")
    assert "30 eigenfaces, and the 24 training images give only 23" in many["reason"]
    assert "more than one training image" in fisher["reason"]
    assert cli("run -r fisher -d", dataset).status == 1


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
def test_the_matrix_fits_80_columns_in_any_encoding(encoding):
    done = spawn("run -r eigen:components=30,skip=3 -r subspace", encoding=encoding, COLUMNS="80")
    lines = done.out.splitlines()
    assert done.status == 0
    assert max(map(len, lines)) <= 80
    assert "\\" not in done.out
    assert "\x1b" not in done.out
    assert next(line for line in lines if line.startswith("subspace")).count("*") == 5


def test_a_sweep_shows_its_value_down_the_side(cli):
    out = cli(f"{SMALL} -r eigen:components=2..6+2").out
    assert "eigen:components" in out
    assert [line[0] for line in out.splitlines() if line[:1].isdigit()] == ["2", "4", "6"]


def test_cells_come_in_the_order_of_the_options(cli):
    rows = cli(
        f"{SMALL} --train count=3,4 --preprocess zscore --preprocess none -r subspace -r eigen "
        "--test 4 --format csv"
    ).rows
    assert [(row["train"], row["preprocess"], row["recognizer"], row["group"]) for row in rows] == [
        (train, preprocess, recognizer, group)
        for train in ("count=3", "count=4")
        for preprocess in ("zscore", "")
        for recognizer in ("subspace", "eigen")
        for group in ("4", "all")
    ]


def test_json_has_the_rows_of_the_python_api_and_every_default(cli):
    document = json.loads(cli(f"{SMALL} -r subspace --format json").out)
    assert document["results"] == facebench.run("subspace", "dome:people=3").rows()
    assert document["provenance"]["recognizers"]["subspace"]["parameters"]["rank"] == 3


def test_list_shows_parameters_and_defaults(cli):
    out = cli("list").out
    for text in ("fisher", "salt-pepper", "density=0.05", "rank=3", "built-in"):
        assert text in out
    assert cli("--version").out == f"facebench {facebench.__version__}\n"


def test_arrays_outside_0_to_1_are_refused():
    images, labels = toy_faces()
    with pytest.raises(facebench.InputError, match="divide by 255"):
        facebench.run("euclidean", (images.astype(np.float64), labels))


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("run --seed 1 --seed=2", "--seed"),
        ("run --format csv -r eigen --format json", "--format"),
        ("verify --config a.toml --config b.toml", "--config"),
        ("basis -reigen --recognizer fisher", "--recognizer"),
        ("align -o a photos -o b", "--output"),
        ("data check dome -o a.png -o b.png", "--output"),
        ("plugin new x --kind dataset --kind exporter", "--kind"),
    ],
)
def test_an_option_of_one_value_cannot_be_given_two(cli, line, flag):
    done = cli(line)
    assert (done.status, done.out) == (2, "")
    assert f"{flag} takes one value" in done.err


def test_an_option_may_repeat_itself(cli):
    assert cli(f"{SMALL} -r euclidean --seed 1 --seed 1 --no-cache --no-cache").status == 0
