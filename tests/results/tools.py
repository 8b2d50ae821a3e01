"""Helpers for the tests of results."""

import os
import shutil
from html.parser import HTMLParser

import pytest

import facebench
from support import toy_faces

ODD_NAMES = ["a_b & 50%", "<script>", "=1+1", "$x$", "[red]"]
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
_PLUGIN = """
import facebench

@facebench.hookimpl
def facebench_recognizers():
    return {{
        name: type("Row", (facebench.Embedder,), {{"embed": lambda _, x, at=at: x[:, at]}})
        for at, name in enumerate({names!r})
    }}
"""


def program(*names):
    """The first of these on the PATH. Without one a test is skipped, except in CI."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"needs {names[0]} on the PATH")


def odd_run(folder):
    """People and recognizers whose names mean something in some format."""
    plugin = folder / "odd.py"
    plugin.write_text(_PLUGIN.format(names=ODD_NAMES))
    images, labels = toy_faces(people=5, each=4, noise=120)
    faces = facebench.Faces(images, [ODD_NAMES[label] for label in labels], title="</script><b>")
    return facebench.run(ODD_NAMES, faces, train=1, plugin=plugin, keep_scores=True)


def html_texts(page):
    """Each run of text between two tags."""
    texts, parser = set(), HTMLParser()
    parser.handle_data = texts.add
    parser.feed(page)
    return texts
