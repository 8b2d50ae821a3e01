"""Delivering results that are a plain list of records, and no matrix."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from facebench.cli.console import emit, say, show
from facebench.errors import InputError
from facebench.escaping import as_csv
from facebench.io.writing import ARRAYS, PICTURE, Writer, named_in
from facebench.sheets import picture_format
from facebench.views.terminal import plain

_RECORD_FORMATS = ("csv", "json")


def show_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` is of a column of figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        figures = heading.startswith(">")
        table.add_column(
            plain(heading.lstrip(">")),
            justify="right" if figures else "left",
            no_wrap=figures,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(plain, row))
    show(plain(title, "bold"))
    show("")
    show(table)


class RecordOutput:
    """Make it before the work, so that a bad format or output is refused first.

    `inputs` are the options that name what the command reads.
    """

    def __init__(
        self,
        format: str | None,
        files: Sequence[Path] | None,
        inputs: object,
        array_suffixes: Sequence[str] = (),
        columns: Sequence[str] = (),
    ) -> None:
        self._columns = columns
        if format not in (None, *_RECORD_FORMATS):
            raise InputError(f"--format is {' or '.join(_RECORD_FORMATS)} here, not {format!r}.")
        self._format, self._files = format, files or ()
        self._writer = Writer(named_in(inputs))
        for path in self._files:
            if path.suffix.lower()[1:] not in (*_RECORD_FORMATS, *array_suffixes):
                try:
                    picture_format(path)
                except InputError as error:
                    more = ", .".join([*_RECORD_FORMATS, *array_suffixes])
                    raise InputError(f"{error} For the numbers: .{more}.") from error
            arrays = path.suffix.lower()[1:] in array_suffixes
            self._writer.claim([path], ARRAYS if arrays else PICTURE)

    def deliver(
        self, rows: list[dict[str, Any]], print: Callable[[], None], save: Callable[[Path], None]
    ) -> None:
        """`print` shows the rows to a person, and `save` writes a file that is not of rows."""
        if self._format:
            emit(self._rendered(rows, self._format))
        else:
            print()
        for path in self._files:
            if (format := path.suffix.lower()[1:]) in _RECORD_FORMATS:
                self._writer.write(path, self._rendered(rows, format))
            else:
                save(path)
            say(f"Wrote {path}")

    def _rendered(self, rows: list[dict[str, Any]], format: str) -> str:
        if format == "csv":
            return as_csv(rows, self._columns)
        return json.dumps({"results": rows}, indent=2) + "\n"
