"""Keeping users' text as text: in a terminal, a picture, a document or a spreadsheet."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stderr
from types import SimpleNamespace
from typing import Any, TextIO

# Controls, the marks that reverse a line, and what XML or UTF-8 cannot hold. Patterns are
# compiled on first use, which spares the start-up.
_UNPRINTABLE = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r\n])"


def harmless(text: str) -> str:
    """The text with each unprintable character but the newline spelt out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


def utf8(content: str | bytes) -> bytes:
    """A byte of a file name that is not UTF-8 is spelt out, as in `\\udce9`."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def with_raw_bytes(text: str) -> str:
    """The name that `utf8` was given."""
    if "\\udc" not in text:
        return text
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda found: chr(int(found[1], 16)), text)


def guarded(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value


def unguarded(text: str) -> str:
    """The text that a cell of our own CSV stands for."""
    return with_raw_bytes(text[1:] if text[:1] == "'" and re.match(_FORMULA, text) else text)


def csv_lines(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    import csv

    lines: list[str] = []
    # The writer quotes a carriage return only if its own lines end with one.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator)
    writer.writerows(map(guarded, row) for row in rows)
    return "".join(line[:-2] + "\n" for line in lines)


def as_csv(records: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    """`columns` is the header if there are no records."""
    names = list(dict.fromkeys(name for record in records for name in record) or columns)
    return csv_lines([names, *(map(record.get, names) for record in records)]) if names else ""


class _HarmlessStream:
    def __init__(self, stream: TextIO) -> None:
        self.unescaped = stream

    def write(self, text: str) -> int:
        body = text.lstrip("\r")  # With that, a plugin's progress bar redraws its line.
        self.unescaped.write(text.removesuffix(body) + "\t".join(map(harmless, body.split("\t"))))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unescaped, name)


def harmless_stderr() -> AbstractContextManager[object]:
    """Escape all that is printed to stderr, such as a library's warning that quotes a name."""
    stream: Any = _HarmlessStream(sys.stderr)
    return redirect_stderr(stream)


def unescaped_stderr() -> TextIO:
    """For text that is already `harmless`, and then coloured."""
    return getattr(sys.stderr, "unescaped", sys.stderr)
