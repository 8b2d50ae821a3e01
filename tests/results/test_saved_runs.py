import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.workflows.export import load
from results.tools import ODD_NAMES, odd_run
from support import ROOT, toy_faces

FIXTURES = ROOT / "tests/fixtures/version-1"
FORMATS = ("csv", "json", "md", "tex", "table.html")
PHOTOS = "-d folder:path=photos --train 2 -r euclidean -r eigen:components=2"


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """The current folder, with photographs of eight people."""
    for at, (image, label) in enumerate(zip(*toy_faces(8, 4, noise=150), strict=True)):
        path = tmp_path / "photos" / f"p{label}" / f"{at % 4}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def outputs(stem, formats=FORMATS):
    return " ".join(f"-o {stem}.{format}" for format in formats)


@pytest.mark.parametrize("command", ["run --metric rank-2", "verify", "compare", "mistakes"])
def test_a_saved_run_exports_the_same_elsewhere_with_the_data_gone(cli, desk, command):
    line = f"{command} --train 2 -r euclidean -r eigen:components=2,99 --perturb salt-pepper"
    more = "--repeats 2 --name euclidean=Ours --save run"
    ran = cli(f"{line} {more} {outputs('before')} -d", f"folder:path={desk / 'photos'}")
    shutil.rmtree("photos")
    shutil.move("run", "moved/away")
    exported = cli(f"export moved/away {outputs('after')}")
    assert (ran.status, exported.status, exported.out) == (0, 0, ran.out)
    assert "Ours" in ran.out
    for format in FORMATS:
        assert Path(f"after.{format}").read_bytes() == Path(f"before.{format}").read_bytes()


@pytest.mark.parametrize("kind", ["identification", "verification", "pairs"])
def test_version_1_of_the_format_is_still_read(cli, kind):
    done = cli("export --format markdown", FIXTURES / kind)
    assert done.out == (FIXTURES / f"{kind}.md").read_text("utf-8")


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_detection_run_of_the_first_release_opens_whole(cli, saved_again):
    source = FIXTURES / "detection"
    if saved_again:
        assert cli("export --save again", source).status == 0
        source = "again"
    before = list(csv.DictReader((FIXTURES / "detection.csv").read_text().splitlines()))
    rows = cli("export --format csv -o report.html -o curves.png", source).rows
    for old, new in zip(before, rows, strict=True):
        for key, text in old.items():
            assert text == new[key] or float(text) == float(new[key]), key
    shown = (
        (FIXTURES / "detection.md").read_text("utf-8"),
        cli("export --format markdown", source).out,
    )
    old, new = (
        [line.replace(" ", "").split("|")[1:-2] for line in text.splitlines()[2:6]]
        for text in shown
    )
    assert old == new
    noisy_hog = cli("export --format csv --metric recall@5", source).rows[-1]
    assert (
        float(noisy_hog["recall@0"])
        <= float(noisy_hog["recall@5"])
        <= float(noisy_hog["recall@10"])
    )


def test_a_detection_run_is_saved_and_exported_too(cli, desk):
    Image.fromarray(toy_faces(1, 1, (90, 90))[0][0]).save("scene.png")
    Path("boxes.csv").write_text("image,x,y,width,height\nscene.png,10,10,40,40\n")
    formats = ("csv", "md", "svg")
    line = f"detect --detector facespace --save run {outputs('before', formats)} -d"
    assert cli(line, f"scenes:path={desk / 'boxes.csv'}").status == 0
    Path("scene.png").unlink()
    assert cli(f"export run {outputs('after', formats)} -o report.html").status == 0
    for format in formats:
        assert Path(f"after.{format}").read_bytes() == Path(f"before.{format}").read_bytes()
    assert str(desk) not in Path("run/run.json").read_text()


def test_a_report_gets_its_faces_only_from_unchanged_data(cli):
    steps = "--preprocess zscore --perturb salt-pepper --size 6x8"
    cli(f"run {PHOTOS} {steps} --save run -o direct.html")
    assert cli("export run -o later.html").status == 0
    direct, later = (
        Path(x).read_text("utf-8").split('id="data"')[1] for x in ("direct.html", "later.html")
    )
    assert "data:image/png" in later
    assert later == direct
    Image.new("L", (10, 12)).save("photos/p0/0.png")
    done = cli("export run -o later.html")
    assert (done.status, "images have changed" in done.err) == (0, True)
    assert "data:image/png" not in Path("later.html").read_text("utf-8")
    assert cli("mistakes run -o misses.png").status == 2


def test_no_absolute_path_is_saved_or_reported_and_no_plugin_is_run_by_export(cli, desk):
    (desk / "my plugins").mkdir()
    (plugin := desk / "my plugins" / "broken.py").write_text(
        "import facebench\n"
        "open('imported', 'w').close()\n"
        "class Broken(facebench.Embedder):\n"
        "    def embed(self, images):\n"
        "        open(__file__ + '.weights')\n"
        "@facebench.hookimpl\n"
        "def facebench_recognizers():\n"
        "    return {'broken': Broken}\n"
    )
    shutil.copytree("photos", "other set/photos")
    sets = [x for y in ("photos", "other set/photos") for x in ("-d", f"folder:path={desk / y}")]
    cli("run -r euclidean -r broken -o run/report.html --save run --plugin", plugin, *sets)
    for path in Path("run").iterdir():
        for private in (desk.parent.name, "my plugins/broken.py.weights"):
            assert private.encode() not in path.read_bytes()
    Path("imported").unlink()
    rows = cli("export run --format csv -o again.html").rows
    assert not Path("imported").exists()
    assert len({row["dataset"] for row in rows}) == 2
    assert "broken.py.weights" in rows[1]["reason"]


def test_saving_replaces_nothing(cli):
    Path("run").mkdir()
    Path("run/notes.txt").write_text("mine")
    assert cli(f"run {PHOTOS} --save run").status == 0
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    for line in (
        f"run {PHOTOS} --save run",
        f"run {PHOTOS} --save run/notes.txt",
        f"run {PHOTOS} --save new -o new/run.json",
        "export run -o run/run.json",
    ):
        assert cli(line).status == 2
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before
    assert before[Path("run/notes.txt")] == b"mine"


def test_a_damaged_or_newer_run_is_refused(cli):
    cli(f"run {PHOTOS} --save run")
    Path("run/arrays.npz").write_bytes(Path("run/arrays.npz").read_bytes()[:500])
    assert "is damaged" in cli("export run").err
    Path("run/run.json").write_text(json.dumps({"format": "facebench-run", "version": 2}))
    assert "version 2" in cli("export run").err
    assert "not a saved run" in cli("export photos").err


def test_the_saved_config_repeats_the_run_from_anywhere(cli, monkeypatch):
    options = "--protocol random --seed 7 --repeats 3 --metric accuracy --decimals 3"
    first = cli(f"run {PHOTOS} {options} --save runs/a")
    facebench.run("eigen:components=1..3", "folder:path=photos", train=1, seed=2).save("runs/b")
    monkeypatch.chdir("photos/p0")
    assert cli("run --config ../../runs/a/experiment.toml").out == first.out
    assert cli("run --config ../../runs/a --seed 8").out != first.out
    assert cli("run --config ../../runs/b").out == cli("export ../../runs/b").out


CONFIG = """command = "verify"
recognizer = "euclidean"
dataset = ["folder:path=../photos"]
train = 2
no-cache = true
name = { euclidean = "Ours" }

[[output]]
file = "out/table.md"
decimals = 3

[[output]]
file = "out/det.svg"
plot = "det"
"""


@pytest.mark.parametrize(
    "text",
    [
        CONFIG,
        "\ufeff" + CONFIG.replace("\n", " \r\n"),
        CONFIG.replace("no-cache", "No_Cache").replace("file", "File").replace("/", "\\\\"),
    ],
)
def test_a_config_writes_its_files_beside_itself(cli, text):
    Path("lab").mkdir()
    Path("lab/study.toml").write_bytes(text.encode())
    assert cli("run --config lab/study.toml").status == 0
    typed = "verify -r euclidean -d folder:path=photos --train 2 --name euclidean=Ours --decimals 3"
    assert Path("lab/out/table.md").read_text() == cli(f"{typed} --format markdown").out
    assert "False non-match rate" in Path("lab/out/det.svg").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recogniser = 'eigen'", "Did you mean 'recognizer'?"),
        ("seed = 'one'", "seed must be a whole number"),
        ("recognizer = eigen", "is not TOML"),
        ("command = 'cache'", "Unknown command"),
        ("[[output]]\nplot = 'cmc'", "needs a name"),
        ("[[output]]\nfile = 'a.md'\nseed = 1", "Unknown option: 'seed'"),
    ],
)
def test_a_bad_config_is_refused(cli, text, message):
    Path("bad.toml").write_text(text)
    done = cli("run --config bad.toml")
    assert done.status == 2
    assert "bad.toml" in done.err
    assert message in done.err


def test_saved_runs_compare_as_one_run_would(cli):
    base = "-d folder:path=photos --train 2"
    cli(f"run {base} -r euclidean --save a")
    cli(f"run {base} -r eigen:components=2 --save b")
    cli(f"run {base} -r euclidean --save c")
    assert cli("compare a b").out == cli(f"compare {PHOTOS}").out != ""
    (row,) = cli("compare a c --format csv").rows
    assert (row["first"], row["second"], row["p"]) == ("euclidean (a)", "euclidean (c)", "1.0")
    cli(f"run {base} -r eigen --seed 1 --save seeded")
    assert "different seeds" in cli("compare a seeded").err
    Path("photos/p0/3.png").unlink()
    cli(f"run {base} -r eigen --save fewer")
    assert "did not have the same probes" in cli("compare a fewer").err


@pytest.fixture
def scores(cli):
    cli("run -d folder:path=photos --train 2 -r euclidean --save run -o theirs.bob.csv")
    return Path("theirs.bob.csv").read_text().splitlines()


def test_scores_are_in_bobs_columns_and_higher_is_more_alike(scores):
    assert scores[0].startswith("probe_template_id,probe_subject_id,bio_ref_subject_id,")
    images = toy_faces(8, 4, noise=150)[0] / 255
    *names, score = scores[2].split(",")[:5]
    assert names[:3] == ["p0/2.png", "p0", "p1"]
    assert -float(score) == pytest.approx(min(np.linalg.norm(images[2] - x) for x in images[4:6]))


@pytest.mark.parametrize("metric", ["rank-2", "eer"])
@pytest.mark.parametrize(
    "saved",
    [
        "\n".join,
        lambda lines: "\ufeff" + "\r\n".join([lines[0].upper(), "", *lines[:0:-1]]),
        lambda lines: "Our system\n" + "\n".join(lines).replace(",", ";").replace("/", "\\"),
    ],
)
def test_a_score_file_gives_the_figures_of_its_run(cli, scores, saved, metric):
    Path("theirs.csv").write_bytes(saved(scores).encode())
    ours, theirs = cli(f"export run theirs.csv --format csv --metric {metric}").rows
    (alone,) = cli(f"export theirs.csv --format csv --metric {metric}").rows
    assert ours | {"recognizer": "theirs"} == theirs
    assert 0 < float(ours[metric]) == float(alone[metric]) < 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("", "no score for p0/2.png against p0"),
        ("p0/2.png,p0,p0,p0,high", "line 2: score must be a number"),
        ("p0/2.png,p1,p0,p0,1", "another person for this probe"),
        ("p0/7.png,p0,p0,p0,1", "names the probe 'p0/7.png'"),
    ],
)
def test_a_score_file_that_does_not_fit_the_run_is_refused(cli, scores, row, message):
    Path("theirs.csv").write_text("\n".join([scores[0], row, *scores[2:]]))
    for metric in ("error", "eer"):
        done = cli(f"compare run theirs.csv --metric {metric}")
        assert done.status == 2
        assert message in done.err


def test_odd_names_survive_saving_and_a_score_file(desk):
    results = odd_run(desk)
    results.save("run")
    results.export("theirs.bob.csv", only="recognizer==1+1")
    assert ",=1+1" not in Path("theirs.bob.csv").read_text()
    rows = load("run", "theirs.bob.csv").rows()
    assert [row["recognizer"] for row in rows] == [*ODD_NAMES, "theirs"]
    assert rows[-1]["errors"] == rows[2]["errors"] > 0


def test_a_person_spelt_two_ways_is_not_taken_for_two(cli, scores):
    Path("theirs.csv").write_text("\n".join(scores).replace(",p0,p0,p0,", ",p0,P0,P0,"))
    assert "a person 'P0' and a person 'p0'" in cli("export theirs.csv").err
