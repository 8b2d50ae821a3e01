from pathlib import Path
from typing import Annotated

import typer

from facebench.cli import options

app = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="A named dataset, such as deck.")]
Replace = Annotated[bool, options.option("--replace", help="Replace the installed copy.")]


@app.callback()
def command() -> None:
    """List, fetch, add and check datasets.

    \b
    Examples:
      facebench data fetch deck
      facebench data check folder:path=photos -o sheet.png
    """


@app.command("list")
def list_(plugin: options.Plugins = None) -> None:
    """Show the datasets, and which are installed.

    \b
    Example:
      facebench data list
    """
    from facebench.cli.records import show_table
    from facebench.io.files import data_folder
    from facebench.workflows.installing import list_data

    rows = [(each.name, each.state, each.summary) for each in list_data(plugin=plugin)]
    show_table(f"Datasets are installed in {data_folder()}", ["name", "state", "what it is"], rows)


@app.command()
def fetch(
    name: Name,
    url: Annotated[
        str | None,
        options.option(
            "--url", value="URL", help="A mirror of the same archive, with any pairs.txt beside it."
        ),
    ] = None,
    replace: Replace = False,
    plugin: options.Plugins = None,
) -> None:
    """Download a dataset, check its hash and install it.

    \b
    Example:
      facebench data fetch deck
    """
    from facebench.cli.console import progress_bar, say
    from facebench.workflows.installing import fetch_data, origin_of

    origin = origin_of(name, plugin=plugin)
    say(f"Terms: {origin.terms}\nCite: {origin.citation}\nFrom: {url or origin.url}")
    with progress_bar("Kilobytes") as progress:
        home = fetch_data(name, url=url, overwrite=replace, plugin=plugin, progress=progress)
    say(f"Installed {name} at {home}")


@app.command()
def add(
    name: Name,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A folder, archive or .mat file.")],
    replace: Replace = False,
    plugin: options.Plugins = None,
) -> None:
    """Check and install a copy that you already have.

    \b
    Example:
      facebench data add yaleb CroppedYale.zip
    """
    from facebench.cli.console import say
    from facebench.workflows.installing import add_data

    say(f"Installed {name} at {add_data(name, path, overwrite=replace, plugin=plugin)}")


@app.command()
def check(
    dataset: Annotated[str, typer.Argument(metavar="SPEC or PATH", help="The dataset to check.")],
    output: Annotated[
        Path | None,
        options.option("--output", "-o", value="FILE", help="Where the contact sheet goes."),
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """Find unreadable files and duplicates; draw a contact sheet.

    It also reports counts and sizes, and exits with 2 if it finds a fault.

    \b
    Example:
      facebench data check folder:path=photos -o sheet.png
    """
    from facebench.cli.console import say
    from facebench.cli.survey import show_survey
    from facebench.io.files import cache_folder
    from facebench.io.writing import Writer, named_in
    from facebench.sheets import claim_pictures, save_picture
    from facebench.workflows.survey import check_data

    output = output or cache_folder() / "contact-sheet.png"
    claim_pictures(Writer(named_in([dataset, Path(dataset), plugin])), [output])
    found = check_data(dataset, plugin=plugin)
    show_survey(found)
    save_picture(found.contact_sheet(), output)
    say(f"Wrote {output}")
    if found.problems:
        raise typer.Exit(2)
