import csv
import io
import json
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import facebench
from facebench.results.entries import Entry
from facebench.results.run import TIME
from facebench.results.view import View
from facebench.tasks.detection.cell import ALARMS, AP
from facebench.tasks.identification.cell import ACCURACY, ERROR
from facebench.tasks.verification.cell import AUC
from facebench.views.charts import draw
from facebench.views.matrix import pivot
from results.tools import ODD_NAMES, html_texts, odd_run, program
from support import pooled, toy_faces

SMALL = "run -d dome:people=3"


@pytest.fixture(scope="module")
def dome():
    return facebench.run(dataset="dome:people=10")


def marks(table, column):
    return {row.labels[0]: row.figures[column].mark for row in table.rows}


def test_marks_agree_with_the_table_of_differences(dome):
    (table,) = dome.tables()
    seen = set()
    for column, group in enumerate(["2", "3", "4", "5", "all"]):
        found = marks(table, column)
        best = next(name for name, mark in found.items() if mark == "*")
        for record in dome.viewed(table="differences", only=f"group={group}").records():
            if best in (pair := {record["first"], record["second"]}):
                (other,) = pair - {best}
                assert (found[other] == "") == (record["better"] == best)
                assert record["low"] <= record["difference"] <= record["high"]
                seen.add(found[other])
    assert seen == {"*", "~", ""}


def test_37_against_38_of_40_is_no_difference(cli, data):
    data("deck")
    assert "~7.5 (3)" in cli("run -d deck -r euclidean -r eigen").out
    (row,) = cli("compare -d deck -r euclidean -r eigen --format csv").rows
    assert (row["p"], row["better"]) == ("1.0", "")
    assert float(row["low"]) < 0 < float(row["difference"]) < float(row["high"])


def test_a_sweep_and_too_few_people_are_pointed_out(cli, dome):
    out = cli(f"{SMALL} -r eigen:components=2,9").out
    assert "picked on the probes" in out
    assert "too few people" in out
    assert "~" not in out
    assert "picked on" not in repr(dome)


def test_a_baseline_is_corrected_for_fewer_tests(dome):
    records = dome.viewed(table="differences", against="subspace").records()
    assert [record["second"] for record in records] == ["subspace"] * 3
    assert min(x["p_corrected"] for x in records) == 3 * min(x["p"] for x in records)


def test_a_plugins_name_stands_for_its_one_setting_as_a_baseline():
    def against_eigen(*settings):
        results = facebench.run(["euclidean", *settings], "dome:people=3")
        return results.viewed(table="differences", against="eigen").records()

    assert [x["second"] for x in against_eigen("eigen:components=5")] == ["eigen:components=5"]
    with pytest.raises(facebench.InputError, match="eigen:components=9"):
        against_eigen("eigen:components=5,9")


def test_the_view_chooses_everything_in_a_table(dome):
    text = dome.to_text(
        "markdown",
        rows="group",
        columns="recognizer",
        only=["recognizer=fisher", "recognizer=subspace", "group=2", "group=3"],
        metric="accuracy",
        decimals=2,
        detail="none",
        caption="Lighting",
        name={"subspace": "Ours", "group": "Light", "2": "Mild"},
    )
    header, _, mild, harder = (
        [x.strip() for x in y.split("|")[1:-1]] for y in text.split("\n")[:4]
    )
    assert header == ["Light", "fisher (n=120)", "Ours (n=120)"]
    assert mild == ["Mild", "**100.00**", "**100.00**"]
    assert harder[0] == "subset 3"
    assert "Lighting. Accuracy in %. Bold marks the best in each row." in text


@pytest.mark.parametrize(
    ("metric", "decimals", "values", "expected"),
    [
        (AUC, 2, [0.93912, 0.5], "*0.9391 0.5000"),
        (AP, 0, [0.948, 0.936], "*0.95 0.94"),
        (AP, 0, [0.939, 0.936, 0.1], "*0.939 0.936 0.100"),
        (AP, None, [0.93912, 0.93908], "*0.93912 0.93908"),
        (AP, 0, [0.95, 0.939, 0.936], "*0.95 0.94 0.94"),
        (AUC, None, [0.1 + 0.2, 0.3], "*0.300 *0.300"),
        (ERROR, None, [0, 1 / 3000], "*0.00 0.03"),
        (ACCURACY, 0, [0.991, 0.994, 0.994], "99.1 *99.4 *99.4"),
        (TIME, 0, [0.21, 0.4], "*0.2 0.4"),
        (ALARMS, 2, [3, 4], "*3 4"),
    ],
)
@pytest.mark.parametrize("across", ["group", "recognizer"])
def test_the_best_figure_prints_unlike_its_rivals(metric, decimals, values, expected, across):
    entries = [
        Entry({"recognizer": name, "group": "all", "metric": metric.name}, (), metric, value)
        for name, value in zip("abc", values, strict=False)
    ]
    (table,) = pivot(entries, View(decimals=decimals, columns=across))
    assert " ".join(x.mark + x.text for row in table.rows for x in row.figures) == expected


def test_a_display_name_may_follow_a_whole_spec(cli):
    out = cli(
        f"{SMALL} -r eigen:components=2,9 --name eigen:components=9=Ours --name eigen=PCA"
    ).out
    assert "\nOurs " in out
    assert "\nPCA (components=2) " in out


def test_a_sweep_over_training_is_one_table_and_one_plot():
    results = facebench.run(["euclidean", "eigen"], toy_faces(), train="1..4")
    (table,) = results.tables()
    assert [row.labels for row in table.rows] == [("1",), ("2",), ("3",), ("4",)]
    assert [series.x for series in results.charts()["sweep"].series] == [[1, 2, 3, 4]] * 2


def test_datasets_can_stand_side_by_side():
    plain, grouped = toy_faces(8, noise=150), (*toy_faces(8, 2, (9, 9), noise=150), [1, 2] * 8)
    results = facebench.run(["euclidean", "eigen:components=1"], [plain, grouped])
    (table,) = results.viewed(columns="dataset").tables()
    assert [column.name for column in table.columns] == ["arrays", "arrays #2"]
    assert [figure.text for figure in table.rows[1].figures] == [
        f"{100 * row['error_rate']:.1f}" for row in pooled(results)[1::2]
    ]
    assert len(results.viewed(table="differences").records()) == 2
    assert list(results.charts()) == ["cmc", "methods", "summary"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric acuracy", "Did you mean 'accuracy'?"),
        ("--metric dir@5", "between 0 and 1"),
        ("--rows recogniser", "Did you mean 'recognizer'?"),
        ("--rows group --columns group", "both the rows and the columns"),
        ("--only recognizer=fischer", "Did you mean 'fisher'?"),
        ("--only group=9", "Unknown group"),
        ("--name fischer=Ours", "Did you mean 'fisher'?"),
        ("--decimals -1", "from 0 to 10"),
        ("--table confusoin", "Did you mean 'confusion'?"),
        ("--format bob", "holds the results of one method"),
        ("--format svg --plot roc", "Choose from: groups, cmc"),
        ("-r eigen --table differences", "nothing to pair"),
    ],
)
def test_a_bad_view_gets_one_message(cli, options, message):
    done = cli(f"{SMALL} {options}")
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_the_plot_suits_the_run_and_holds_its_figures(dome):
    name, chart = next(iter(dome.charts().items()))
    assert (name, chart.x.categories) == ("groups", ("2", "3", "4", "5"))
    assert chart.series[2].y == [100 * row["error_rate"] for row in dome.rows()[10:14]]
    sweep = facebench.run(["eigen:skip=1,components=1..7+2", "fisher"], toy_faces(noise=150))
    name, chart = next(iter(sweep.viewed(metric="accuracy").charts().items()))
    swept, level = chart.series
    assert (name, chart.x.label, chart.y.label) == ("sweep", "eigen components", "Accuracy (%)")
    assert (swept.label, swept.x, level.x) == ("eigen:skip=1", [1, 3, 5, 7], [1, 7])
    assert (np.diff([swept.band[0], swept.y, swept.band[1]], axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plots_are_the_same_on_any_day(dome, format, start, monkeypatch):
    chart = dome.charts()["groups"]
    first = draw(chart, format)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    assert first.startswith(start)
    assert draw(chart, format) == first


def test_every_plot_of_verification_is_drawn_with_labelled_axes():
    charts = facebench.verify("euclidean", "dome:people=4").charts()
    assert list(charts) == ["roc", "det", "thresholds", "wrong-decisions", "groups", "methods"]
    for chart in charts.values():
        assert {chart.x.label, chart.y.label} <= svg_texts(draw(chart, "svg"))


def svg_texts(svg):
    return set(ElementTree.fromstring(svg).itertext())


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return odd_run(tmp_path_factory.mktemp("odd"))


@pytest.mark.parametrize("table", ["matrix", "people", "confusion", "mistakes", "differences"])
def test_odd_names_stay_text_in_every_table(odd, table):
    results = odd.viewed(table=table)
    rendered = MarkdownIt().enable("table").render(results.to_text("markdown"))
    cells = {cell for row in csv.reader(io.StringIO(results.to_text("csv"))) for cell in row}
    values = {x for row in json.loads(results.to_text("json"))["results"] for x in row.values()}
    for name in ODD_NAMES:
        assert name in values
        assert ("'" + name if name.startswith("=") else name) in cells
        assert name in repr(results)
        for page in (rendered, results.to_text("html"), results._repr_html_()):
            assert name in html_texts(page)


def compiled(folder, tables):
    (folder / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs,longtable}\n"
        f"\\begin{{document}}\n{tables}\\end{{document}}",
        "utf-8",
    )
    command = [program("pdflatex"), "-no-shell-escape", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-1500:]
    text = subprocess.check_output([program("pdftotext"), "-layout", "paper.pdf", "-"], cwd=folder)
    return text.decode(), done.stdout.decode()


def test_odd_names_come_out_of_pdflatex_as_they_went_in(odd, tmp_path):
    for table in ("matrix", "people"):
        text, _ = compiled(tmp_path, odd.to_text("latex", table=table, caption="100% {a}^~\\ --"))
        # LaTeX's default font draws an underscore as a rule, which has no text.
        assert all(name.replace("_", " ") in text for name in ODD_NAMES), text
    assert r"a\_b \& 50\%" in odd.to_text("latex")


def test_wide_and_long_tables_fit_their_page(dome, tmp_path):
    sweep = facebench.run("euclidean", toy_faces(), perturb="salt-pepper:density=0..0.99+0.01")
    text, log = compiled(tmp_path, dome.to_text("latex") + sweep.to_text("latex"))
    assert "Overfull" not in log
    assert "0.99" in text


def test_odd_names_stay_text_in_plots(odd):
    for name in ("cmc", "methods"):
        assert set(ODD_NAMES) <= svg_texts(odd.to_text("svg", plot=name).encode())
    hidden = odd.to_text("svg", plot="cmc", name={"$x$": "_ours"})
    assert "_ours" in hidden


def test_control_characters_never_reach_the_terminal(dome):
    cell = dome.cells[0]
    cell = replace(cell, labels=cell.labels | {"recognizer": "a\x1b[2Jb"})
    assert "a\\x1b[2Jb" in repr(replace(dome, cells=[cell]))


@pytest.mark.parametrize("width", [40, 60, 80])
def test_no_figure_is_cut_in_a_narrow_terminal(cli, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    line = f"{SMALL} -r eigen:components=3,skip=1 --preprocess zscore --preprocess none"
    out = cli(f"{line} --detail interval").out
    assert max(map(len, out.splitlines())) <= width
    for row in cli(f"{line} --format csv").rows:
        assert f"{100 * float(row['error_high']):.1f}]" in out
