"""A plugin's parameters are its dataclass fields: types, defaults, limits and help."""

import dataclasses
import re
import types
import typing
from dataclasses import MISSING, dataclass
from functools import cache
from typing import Any, NamedTuple

from facebench.errors import InputError


def parameter(
    default: Any = MISSING, help: str = "", *, low: float | None = None, high: float | None = None
) -> Any:
    """A dataclass field with a line of help and inclusive limits. Without a default, required."""
    return dataclasses.field(default=default, metadata={"help": help, "low": low, "high": high})


class Size(NamedTuple):
    """Written as width x height: `40x50`."""

    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "Size":
        found = re.fullmatch(r"\s*0*([1-9]\d{0,3})\s*[xX\u00d7]\s*0*([1-9]\d{0,3})\s*", text)
        if not found:
            raise InputError(
                f"{text!r} is not a size. Write width x height, each 1 to 9999, such as 40x50."
            )
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@dataclass(frozen=True)
class Parameter:
    field: str
    type: Any  # without `| None`
    default: Any  # MISSING if required
    help: str
    low: float | None
    high: float | None

    @property
    def key(self) -> str:
        """The name as it is typed in a spec."""
        return self.field.rstrip("_").replace("_", "-")

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def choices(self) -> tuple[Any, ...]:
        return typing.get_args(self.type) if typing.get_origin(self.type) is typing.Literal else ()

    def check(self, value: Any) -> None:
        """Raise ValueError for a value outside the limits or choices."""
        if value is None:
            return
        if self.choices and value not in self.choices:
            raise ValueError(f"{self.key} must be one of {self.choices}, not {value!r}")
        for item in value if isinstance(value, tuple | list | set | frozenset) else [value]:
            above = self.low is None or item >= self.low
            below = self.high is None or item <= self.high
            if not (above and below):
                raise ValueError(f"{self.key} must be {self._limits()}, not {item:g}")

    def _limits(self) -> str:
        if self.low is None:
            return f"at most {self.high:g}"
        if self.high is None:
            return f"at least {self.low:g}"
        return f"from {self.low:g} to {self.high:g}"


@cache
def parameters_of(plugin: type) -> dict[str, Parameter]:
    """The parameters of a plugin class, by the key that is typed."""
    if not dataclasses.is_dataclass(plugin):
        return {}
    hints = typing.get_type_hints(plugin)
    found = [
        Parameter(
            field.name,
            _without_none(hints[field.name]),
            field.default if field.default_factory is MISSING else field.default_factory(),
            field.metadata.get("help", ""),
            field.metadata.get("low"),
            field.metadata.get("high"),
        )
        for field in dataclasses.fields(plugin)
        if field.init
    ]
    return {item.key: item for item in found}


def _without_none(hint: Any) -> Any:
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        return next(option for option in typing.get_args(hint) if option is not type(None))
    return hint


def settings_of(plugin: object) -> dict[str, Any]:
    """Every parameter's value, defaults included."""
    kind: type = type(plugin)
    return {key: getattr(plugin, item.field) for key, item in parameters_of(kind).items()}
