from pathlib import Path
from typing import Annotated

import typer

from facebench.cli import options
from facebench.cli.options import option


def command(
    output: Annotated[
        list[Path], option("--output", "-o", value="FILE", help="The picture to write.")
    ],
    faces: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FACE]...", help="Images or people of the dataset."),
    ] = None,
    dataset: options.OneDataset = None,
    detector: Annotated[
        str | None, option("--detector", value="SPEC", help="Crop each photo's face, as run does.")
    ] = None,
    perturb: options.Perturb = None,
    preprocess: options.Preprocess = None,
    size: options.OneSize = None,
    train: Annotated[
        str | None, options.flag("train", "Show all of each person's images, as training or test.")
    ] = None,
    count: Annotated[
        int, option("--count", value="N", help="How many faces, if none is named.")
    ] = 4,
    seed: options.Seed = 0,
    plugin: options.Plugins = None,
) -> None:
    """Draw a few faces after perturbation and preprocessing.

    \b
    Examples:
      facebench preview --preprocess histeq --preprocess tan-triggs -o light.png
      facebench preview s1 s2 -d deck --perturb corrupt:density=0.3,0.9 -o noise.png
      facebench preview s1 -d deck --train 5 -o s1.png
    """
    from facebench.cli.console import say
    from facebench.io.writing import Writer, named_in
    from facebench.sheets import claim_pictures, save_picture
    from facebench.workflows.preview import preview

    claim_pictures(Writer(named_in([dataset, detector, perturb, preprocess, plugin])), output)
    picture = preview(
        faces or (),
        dataset,
        detector=detector,
        perturb=perturb,
        preprocess=preprocess,
        size=size,
        train=train,
        count=count,
        seed=seed,
        plugin=plugin,
    )
    for path in output:
        save_picture(picture, path)
        say(f"Wrote {path}")
