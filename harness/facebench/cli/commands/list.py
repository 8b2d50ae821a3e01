from typing import Annotated

import typer

from facebench.cli import options


def command(
    only: Annotated[
        str | None, typer.Argument(metavar="[KIND or NAME]", help="Such as recognizers, or eigen.")
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """List the plugins, with their parameters and defaults.

    \b
    Example:
      facebench list recognizers
    """
    from rich.table import Table

    from facebench.cli.console import show
    from facebench.registry.discovery import Registry
    from facebench.samples.labels import grouped
    from facebench.views.terminal import plain
    from facebench.workflows.catalogue import catalogue

    registry = Registry(plugin or ())
    sections = grouped(catalogue(registry, only), lambda x: (x.entry.kind, x.entry.source))
    for (kind, source), plugins in sections.items():
        show(plain(f"{kind.title()}s", "bold").append_text(plain(f" ({source})", "dim not bold")))
        table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
        table.add_column(min_width=20, overflow="fold")
        table.add_column(overflow="fold")
        for each in plugins:
            summary = plain(each.error, "red") if each.error else plain(each.summary)
            table.add_row(plain(each.entry.name, "bold cyan"), summary)
            for setting, help in each.parameters:
                table.add_row(plain(f"  {setting}"), plain(help, "dim"))
        show(table)
        show("")
    for source, error in registry.broken.items():
        show(plain(f"{source} failed to load: {error}", "red"))
