"""Runs the README and every page of the manual, each from top to bottom in a scratch folder.

A block with `title="FILE"` is written to that file, each line of an `sh` block is run, and a
`python` block is executed. `tests/pages/PAGE.py` makes any input files that a page needs.
"""

import os
import re
import runpy
import shlex
import sys
import types
from pathlib import Path

import pytest

from facebench.cli.main import build_app, invoke
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
REAL_DATA = re.compile(r"""(?:-d |--dataset |--faces |["'])(yaleb|deck|course)\b""")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_page_runs(page, tmp_path, monkeypatch, data, capsys):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    if root := os.environ.get("FACEBENCH_DATA"):
        monkeypatch.setenv("FACEBENCH_DATA", str(Path(root).resolve()))
    monkeypatch.chdir(tmp_path)
    if (inputs := ROOT / "tests" / "pages" / f"{page.stem}.py").exists():
        runpy.run_path(str(inputs))["prepare"](tmp_path, data)
    notebook = types.ModuleType("notebook")
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    for language, title, code in blocks:
        for name in REAL_DATA.findall(code) if language in ("sh", "python", "toml") else ():
            data(name)
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, str(page), "exec"), vars(notebook))
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] == "facebench", line
                    assert invoke(words[1:]) == 0, f"{line}\n{capsys.readouterr().err}"


@pytest.mark.parametrize("page", [*PAGES, *(ROOT / "reports").glob("*.md")], ids=lambda p: p.stem)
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


def commands(group, path=()):
    for name, command in getattr(group, "commands", {}).items():
        yield (*path, name)
        yield from commands(command, (*path, name))


def test_every_help_has_an_example(cli):
    import typer.main

    for words in commands(typer.main.get_command(build_app())):
        assert re.search(rf"Examples?:\n +facebench {words[0]}", cli(" ".join(words), "-h").out), (
            words
        )
