import textwrap

import pytest

HEADER = """\
import os, sys, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np
import facebench

def log(text):
    with open(os.environ["PLUGIN_LOG"], "a") as file:
        file.write(text + "\\n")

"""


@pytest.fixture
def write_plugin(tmp_path):
    """Writes a plugin file that offers these classes, each under its name in lower case."""

    def write(code, kind="recognizer", name="mine.py"):
        code = textwrap.dedent(code)
        lines = (line for line in code.splitlines() if line.startswith("class "))
        classes = [line[6:].split("(")[0] for line in lines if "(facebench." in line]
        offer = ", ".join(f"{each.lower()!r}: {each}" for each in classes)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        hook = f"\n@facebench.hookimpl\ndef facebench_{kind}s():\n    return {{{offer}}}\n"
        path.write_text(HEADER + code + hook)
        return path

    return write


@pytest.fixture
def logged(tmp_path_factory, monkeypatch):
    """`logged()` gives the lines that plugins have passed to `log` since the last call."""
    path = tmp_path_factory.mktemp("log") / "log.txt"
    path.touch()
    monkeypatch.setenv("PLUGIN_LOG", str(path))

    def lines():
        found = path.read_text().split()
        path.write_text("")
        return found

    return lines
