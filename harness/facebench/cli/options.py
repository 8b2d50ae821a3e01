"""The flags that commands share, so that one idea has one flag everywhere."""

from pathlib import Path
from typing import Annotated, Any

import typer

from facebench.options import Execution, Experiment, options_of
from facebench.results.view import View

DECLARED = options_of(Experiment, Execution, View)


def option(*flags: str, value: str | None = None, help: str) -> Any:
    return typer.Option(*flags, metavar=value, help=help)


def flag(name: str, help: str = "") -> Any:
    """That of a declared option."""
    declared = DECLARED[name]
    flags = "--" + declared.key(name).replace("_", "-"), *filter(None, [declared.short])
    return option(*flags, value=declared.value or None, help=help or declared.help)


def annotation(name: str) -> Any:
    declared = DECLARED[name]
    kind: Any = list[declared.type] if declared.many else declared.type  # type: ignore[name-defined]
    return Annotated[kind | None if declared.default in (None, ()) else kind, flag(name)]


Format = Annotated[
    str | None,
    option("--format", value="NAME", help="Print only this: csv, json, markdown, latex, ..."),
]


Outputs = Annotated[
    list[Path] | None,
    option("--output", "-o", value="FILE", help="Write a file, in the format of its extension."),
]


Save = Annotated[
    Path | None, option("--save", value="DIR", help="Keep the whole run, for export and compare.")
]


Config = Annotated[
    Path | None, option("--config", value="FILE", help="Take options from a TOML file.")
]


Runs = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[RUN]...", help="Saved runs, or score files in bob's CSV format."),
]


Plugins = Annotated[list[Path] | None, flag("plugin")]
Preprocess = Annotated[list[str] | None, flag("preprocess")]
Perturb = Annotated[list[str] | None, flag("perturb")]
Seed = Annotated[int, flag("seed")]
Scale = Annotated[str | None, flag("scale")]
MinFace = Annotated[float | None, flag("min_face")]

# For the commands that take one of each, and compare nothing.
OneRecognizer = Annotated[str | None, flag("recognizer", "The recognizer.")]
OneDetector = Annotated[str | None, flag("detector", "The detector: by default, hog.")]
OneDataset = Annotated[str | None, flag("dataset", "The dataset.")]
OneFaces = Annotated[str | None, flag("faces")]
OneTrain = Annotated[
    str | None, flag("train", "Its groups (1,2), images a person (count=5), or all.")
]
OneSize = Annotated[str | None, flag("size")]
OnePreprocess = Annotated[str | None, flag("preprocess", "Applied to every image; a/b chains.")]


Space = Annotated[
    Path | None, option("--space", value="FILE", help="A file of `enroll`, in place of -d.")
]
SpaceArgument = Annotated[
    Path, typer.Argument(metavar="SPACE", help="The face space, such as people.npz.")
]
Pictures = Annotated[
    list[Path] | None, typer.Argument(metavar="[PICTURES]...", help="Files or folders.")
]
Components = Annotated[
    int | None, option("--components", "-k", value="N", help="Only the first N axes.")
]
RecordFormat = Annotated[
    str | None, option("--format", value="NAME", help="Print only csv or json.")
]
