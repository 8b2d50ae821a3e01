"""Delivering results that are a plain list of records, and no matrix."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from facebench.cli.console import say, show
from facebench.errors import InputError
from facebench.files import write_file
from facebench.results.spreadsheets import as_csv
from facebench.results.terminal import plain
from facebench.sheets import picture_format

_RECORD_FORMATS = ("csv", "json")


def show_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` is of a column of figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        figures = heading.startswith(">")
        table.add_column(
            heading.lstrip(">"),
            justify="right" if figures else "left",
            no_wrap=figures,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(plain, row))
    show(plain(title, "bold"))
    show("")
    show(table)


def spare_inputs(outputs: Sequence[Path], inputs: Iterable[str | Path | None]) -> None:
    kept = {Path(each).resolve() for each in inputs if each}
    for path in outputs:
        if path.resolve() in kept:
            raise InputError(f"-o {path} would overwrite an input. Name another file.")


class Listing:
    """Make it before the work, so that an unknown format is refused first."""

    def __init__(
        self,
        format: str | None,
        files: Sequence[Path] | None,
        inputs: Iterable[str | Path | None] = (),
        other_suffixes: Sequence[str] = (),
        columns: Sequence[str] = (),
    ) -> None:
        self._columns = columns
        if format not in (None, *_RECORD_FORMATS):
            raise InputError(f"--format is {' or '.join(_RECORD_FORMATS)} here, not {format!r}.")
        self._format, self._files = format, files or ()
        spare_inputs(self._files, inputs)
        for path in self._files:
            if path.suffix.lower()[1:] not in (*_RECORD_FORMATS, *other_suffixes):
                try:
                    picture_format(path)
                except InputError as error:
                    more = ", .".join([*_RECORD_FORMATS, *other_suffixes])
                    raise InputError(f"{error} For the numbers: .{more}.") from error

    def deliver(
        self, rows: list[dict[str, Any]], print: Callable[[], None], save: Callable[[Path], None]
    ) -> None:
        """`print` shows the rows to a person, and `save` writes a file that is not of rows."""
        if self._format:
            sys.stdout.buffer.write(self._rendered(rows, self._format))
            sys.stdout.flush()
        else:
            print()
        for path in self._files:
            if (format := path.suffix.lower()[1:]) in _RECORD_FORMATS:
                write_file(path, self._rendered(rows, format))
            else:
                save(path)
            say(f"Wrote {path}")

    def _rendered(self, rows: list[dict[str, Any]], format: str) -> bytes:
        if format == "csv":
            return as_csv(rows, self._columns).encode()
        return (json.dumps({"results": rows}, indent=2) + "\n").encode()
