from pathlib import Path
from typing import Annotated

import typer

from facebench.cli import options
from facebench.cli.options import option

_FACE = "A file, or an image or a person of the dataset."


def command(
    first: Annotated[str, typer.Argument(help=_FACE)],
    last: Annotated[str, typer.Argument(help=_FACE)],
    output: Annotated[
        list[Path], option("--output", "-o", value="FILE", help="A strip; a .gif is animated.")
    ],
    steps: Annotated[int, option("--steps", value="N", help="How many pictures.")] = 11,
    beyond: Annotated[
        float, option("--beyond", value="SHARE", help="Go this far past each face: a caricature.")
    ] = 0.0,
    components: options.Components = None,
    recognizer: options.OneRecognizer = None,
    dataset: options.OneDataset = None,
    train: options.OneTrain = None,
    size: options.OneSize = None,
    preprocess: options.OnePreprocess = None,
    space: options.Space = None,
    plugin: options.Plugins = None,
) -> None:
    """Go from one face to another in face space.

    \b
    Example:
      facebench morph s1 s2 -d deck -k 50 -o strip.png -o morph.gif
    """
    from facebench.cli.console import say
    from facebench.io.writing import Writer, named_in
    from facebench.sheets import claim_pictures
    from facebench.workflows.morph import morph

    inputs = [first, last, space, dataset, recognizer, preprocess, plugin]
    claim_pictures(Writer(named_in(inputs)), output)
    made = morph(
        first,
        last,
        steps=steps,
        beyond=beyond,
        components=components,
        recognizer=recognizer,
        dataset=dataset,
        train=train,
        size=size,
        preprocess=preprocess,
        space=space,
        plugin=plugin,
    )
    for path in output:
        made.save(path)
        say(f"Wrote {path}")
