"""What `facebench list` shows."""

import inspect
from dataclasses import dataclass

from facebench.contracts.parameters import Parameter, parameters_of
from facebench.errors import describe, unknown
from facebench.registry.discovery import KINDS, Registration, Registry
from facebench.registry.values import as_text


@dataclass(frozen=True)
class PluginSummary:
    entry: Registration
    summary: str = ""
    parameters: tuple[tuple[str, str], ...] = ()  # `key=default`, and its help
    error: str = ""


def catalogue(registry: Registry, only: str | None = None) -> list[PluginSummary]:
    """Every plugin, or those of one kind or name. One that cannot be used has its error."""
    entries = [
        entry for kind in KINDS for entry in sorted(registry.entries(kind), key=lambda e: e.name)
    ]
    chosen = [e for e in entries if only in (None, e.kind, f"{e.kind}s", e.name)]
    if not chosen and only and only.removesuffix("s") not in KINDS:
        raise unknown("kind or plugin", only, [*KINDS, *(entry.name for entry in entries)])
    return [_summary(registry, entry) for entry in chosen]


def _summary(registry: Registry, entry: Registration) -> PluginSummary:
    try:
        plugin = registry.find(entry.kind, entry.name).load()
        parameters = tuple(map(_described, parameters_of(plugin).values()))
    except Exception as error:
        return PluginSummary(entry, error=describe(error).removeprefix("InputError: "))
    return PluginSummary(
        entry, inspect.cleandoc(plugin.__doc__ or "").partition("\n")[0], parameters
    )


def _described(item: Parameter) -> tuple[str, str]:
    default = "" if item.required or item.default is None else as_text(item.default)
    asides = ["required"] * item.required + [as_text(choice) for choice in item.choices]
    return f"{item.key}={default}", f"{item.help} ({', '.join(asides)})" if asides else item.help
