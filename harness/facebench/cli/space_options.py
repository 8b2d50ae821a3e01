"""The flags of `options`, for the commands that take one of each and compare nothing."""

from pathlib import Path
from typing import Annotated

import typer

from facebench.cli.options import option

Recognizer = Annotated[
    str | None, option("--recognizer", "-r", value="SPEC", help="The recognizer.")
]
Dataset = Annotated[str | None, option("--dataset", "-d", value="SPEC", help="The dataset.")]
Train = Annotated[
    str | None,
    option("--train", value="WHICH", help="Its groups (1,2), images a person (count=5), or all."),
]
Size = Annotated[
    str | None, option("--size", value="WxH", help="Resize every image first, as in 40x50.")
]
Preprocess = Annotated[
    str | None, option("--preprocess", value="STEPS", help="Applied to every image; a/b chains.")
]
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
Format = Annotated[str | None, option("--format", value="NAME", help="Print only csv or json.")]
