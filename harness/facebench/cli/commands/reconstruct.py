from typing import Annotated

import typer

from facebench.cli import options
from facebench.cli.options import option


def command(
    faces: Annotated[
        list[str],
        typer.Argument(metavar="FACES...", help="Files, or images or people of the dataset."),
    ],
    components: Annotated[
        str | None,
        option("--components", "-k", value="COUNTS", help="Such as 10, 1,5,25 or 0..50+10."),
    ] = None,
    recognizer: options.OneRecognizer = None,
    dataset: options.OneDataset = None,
    train: options.OneTrain = None,
    size: options.OneSize = None,
    preprocess: options.OnePreprocess = None,
    space: options.Space = None,
    format: options.RecordFormat = None,
    output: options.Outputs = None,
    plugin: options.Plugins = None,
) -> None:
    """Rebuild faces from their first k components, with the error.

    \b
    Example:
      facebench reconstruct s1/10.pgm -d deck -k 5,25,100 -o rebuilt.png
    """
    from facebench.cli.console import say
    from facebench.cli.records import RecordOutput, show_table
    from facebench.workflows.reconstruct import reconstruct

    delivery = RecordOutput(format, output, [space, faces, dataset, recognizer, preprocess, plugin])
    made = reconstruct(
        faces,
        components=components,
        recognizer=recognizer,
        dataset=dataset,
        train=train,
        size=size,
        preprocess=preprocess,
        space=space,
        plugin=plugin,
    )
    rows = made.rows()

    def table() -> None:
        cells = [[x["image"], x["components"], f"{x['mse']:,.1f}", f"{x['rms']:.2f}"] for x in rows]
        show_table(made.title, ["Face", ">k", ">MSE", ">RMS"], cells)
        say("Errors are in grey levels of 0 to 255.", "dim")
        for name, seen in zip(made.names, made.trained_on, strict=True):
            if seen:
                say(f"{name} was trained on, so it is rebuilt better than a new face.", "dim")

    delivery.deliver(rows, table, made.save)
