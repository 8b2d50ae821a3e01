"""The manual's examples run, and it shows what they print. `manual.py` says how."""

import os
import re
from pathlib import Path

import pytest

from manual import BLOCK, DOCS, PAGES, PICTURE, commands, is_excerpt, options_page, run_page
from support import ROOT

LINKED = [*PAGES, ROOT / "CHANGELOG.md", *(ROOT / "reports").glob("*.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_runs(page, tmp_path, monkeypatch, data):
    if root := os.environ.get("FACEBENCH_DATA"):
        monkeypatch.setenv("FACEBENCH_DATA", str(Path(root).resolve()))
    monkeypatch.chdir(tmp_path)
    for block, printed in run_page(page, data):
        assert is_excerpt(block[3], printed), f"Run `make manual`. It now prints:\n{printed}"
    for name in PICTURE.findall(page.read_text("utf-8")):
        assert (tmp_path / name).is_file()


def test_the_page_of_options_is_current():
    assert (DOCS / "options.md").read_text("utf-8") == options_page(), "Run `make manual`."


@pytest.mark.parametrize("page", LINKED, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        headings = (
            re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if anchor else []
        )
        slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        assert not anchor or anchor in slugs, f"{target}#{anchor}"


def test_every_help_has_an_example(cli):
    for name, _ in commands():
        assert re.search(rf"Examples?:\n +facebench {name.split()[0]}", cli(name, "-h").out), name
