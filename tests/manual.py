"""Runs the pages of the manual, and writes the parts of it that come from the product.

    python tests/manual.py    # rewrites docs/options.md, stale output and the pictures

A page runs from top to bottom in a scratch folder. A block with `title="FILE"` is written to that
file, each line of an `sh` block is run, and a `python` block is executed. An `output` block holds
lines that the `sh` block above it prints. A picture in `docs/pictures` is a file that its page
writes. `tests/pages/PAGE.py` makes any other input files that a page needs.
"""

import contextlib
import io
import os
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import types
from pathlib import Path
from unittest import mock

import typer.main

from facebench.cli.main import build_app, invoke
from facebench.registry.discovery import Registry
from facebench.samples.labels import grouped
from facebench.workflows.catalogue import catalogue
from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
REAL_DATA = re.compile(r"""(?:-d |--dataset |--faces |["'])(yaleb|deck|course)\b""")
PICTURE = re.compile(r"\]\(pictures/([^)]+)\)")
COMPARING = ("run", "verify", "detect", "compare", "mistakes", "export")


def run_page(page, data):
    """Runs it in the working folder. Yields each `output` block, with what was really printed."""
    if (inputs := ROOT / "tests" / "pages" / f"{page.stem}.py").exists():
        runpy.run_path(str(inputs))["prepare"](Path.cwd(), data)
    notebook, printed = types.ModuleType("notebook"), ""
    with mock.patch.dict(os.environ, COLUMNS="80"):
        sys.modules["notebook"] = notebook
        for block in BLOCK.finditer(page.read_text("utf-8")):
            language, title, code = block.groups()
            for name in REAL_DATA.findall(code) if language in ("sh", "python", "toml") else ():
                data(name)
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(code, "utf-8")
            elif language == "python":
                exec(compile(code, str(page), "exec"), vars(notebook))
            elif language == "sh":
                printed = "".join(map(run_line, code.replace("\\\n", " ").splitlines()))
            elif language == "output":
                yield block, re.sub(r" +$", "", printed, flags=re.MULTILINE)


def run_line(line):
    program, *words = shlex.split(line, comments=True) or [None]
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        if program == "python":
            runpy.run_path(*words, run_name="__main__")
        elif program:
            assert program == "facebench", line
            assert invoke(words) == line.endswith("# exits with 1"), f"{line}\n{err.getvalue()}"
    out.seek(0)
    return out.read()


def is_excerpt(shown, printed):
    lines = iter(printed.splitlines())
    return bool(shown.strip()) and all(line in lines for line in shown.splitlines())


def commands(group=None, path=()):
    """Each command, by the words that name it."""
    group = group or typer.main.get_command(build_app())
    for name, command in getattr(group, "commands", {}).items():
        yield " ".join((*path, name)), command
        yield from commands(command, (*path, name))


def options_page():
    every = {name: x for name, x in commands() if not hasattr(x, "commands")}
    lines = [
        "# Commands, options and plugins",
        "",
        "This page lists everything that you can type. It is generated from the code, so it agrees "
        "with\n`facebench COMMAND --help` and `facebench list`. The other reference pages explain "
        "the ideas behind the options.",
        "Every command also takes `--debug`, which shows a traceback.",
        "",
        "## The commands that compare",
        "",
        *table(["Command", "What it does"], [[f"`{x}`", purpose(every[x])] for x in COMPARING]),
        "These six share their options. An option with `...` may be repeated.",
        "",
    ]
    uses = grouped(
        [(described(each), name) for name in COMPARING for each in every[name].params],
        lambda use: use[0],
    )
    rows = [[*option, which([name for _, name in own])] for option, own in uses.items()]
    lines += [*table(["Option", "Meaning", "Commands"], rows), "## The other commands", ""]
    for name, command in every.items():
        if name not in COMPARING:
            lines += [f"### {name}", "", purpose(command), ""]
            lines += table(["Option", "Meaning"], list(map(described, command.params)))
    lines += ["## The built-in plugins", ""]
    lines += ["Write a plugin as `name`, or as `name:key=value,key=value` to set parameters.", ""]
    built_in = [x for x in catalogue(Registry()) if x.entry.source == "built-in"]
    for kind, plugins in grouped(built_in, lambda x: x.entry.kind).items():
        rows = [
            [
                f"`{x.entry.name}`",
                x.summary,
                "<br>".join(f"`{setting}` {help}" for setting, help in x.parameters),
            ]
            for x in plugins
        ]
        lines += [f"### {kind.title()}s", ""]
        lines += table(["Name", "What it is", "Parameters, with their defaults"], rows)
    return "\n".join(lines)


def which(names):
    others = [name for name in COMPARING if name not in names]
    if len(names) <= len(others):
        return ", ".join(names)
    return f"all but {' and '.join(others)}" if others else "all"


def purpose(command):
    return " ".join(command.help.partition("\n\n")[0].split())


def described(option):
    if option.param_type_name == "argument":
        return f"`{option.metavar or option.name.upper()}`", option.help or ""
    typed = " ".join(filter(None, [", ".join(sorted(option.opts, key=len)), option.metavar]))
    default = "" if option.is_flag or option.default is None else f" By default, {option.default}."
    return f"`{typed}{'...' * option.multiple}`", option.help + default


def table(header, rows):
    lines = ([x.replace("|", r"\|") for x in row] for row in (header, ["---"] * len(header), *rows))
    return [*(f"| {' | '.join(line)} |" for line in lines), ""] if rows else []


def refresh(page):
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["FACEBENCH_CACHE"] = str(Path(folder, ".cache"))
        outputs = list(run_page(page, lambda name: Path(os.environ["FACEBENCH_DATA"], name)))
        for name in PICTURE.findall(text):
            shutil.copyfile(name, DOCS / "pictures" / name)
    for block, printed in reversed(outputs):
        if not is_excerpt(block[3], printed):
            text = text[: block.start(3)] + printed + text[block.end(3) :]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    (DOCS / "options.md").write_text(options_page(), "utf-8")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(page)
