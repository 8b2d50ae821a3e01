"""The committed tables in reports/ are what the experiment files give today."""

import re
import shutil

import pytest

from support import ROOT

REPORTS = ROOT / "reports"
NEEDS = {
    "expression": ["course"],
    "finding": ["course", "mit-cmu"],
    "gender": ["embeddings"],
    "paper": ["yaleb"],
    "lighting": ["yaleb"],
    "noise": ["deck"],
    "verification": ["course"],
}


# LFW takes too long. tests/tasks/verification/test_lfw.py runs parts of it.
@pytest.mark.parametrize("name", sorted({x.stem for x in REPORTS.glob("*.toml")} - {"lfw"}))
def test_the_committed_tables_are_current(name, cli, data, tmp_path):
    for dataset in NEEDS[name]:
        data(dataset)
    shutil.copy(REPORTS / "published.csv", tmp_path)
    done = cli("run --config", shutil.copy(REPORTS / f"{name}.toml", tmp_path))
    assert done.status == 0, done.err
    made = sorted(path.name for path in (tmp_path / name).iterdir())
    assert made == sorted(path.name for path in (REPORTS / name).iterdir())
    for table in (x for x in (tmp_path / name).iterdir() if x.suffix in (".md", ".tex")):
        fresh, committed = (x.read_text("utf-8") for x in (table, REPORTS / name / table.name))
        if name == "finding":
            # hog's float32 fit varies with the processor and threads, which can move a last digit.
            assert words_and_figures(fresh) == pytest.approx(
                words_and_figures(committed), abs=0.011
            )
        else:
            assert fresh == committed, "Run `make reports`."


def words_and_figures(text):
    tokens = re.findall(r"\d\.\d+|\w+", text)
    return [float(token) if "." in token else token for token in tokens]
