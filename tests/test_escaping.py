"""Users' text stays text in every file and stream."""

import csv
import io
import json
import re
import tomllib
from pathlib import Path
from xml.dom import minidom

import pytest
from PIL import Image

import facebench
from facebench.escaping import as_csv, unguarded, utf8
from facebench.samples.alignment.eyes import EyeFile, read_eyes
from facebench.samples.alignment.warp import Eyes
from support import toy_faces

RAW = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\uffff]")
FORMULAS = ["=1+1", "+x", "-x", "@x", "'=x"]


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people(folder, names):
    for at, image in enumerate(toy_faces(len(names), 3, shape=(60, 60))[0]):
        path = Path(folder, names[at // 3], f"{at}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


@pytest.mark.parametrize("name", [*FORMULAS, " =x", "\t=x", "a\r=x", "a\n=x", "'a", "caf\udce9"])
def test_a_cell_or_heading_is_no_formula_and_reads_back(name):
    text = utf8(as_csv([{name: name, "n": -1}])).decode()
    (heading, _), (cell, number) = csv.reader(io.StringIO(text, newline=""))
    assert cell.lstrip()[0] not in "=+-@"
    assert (unguarded(heading), unguarded(cell), number) == (name, name, "-1")


def test_aligned_people_and_clicked_eyes_read_back_under_their_names():
    names = [*FORMULAS, "caf\udce9", "CON", "manifest.csv"]
    people("in", names)
    clicks = EyeFile(Path("eyes.csv"))
    for name in names:
        clicks.add(name, Eyes(20 + 20j, 40 + 20j))
    assert [row.key for row in read_eyes(Path("eyes.csv"))] == names
    done = facebench.align("in", eyes="eyes.csv", output="out")
    for file in (Path("eyes.csv"), done.manifest):
        assert not re.search(r"(?m)(^|,)[=+\-@]", file.read_text())
    assert set(facebench.run("euclidean", done.dataset).cells[0].split.census.people) == set(names)
    assert len(facebench.align("in", eyes="eyes.csv", output="out").aligned) == 24


@pytest.mark.parametrize("odd", ["a\x1b[1m\x9b\u202e\uffff", "caf\udce9", "[bold]<i>&"])
def test_no_file_or_stream_is_spoilt_by_a_name(cli, odd):
    people(odd, [f"p{odd}", "q"])
    files = ["t.svg", "t.pdf", "t.png", "t.html", "t.md", "t.tex", "t.json", "t.csv", "t.bob.csv"]
    given = ["-d", f"folder:path={odd}"]
    shown = ["--caption", odd, "--name", f"euclidean={odd}", *(f"-o{file}" for file in files)]
    runs = [
        cli("run -r euclidean --save saved", *given, *shown),
        cli("mistakes saved --all -o m.png"),
        cli("run --config saved"),
        cli("basis -k 1 -o b.mat -o b.png", *given),
        cli("enroll s.npz -r euclidean", *given),
        cli("identify s.npz -o i.png -o i.csv", odd),
        cli("data check", odd),
    ]
    assert [done.status for done in runs] == [0] * len(runs), [done.err for done in runs]
    texts = [Path(file).read_text() for file in ("t.svg", "t.html", "t.md", "t.tex")]
    assert not any(map(RAW.search, [*texts, *(done.out + done.err for done in runs)]))
    minidom.parse("t.svg")
    assert json.loads(Path("t.json").read_text())["results"][0]["dataset"] == given[1]
    tomllib.loads(Path("saved/experiment.toml").read_text())


def test_what_others_print_to_stderr_is_escaped(cli):
    Path("loud.py").write_text("print('a\\x1b[2Jb')")
    assert "a\\x1b[2Jb" in cli("list exporters --plugin loud.py").err
    assert not RAW.search(cli("run --no\x1b[2J").err)
