"""Quoted rows, summaries, costs and typography."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import facebench
from facebench import InputError
from results.tools import program
from support import ROOT, pooled, toy_faces

FACES = toy_faces(people=12, each=6, noise=110)
NOISES = ["none", "blur", "salt-pepper:density=0.5", "occlude"]


@pytest.fixture(scope="module")
def results():
    return facebench.run(["euclidean", "eigen:components=3"], FACES, train=3, cache=False)


@pytest.fixture(scope="module")
def noisy():
    return facebench.run(
        ["euclidean", "eigen:components=3"], FACES, train=3, perturb=NOISES, cache=False
    )


@pytest.fixture
def quotes(tmp_path):
    def written(text):
        (tmp_path / "paper.csv").write_text(text)
        return tmp_path / "paper.csv"

    return written


@pytest.mark.parametrize(
    "text",
    [
        "method,figure,source\nCones,1.5,Lee 2005",
        "Method,Error rate,Source,Year\nCones,1.5 ± 0.2,Lee 2005,2005",
        "method,figure,source,note\nCones,15e-1%,Lee 2005,their Table 2",
        "Method;Source;Error (%)\nCones;Lee 2005;1,5",
        "model,metric,value,citation\nCones,accuracy,98.5%,Lee 2005\nCones,rank-5,99,Lee 2005",
    ],
)
def test_a_quoted_row_is_marked_everywhere_and_does_not_compete(results, quotes, text, tmp_path):
    shown = results.viewed(quote=quotes(text))
    *measured, quoted = shown.tables()[0].rows
    assert measured == list(results.tables()[0].rows)
    assert (quoted.labels, quoted.figures[0].text, quoted.figures[0].mark) == (
        ("Cones (quoted)",),
        "1.5",
        "",
    )
    row = shown.rows()[-1]
    assert (row["recognizer"], row["status"], row["source"], row["error_rate"]) == (
        "Cones",
        "quoted",
        "Lee 2005",
        pytest.approx(0.015),
    )
    for format in ("markdown", "latex", "html", "report", "svg"):
        assert "Cones (quoted)" in shown.to_text(format, plot="methods", no_images=True)
    assert len(shown.viewed(table="differences").records()) == 1
    shown.save(tmp_path / "run")
    (tmp_path / "paper.csv").unlink()
    assert repr(facebench.load(tmp_path / "run")) == repr(results.viewed(quote=quotes(text)))
    assert str(tmp_path) not in (tmp_path / "run/run.json").read_text()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,error,0.25,X", "line 2: 0.25 may be a fraction or a percentage"),
        ("A,accuracy,97.2,X\nB,accuracy,0.985,Y", "line 3: 0.985 may be a fraction"),
        ("A,error,250,X", "line 2: Error rate cannot be 250"),
        ("A,eror,25,X", "line 2: Unknown metric"),
        ("A,error,25,", "line 2: source is empty"),
        ("A,error,25,X\nA,error,26,Y", "line 3: A already has a figure"),
        ("A,rank-5,25,X", "No figure of .* belongs in this table"),
    ],
)
def test_a_quote_that_could_mislead_is_refused(results, quotes, rows, message):
    with pytest.raises(InputError, match=message):
        results.to_text("markdown", quote=quotes(f"method,metric,figure,source\n{rows}"))


def test_a_quote_says_which_dataset_it_is_for(quotes):
    both = facebench.run("euclidean", [FACES, "dome:people=3"])
    with pytest.raises(InputError, match="add a column `dataset`"):
        both.to_text("markdown", quote=quotes("method,figure,source\nA,25,X"))
    row = both.viewed(
        quote=quotes("method,figure,source,dataset,group\nA,25,X,dome,subset 3")
    ).rows()[-1]
    assert (row["dataset"], row["group"], row["error_rate"]) == ("dome:people=3", "3", 0.25)


def test_no_condition_of_a_quote_is_passed_over(cli, quotes):
    line = "run -r euclidean -d dome:people=3 --perturb blur:sigma=0.5 --format csv --quote"
    rows = "A,25,X,3,blur:sigma=0.50\nB,25,X,3,jpeg"
    done = cli(line, quotes(f"method,figure,source,Subset,perturb\n{rows}"))
    assert [(x["recognizer"], x["group"]) for x in done.rows if x["source"]] == [("A", "3")]
    assert "Not shown, as they are for other conditions or metrics: paper.csv, line 3" in done.err
    assert "has the column lights" in cli(line, quotes("method,figure,source,lights\nA,25,X,3")).err


def test_level_zero_is_the_clean_condition_of_a_summary():
    swept, spelt = (
        facebench.run("euclidean", FACES, train=3, perturb=x).viewed(table="summary")
        for x in (
            ["blur:sigma=0,2", "shift:pixels=0,1"],
            ["none", "blur:sigma=2", "shift:pixels=1"],
        )
    )
    assert swept.records() == spelt.records()
    assert swept.charts()["summary"].x == spelt.charts()["summary"].x


def test_the_mean_of_one_tar_has_its_interval():
    results = facebench.verify("euclidean", FACES, train=3, perturb=["none", "blur"])
    blurred = results.viewed(metric="tar@0.01").rows()[-1]
    (mean,) = results.viewed(metric="tar@0.01", table="summary").records()
    assert (mean["mean_low"], mean["mean_high"]) == (
        blurred["tar@0.01_low"],
        blurred["tar@0.01_high"],
    )


@pytest.mark.parametrize("metric", ["error", "accuracy"])
def test_a_summary_has_the_mean_the_worst_and_the_drop(noisy, metric):
    errors = np.reshape([row["error_rate"] for row in noisy.rows()], (4, 2)).T
    for record, (clean, *rest) in zip(
        noisy.viewed(table="summary", metric=metric).records(), errors, strict=True
    ):
        figures = np.array([np.mean(rest), max(rest)])
        assert [record["mean"], record["worst"]] == pytest.approx(
            figures if metric == "error" else 1 - figures
        )
        assert record["drop"] == pytest.approx(np.mean(rest) - clean)
        assert record["worst_under"] == NOISES[1 + np.argmax(rest)]
        assert record["mean_low"] < record["mean"] < record["mean_high"]
    name, chart = next(iter(noisy.charts().items()))
    assert (name, len(chart.series), chart.x.categories) == ("summary", 2, (*NOISES, "mean"))


def test_each_dataset_weighs_the_same_in_a_summary():
    results = facebench.run(["euclidean", "fisher"], [FACES, "dome:people=3"]).viewed(
        table="summary"
    )
    rates = np.reshape([row["error_rate"] for row in pooled(results)], (2, 2))
    assert [record["mean"] for record in results.records()] == pytest.approx(rates.mean(axis=0))
    (table,) = results.tables()
    assert [column.name for column in table.columns] == ["arrays", "dome:people=3", "mean", "worst"]


@pytest.mark.parametrize("command", ["run", "verify", "verify --pairs images"])
def test_fitting_and_probing_are_timed_apart(cli, write_plugin, command):
    code = """
        class Slow(facebench.Recognizer):
            def fit(self, images, labels):
                time.sleep(0.3)
                return facebench.Projection(np.zeros(64), np.eye(64)[:7])
    """
    line = f"{command} -d dome:people=3 --size 8x8 --learn-from dome:seed=1 -r slow -r euclidean"
    costs = (
        "--metric time --metric fit-time --metric probe-time --metric bytes --format csv --plugin"
    )
    slow, pixels = (
        x for x in cli(f"{line} {costs}", write_plugin(code)).rows if x["group"] == "all"
    )
    assert (slow["bytes"], pixels["bytes"]) == ("28.0", "64.0")
    assert float(slow["fit-time"]) >= 0.3
    assert float(slow["fit-time"]) + float(slow["probe-time"]) * int(
        slow["probes"]
    ) / 1000 == pytest.approx(float(slow["time"]))


def test_a_name_replaces_the_whole_label_unless_its_settings_tell_rows_apart(results):
    assert results.viewed(name={"eigen": "PCA"}).tables()[0].rows[1].labels == ("PCA",)
    sweep = facebench.run(["euclidean", "eigen:components=2,3"], FACES).viewed(
        name={"eigen": "PCA"}
    )
    assert [row.labels[0] for row in sweep.tables()[0].rows[1:]] == [
        "PCA (components=2)",
        "PCA (components=3)",
    ]


def test_only_a_latex_name_is_left_unescaped(results):
    shown = results.viewed(
        name={"euclidean": "$x_1$", "eigen": "PCA"}, latex_name={"eigen": r"\textsc{Pca}$_3$"}
    )
    assert r"\$x\_1\$ &" in shown.to_text("latex")
    assert r"{\textsc{Pca}$_3$} &" in shown.to_text("latex")
    assert "| PCA " in shown.to_text("markdown")


def test_two_training_sets_get_a_panel_each():
    results = facebench.run(["euclidean", "fisher"], "dome:people=3", train=["1", "3"])
    series = results.charts()["groups"].series
    assert [(x.panel, x.label) for x in series] == [
        (f"train {n}", x) for n in "13" for x in ("euclidean", "fisher")
    ]


def test_the_committed_table_fits_a_two_column_page(tmp_path):
    shutil.copy(ROOT / "reports/paper/table.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}x\input{table}\end{document}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "paper"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, re.findall("Overfull.*", done.stdout)) == (0, [])
