from pathlib import Path
from typing import Annotated

import typer

from facebench.cli import options

app = typer.Typer(
    no_args_is_help=True,
    help="Start a plugin, or check one.\n\n\b\nExample:\n  facebench plugin new my-method",
)


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="As it will be typed, such as my-method.")],
    kind: Annotated[
        str,
        options.option(
            "--kind",
            value="KIND",
            help="recognizer, preprocessor, perturbation, dataset, protocol, detector or exporter.",
        ),
    ] = "recognizer",
    output: Annotated[
        Path | None, options.option("--output", "-o", value="FOLDER", help="By default, ./NAME.")
    ] = None,
) -> None:
    """Write an installable package with a working example and a test.

    \b
    Example:
      facebench plugin new my-method --kind recognizer
    """
    from facebench.cli.console import say
    from facebench.workflows.scaffold import scaffold

    folder = output or Path(name)
    commands = scaffold(name, kind, folder)
    say(f"Wrote {folder}. Next:")
    for command in commands:
        say(f"  {command}")


@app.command()
def check(
    specs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SPEC or FILE]...",
            help="By default the plugins of the files given, or else every plugin.",
        ),
    ] = None,
    plugin: options.Plugins = None,
    timeout: Annotated[
        float | None,
        options.option("--timeout", value="SECONDS", help="Fail a plugin that takes longer."),
    ] = None,
) -> None:
    """Check that plugins keep their contract, and say what to change.

    \b
    Examples:
      facebench plugin check eigen:components=5
      facebench plugin check --plugin mine.py
    """
    from facebench.cli.console import show
    from facebench.views.terminal import plain
    from facebench.workflows.conformance import check_plugins

    styles = {"ok": "green", "skipped": "yellow", "failed": "bold red"}
    failed = False
    for verdict in check_plugins(specs or [], plugin or [], timeout):
        failed |= verdict.status == "failed"
        line = plain(f"{verdict.status:8}", styles[verdict.status])
        show(line.append_text(plain(f"{verdict.kind} {verdict.label}", "default not bold")))
        if verdict.advice:
            show(plain(f"        {verdict.advice}"))
    raise typer.Exit(int(failed))
