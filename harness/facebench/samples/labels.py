"""The one rule for the names of people and groups, by whatever way they come in."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.io.files import natural_key

# What spreadsheets, pandas and databases write for an empty cell. `Nan` and `Na` are names.
_MISSING = frozenset({"", "nan", "NaN", "NaT", "<NA>", "#N/A", "NULL", "null", "\\N"})
# A condition may be called `None`, but a person may not.
_MISSING_PERSON = _MISSING | {"NA", "N/A", "n/a", "None", "?", "-"}
_LONGEST_KEY = 200


def as_label(value: Any) -> str:
    """A label as text. macOS stores an accent as a character of its own, which is undone."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text)


@lru_cache(maxsize=1 << 16)
def loosely(label: str) -> tuple[str | int, ...]:
    """Equal for labels that may well mean the same: `Ada` and `ada `, or `7`, `07` and `7.0`."""
    return tuple(natural_key(_tidied(label))[0])


def _tidied(label: str) -> str:
    letters = unicodedata.normalize("NFKC", label)
    if not letters.isprintable():
        letters = "".join(x for x in letters if x.isprintable() or x.isspace())
    letters = " ".join(letters.split())
    return re.sub(r"\.0*$|\.+$", "", letters) if "." in letters else letters


def checked_labels(
    values: Iterable[Any], what: str, source: object, names: Sequence[str] | None = None
) -> list[str]:
    """The values as text, if `checked_numbering` accepts them."""
    labels, numbers = checked_numbering(values, what, source, names)
    return [labels[number] for number in numbers.tolist()]


def checked_numbering(
    values: Iterable[Any], what: str, source: object, names: Sequence[str] | None = None
) -> tuple[tuple[str, ...], Array]:
    """As `numbered`. `what` is such as "person" or "group", and `names` are of what they label.

    A missing label is refused, and so are two spellings that may or may not mean the same.
    """
    texts = as_labels(values)
    labels, numbers, alike = _numbering(texts)
    whole = "".join(labels)
    is_tidy = whole.isascii() and whole.isprintable() and " " not in whole and "." not in whole
    missing = _MISSING_PERSON if what == "person" else _MISSING
    if len(labels) > 1 and all(re.fullmatch("[A-Z]{2,3}", label) for label in labels):
        missing -= {"NA"}  # Among initials, as in the JAFFE set, it is somebody's.
    if not missing.isdisjoint(labels if is_tidy else map(str.strip, labels)):
        at, label = next(x for x in enumerate(texts) if x[1].strip() in missing)
        holder = names[at] if names else "an image"
        shown = f", but {label!r}" if label.strip() else ""
        raise InputError(f"{source}: {holder} has no {what}{shown}. Give it one, or leave it out.")
    if alike if is_tidy else natural_ranks(list(map(_tidied, labels))).max() + 1 < len(labels):
        spellings = grouped(dict.fromkeys(texts), loosely).values()
        first, second, *_ = next(each for each in spellings if len(each) > 1)
        raise InputError(
            f"{source} has a {what} {first!r} and a {what} {second!r}. "
            "If they are one, spell them alike; if not, rename one."
        )
    return labels, numbers


def is_missing(label: str) -> bool:
    """Whether the value of an attribute is blank. `NA` is, as R writes it."""
    return label.strip() in _MISSING | {"NA", "N/A", "n/a"}


def as_labels(values: Iterable[Any]) -> list[str]:
    """`as_label` for each. None is blank."""
    raw = values if isinstance(values, list) else list(values)
    with suppress(TypeError):  # Some are not text.
        if "".join(raw).isascii() and type(raw[0] if raw else "") is str:
            return raw
    return ["" if value is None else as_label(value) for value in raw]


def numbered(values: Array | Sequence[Any]) -> tuple[tuple[str, ...], Array]:
    """The distinct values as text, in natural order, and each value's place among them."""
    return _numbering(list(map(str, values)))[:2]


def _numbering(texts: list[str]) -> tuple[tuple[str, ...], Array, bool]:
    """Also, whether any two differ only in letter case or leading zeros."""
    if not texts:
        return (), np.zeros(0, np.int32), False
    every = np.array(texts, object)
    changes = np.concatenate([[True], every[1:] != every[:-1]])
    heads = every[changes]  # One stands for a run of equal ones.
    ranks = natural_ranks(heads.tolist())
    distinct = np.empty(ranks.max() + 1, object)
    distinct[ranks] = heads
    if alike := bool((distinct[ranks] != heads).any()):
        distinct = np.array(sorted(set(texts), key=natural_key), object)
        places = {text: at for at, text in enumerate(distinct)}
        ranks = np.array([places[text] for text in heads], np.int32)
    return tuple(distinct.tolist()), ranks[np.cumsum(changes) - 1], alike


def natural_ranks(texts: Sequence[str]) -> Array:
    """Places from 0 as `natural_key` sorts. Texts that differ only in case or zeros share one."""
    keys = _packed_keys(texts)
    if keys is None:
        keys = np.fromiter((natural_key(text)[0] for text in texts), object, len(texts))
    order = np.argsort(keys, kind="stable")
    keys, ranks = keys[order], np.zeros(len(texts), np.int32)
    ranks[order[1:]] = np.cumsum(keys[1:] != keys[:-1], dtype=np.int32)
    return ranks


def _packed_keys(texts: Sequence[str]) -> Array | None:
    """For short, printable ASCII: bytes in which each number has its length in front.

    A million names take 0.1 s, where `natural_key` takes 1.5 s.
    """
    letters = np.frombuffer(
        bytearray("\n{}\n".format("\n".join(texts)), "utf-8", "surrogatepass").lower(), np.uint8
    )
    if np.count_nonzero(letters - 32 > 94) != len(texts) + 1:
        return None
    digits = letters - 48 < 10
    starts, stops = (np.flatnonzero(digits[1:] != digits[:-1]) + 1).reshape(-1, 2).T
    padded = np.flatnonzero(letters[starts] == 48)
    while len(padded):  # Each turn marks one leading zero of every number for deletion.
        letters[starts[padded]] = 255
        starts[padded] += 1
        padded = padded[letters[starts[padded]] == 48]
    # As bytes, the lengths lie between the line break and the space: before any letter.
    letters = np.insert(letters, starts, (lengths := stops - starts) + 11)
    letters = letters[letters != 255]
    breaks = np.flatnonzero(letters == 10)
    if lengths.max(initial=0) > 20 or (width := np.diff(breaks).max()) > _LONGEST_KEY:
        return None
    rows = sliding_window_view(np.pad(letters, (0, width)), width)[breaks[:-1] + 1]
    rows *= np.arange(1, width + 1, dtype=np.uint8) < np.diff(breaks).astype(np.uint8)[:, None]
    return rows.view(f"S{width}")[:, 0]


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
