"""Reading one parameter's text. The field's type decides how, never the look of the text."""

import re
import typing
from collections.abc import Sequence
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any

from facebench.contracts.parameters import Size
from facebench.errors import InputError, unknown

MOST_VALUES = 10_000

_NUMBER = r"[+-]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,2})?"
_RANGE = re.compile(rf"({_NUMBER})(?:\.\.({_NUMBER})(?:\+({_NUMBER})|@(\d+))?)?")
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_COLLECTIONS = (tuple, list, set, frozenset, Sequence)


def is_text(hint: Any) -> bool:
    """Whether a value of this type may hold commas and slashes."""
    if typing.get_origin(hint) in _COLLECTIONS:
        return is_text(typing.get_args(hint)[0])
    return not (hint in (int, float) or _is_choice(hint) or hint is Size)


def _is_choice(hint: Any) -> bool:
    enumerated = isinstance(hint, type) and issubclass(hint, Enum)
    return hint is bool or enumerated or typing.get_origin(hint) is typing.Literal


def alternatives(text: str, hint: Any) -> list[tuple[str, Any]]:
    """Each value that `text` stands for, with the text that stands for it alone."""
    if not text:
        raise InputError("The value is missing.")
    if (container := typing.get_origin(hint)) in _COLLECTIONS:
        item = typing.get_args(hint)[0]
        items = [value for part in text.split(",") for _, value in alternatives(part, item)]
        return [(text, tuple(items) if container is Sequence else container(items))]
    if is_text(hint):
        return [(text, Path(text).expanduser() if hint is Path else text)]
    if hint in (int, float):
        return [(as_text(value), value) for value in numbers(text, hint)]
    values = [_named(part.strip(), hint) for part in text.split(",")]
    return [(as_text(value), value) for value in values]


def _named(text: str, hint: Any) -> Any:
    if hint is Size:
        return Size.parse(text)
    if hint is bool:
        choices: dict[str, Any] = _TRUTHS
    else:
        choices = {as_text(choice).lower(): choice for choice in typing.get_args(hint) or hint}
    if text.lower() not in choices:
        raise unknown("value", text, choices)
    return choices[text.lower()]


def numbers(text: str, kind: type = float) -> list[Any]:
    """The ints or floats of `9,30`, `1..33+2` or `0..1@100`, computed in decimal."""
    values: list[Decimal] = []
    for part in text.split(","):
        values += _span(part.strip(), MOST_VALUES - len(values))
    if kind is int and (broken := [value for value in values if value != int(value)]):
        raise InputError(f"{float(broken[0]):g} is not a whole number.")
    return [kind(value) for value in values]


def _span(text: str, room: int) -> list[Decimal]:
    found = _RANGE.fullmatch(text)
    if not found:
        raise InputError(
            f"{text!r} is not a number or a range. Write 9, 9,30, 1..33+2 or 0..1@100."
        )
    first, last = Decimal(found[1]), Decimal(found[2] or found[1])
    step = Decimal(found[3] or 1)
    if last < first or step <= 0:
        raise InputError(f"The range {text} must rise, by a step above zero.")
    count = int(found[4]) if found[4] else int((last - first) / step) + 1
    if count > room:
        raise InputError(f"{text} gives too many values: the limit is {MOST_VALUES:,}.")
    if found[4]:
        if count < 2:
            raise InputError(f"The range {text} needs at least two points.")
        return [first + (last - first) * place / (count - 1) for place in range(count)]
    if count == 1 and last > first and not found[3]:
        raise InputError(f"The range {text} needs a step or a count: {text}+0.1 or {text}@5.")
    return [first + step * place for place in range(count)]


def is_plain(value: Any) -> bool:
    """Whether a value is wholly told by its text."""
    if isinstance(value, tuple | list | set | frozenset):
        return all(map(is_plain, value))
    return isinstance(value, str | int | float | Path | Enum | None)


def as_text(value: Any) -> str:
    """A value as it would be typed."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return repr(float(value)).removesuffix(".0")
        case Enum():
            return str(value.value)
        case Size():
            return str(value)
        case tuple() | list():
            return ",".join(map(as_text, value))
        case set() | frozenset():
            return as_text(sorted(value))
    return " ".join(str(value).splitlines())
