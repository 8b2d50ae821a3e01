from typing import Annotated

from facebench.cli import options
from facebench.cli.options import option

_ROWS_SHOWN = 30


def command(
    recognizer: options.OneRecognizer = None,
    dataset: options.OneDataset = None,
    train: options.OneTrain = None,
    size: options.OneSize = None,
    preprocess: options.OnePreprocess = None,
    space: options.Space = None,
    components: options.Components = None,
    no_spectrum: Annotated[
        bool, option("--no-spectrum", help="Leave the chart out of the sheet.")
    ] = False,
    format: options.RecordFormat = None,
    output: options.Outputs = None,
    plugin: options.Plugins = None,
) -> None:
    """Draw what a recognizer has learned, such as its eigenfaces.

    A picture is a labelled sheet with the variance spectrum; .npz and .mat hold the numbers.

    \b
    Examples:
      facebench basis -r eigen -d course -k 10 -o eigenfaces.png
      facebench basis -r fisher -d yaleb -o fisher.png -o fisher.mat
    """
    from facebench.cli.console import say
    from facebench.cli.records import RecordOutput, show_table
    from facebench.workflows.basis import basis

    delivery = RecordOutput(
        format, output, [space, dataset, recognizer, preprocess, plugin], ("npz", "mat")
    )
    found = basis(
        components=components,
        recognizer=recognizer,
        dataset=dataset,
        train=train,
        size=size,
        preprocess=preprocess,
        space=space,
        plugin=plugin,
    )
    rows = found.rows()

    def table() -> None:
        shares = ["share", "cumulative"] if found.orthogonal else ["share"]
        headings = [f">{found.noun}", f">% of {found.measure}", ">Cumulative"]
        cells = [[row["axis"], *(f"{100 * row[key]:.2f}" for key in shares)] for row in rows]
        show_table(found.title, headings[: 1 + len(shares)], cells[:_ROWS_SHOWN])
        if len(rows) > _ROWS_SHOWN:
            say(f"--format csv lists all {len(rows):,}.", "dim")
        if not output:
            say("To see them, add -o basis.png.", "dim")

    delivery.deliver(rows, table, lambda path: found.save(path, not no_spectrum))
