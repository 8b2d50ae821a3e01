"""The core recognizers on real faces, against independently computed error counts."""

import csv
import os
from pathlib import Path

import pytest

from facebench.samples.labels import grouped


def test_every_reference_row_is_reproduced(cli, data):
    for name in ("yaleb", "deck", "course"):
        data(name)
    table = Path(os.environ.get("FACEBENCH_REFERENCE", "")) / "errors.csv"
    if not table.is_file():
        pytest.skip("needs errors.csv in FACEBENCH_REFERENCE")
    expected = list(csv.DictReader(table.read_text().splitlines()))
    assert len(expected) > 100
    runs = grouped(expected, lambda row: (row["dataset"], row["train"], row["preprocess"]))
    for (dataset, train, preprocess), rows in runs.items():
        options = " ".join(dict.fromkeys(f"-r {row['recognizer']}" for row in rows))
        done = cli(
            f"run -d {dataset} --train {train} --preprocess {preprocess or 'none'} {options} "
            "--format csv"
        )
        found = {(row["recognizer"], row["group"]): row for row in done.rows}
        for row in rows:
            ours = found[row["recognizer"], row["group"]]
            for column in ("dataset", "train", "preprocess", "probes"):
                assert ours[column] == row[column]
            assert abs(int(ours["errors"]) - int(row["errors"])) <= int(row["tolerance"]), row


def test_salt_and_pepper_on_deck(cli, data):
    data("deck")
    line = "run -r euclidean -d deck --repeats 20 --format csv --no-cache --perturb"
    rows = cli(f"{line} salt-pepper:density=0.3,0.5,0.7").rows
    assert [row["probes"] for row in rows] == ["800"] * 3
    right = [100 - int(row["errors"]) / 8 for row in rows]
    assert right == pytest.approx([92, 52, 12], abs=4)
    assert cli(f"{line} salt-pepper:density=0.5").rows == [rows[1]]


def test_yale_subsets_have_the_published_sizes(cli, data):
    data("yaleb")
    rows = cli("run -r euclidean -d yaleb:subjects=11..39 --size 8x8 --format csv").rows
    assert [int(row["probes"]) for row in rows] == [
        456 - 120,
        455 - 120,
        526 - 140,
        714 - 190,
        1581,
    ]
