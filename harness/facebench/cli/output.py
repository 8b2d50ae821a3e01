"""Delivering results as `--format` and `-o` ask."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import typer

from facebench.cli.console import say, show
from facebench.files import write_file
from facebench.registry import Registry
from facebench.results.base import Results
from facebench.specs import resolve_one
from facebench.workflows.export import exporter_for, render


class Output:
    """Make it before the work, so that an unknown format is refused first."""

    def __init__(self, registry: Registry, format: str | None, files: Sequence[Path] | None):
        self._printed = resolve_one(registry, "exporter", format) if format else None
        self._files = {path: exporter_for(registry, path) for path in files or ()}

    def deliver(self, results: Results[Any]) -> None:
        """Print and write the results. Exit with 1 if a cell failed or all were skipped."""
        if self._printed is None:
            show(results)
        else:
            content = render(results, self._printed)
            sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
            sys.stdout.flush()
            for problem in dict.fromkeys(
                f"{cell.status.title()}: {cell.reason}" for cell in results.cells if cell.reason
            ):
                say(problem)
        for path, exporter in self._files.items():
            write_file(path, render(results, exporter))
            say(f"Wrote {path}")
        if not results.succeeded:
            raise typer.Exit(1)
