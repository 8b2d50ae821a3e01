"""The options that commands share, so that one idea has one flag everywhere."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(*flags: str, value: str | None = None, help: str) -> Any:
    return typer.Option(*flags, metavar=value, help=help)


Recognizers = Annotated[
    list[str] | None,
    option("--recognizer", "-r", value="SPEC", help="A recognizer. Repeat it to compare."),
]
Datasets = Annotated[
    list[str] | None,
    option("--dataset", "-d", value="SPEC", help="A dataset. Repeat it to compare."),
]
Trains = Annotated[
    list[str] | None,
    option(
        "--train",
        value="WHICH",
        help="The groups to train on (1,2), or images a person (count=5; just 5 without groups).",
    ),
]
Test = Annotated[str | None, option("--test", value="GROUPS", help="Probe only these groups.")]
Sizes = Annotated[
    list[str] | None, option("--size", value="WxH", help="Resize every image first, as in 40x50.")
]
Protocols = Annotated[
    list[str] | None, option("--protocol", value="SPEC", help="How to split the dataset.")
]
Preprocess = Annotated[
    list[str] | None,
    option(
        "--preprocess", value="STEPS", help="Applied to every image; a/b chains, none is empty."
    ),
]
Perturb = Annotated[
    list[str] | None,
    option("--perturb", value="STEPS", help="Applied to probes only; a/b chains, none is empty."),
]
Seed = Annotated[int, option("--seed", value="N", help="Fixes noise and random splits.")]
Repeats = Annotated[
    int, option("--repeats", value="N", help="Draw noise and random splits N times.")
]
Format = Annotated[
    str | None,
    option("--format", value="NAME", help="Print only this: csv, json, markdown, latex, ..."),
]
Outputs = Annotated[
    list[Path] | None,
    option("--output", "-o", value="FILE", help="Write a file, in the format of its extension."),
]
Plugins = Annotated[
    list[Path] | None, option("--plugin", value="FILE", help="Load plugins from a Python file.")
]
Jobs = Annotated[int, option("--jobs", "-j", value="N", help="Run in N worker processes.")]
Scheduler = Annotated[
    str | None, option("--scheduler", value="ADDRESS", help="Run on a Dask cluster.")
]
Timeout = Annotated[
    float | None, option("--timeout", value="SECONDS", help="Fail a cell that takes longer.")
]
NoCache = Annotated[bool, option("--no-cache", help="Neither read nor write the cache.")]
