"""Writing CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guarded(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def as_csv(records: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> str:
    """`columns` is the header if there are no records."""
    text = io.StringIO()
    names = list(dict.fromkeys(name for record in records for name in record) or columns)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([names] if names else [])
    writer.writerows([guarded(record.get(name)) for name in names] for record in records)
    return text.getvalue()
