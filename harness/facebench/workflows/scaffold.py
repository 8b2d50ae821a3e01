"""`facebench plugin new`: an installable package around a working example."""

import re
from importlib.resources import files
from pathlib import Path

from facebench.errors import InputError, unknown
from facebench.io.writing import Writer
from facebench.registry.discovery import KINDS, Registry

_USES = {
    "dataset": "facebench run -d {name}",
    "recognizer": "facebench run -r {name} -r euclidean",
    "preprocessor": "facebench run --preprocess none --preprocess {name}",
    "perturbation": "facebench run --perturb none --perturb {name}",
    "protocol": "facebench run --protocol {name}",
    "detector": "facebench find photo.jpg --detector {name}",
    "exporter": "facebench run --format {name}",
}

_PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{distribution}"
version = "0.1.0"
description = "A {kind} for facebench"
requires-python = ">=3.11"
# Install this beside facebench, which is not listed since pip cannot fetch it by name.
dependencies = ["numpy"]

[project.entry-points.facebench]
{name} = "{package}"

[tool.hatch.build.targets.wheel]
packages = ["src/{package}"]
"""

_HOOK = """\
import facebench


@facebench.hookimpl
def facebench_{kind}s() -> dict[str, str]:
    # As text, so that the module is imported only by the runs that use it.
    return {{"{name}": "{package}.{kind}:{title}"}}
"""

_TEST = """\
import facebench


def test_it_keeps_the_contract():
    facebench.assert_conforms("{name}")
"""


def scaffold(name: str, kind: str, folder: Path) -> list[str]:
    """Write the package into a new or empty folder. Returns the commands that try it."""
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or name == "none":
        raise InputError(f"{name!r} cannot name a plugin. Use lower case, as in my-method.")
    for entry in Registry().entries(kind):
        if entry.name == name:
            raise InputError(f"There is already a {kind} named {name} ({entry.source}).")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another folder with -o.")
    package = f"facebench_{kind}_{name.replace('-', '_')}"
    title = re.sub("[-_]", "", name.title()) + kind.title()
    words = {"name": name, "kind": kind, "package": package, "title": title}
    example = files("facebench.examples").joinpath(f"{kind}.py").read_text("utf-8")
    commands = [
        f'pip install -e "{folder}" pytest',
        f'pytest "{folder}"',
        _USES[kind].format(**words),
    ]
    steps = "\n".join(commands).replace(f'"{folder}"', ".")
    for path, content in {
        "pyproject.toml": _PROJECT.format(distribution=package.replace("_", "-"), **words),
        "README.md": f"# {name}\n\nA {kind} for facebench.\n\n```sh\n{steps}\n```\n",
        f"src/{package}/__init__.py": _HOOK.format(**words),
        f"src/{package}/{kind}.py": example.replace("Example", title),
        f"tests/test_{package}.py": _TEST.format(**words),
    }.items():
        Writer().write(folder / path, content)
    return commands
