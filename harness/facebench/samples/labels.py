"""The one rule for the names of people and groups, by whatever way they come in."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.io.files import natural_key

# What spreadsheets, pandas and databases write for an empty cell. `Nan` and `Na` are names.
_MISSING = frozenset({"", "nan", "NaN", "NaT", "<NA>", "#N/A", "NULL", "null", "\\N"})
# A condition may be called `None`, but a person may not.
_MISSING_PERSON = _MISSING | {"NA", "N/A", "n/a", "None", "?", "-"}


def as_label(value: Any) -> str:
    """A label as text. macOS stores an accent as a character of its own, which is undone."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text)


@lru_cache(maxsize=1 << 16)
def loosely(label: str) -> tuple[str | int, ...]:
    """Equal for labels that may well mean the same: `Ada` and `ada `, or `7`, `07` and `7.0`."""
    letters = unicodedata.normalize("NFKC", label)
    if not letters.isprintable():
        letters = "".join(x for x in letters if x.isprintable() or x.isspace())
    letters = " ".join(letters.split())
    return tuple(natural_key(re.sub(r"\.0*$|\.+$", "", letters) if "." in letters else letters)[0])


def checked_labels(
    values: Iterable[Any], what: str, source: object, names: Sequence[str] | None = None
) -> list[str]:
    """The values as text. `what` is "person" or "group", and `names` are of what they label.

    A missing label is refused, and so are two spellings that may or may not mean the same.
    """
    raw = ["" if value is None else value for value in values]
    texts = [value if type(value) is str and value.isascii() else as_label(value) for value in raw]
    distinct = list(dict.fromkeys(texts))
    missing = _MISSING_PERSON if what == "person" else _MISSING
    if len(distinct) > 1 and all(re.fullmatch("[A-Z]{2,3}", label) for label in distinct):
        missing -= {"NA"}  # Among initials, as in the JAFFE set, it is somebody's.
    spellings: dict[object, str] = {}
    for label in distinct:
        if label.strip() in missing:
            holder = names[texts.index(label)] if names else "an image"
            shown = f", but {label!r}" if label.strip() else ""
            raise InputError(
                f"{source}: {holder} has no {what}{shown}. Give it one, or leave it out."
            )
        if (first := spellings.setdefault(loosely(label), label)) != label:
            raise InputError(
                f"{source} has a {what} {first!r} and a {what} {label!r}. "
                "If they are one, spell them alike; if not, rename one."
            )
    return texts


def numbered(values: Array | Sequence[Any]) -> tuple[tuple[str, ...], Array]:
    """The distinct values as text, in natural order, and each value's place among them."""
    texts = [str(value) for value in values]
    names = sorted(set(texts), key=natural_key)
    numbers = {name: number for number, name in enumerate(names)}
    return tuple(names), np.array([numbers[text] for text in texts], np.int32)


def spelt_as_in(known: Iterable[str], label: object) -> str:
    """The known label that a typed one means, or else the typed one."""
    text, known = as_label(label), list(known)
    if text in known:
        return text
    alike = [each for each in known if loosely(each) == loosely(text)]
    return alike[0] if len(alike) == 1 else text


Member = TypeVar("Member")


Key = TypeVar("Key")


def grouped(items: Iterable[Member], key: Callable[[Member], Key]) -> dict[Key, list[Member]]:
    """Items by their key, in order of first appearance."""
    groups: dict[Key, list[Member]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
