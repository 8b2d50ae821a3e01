"""Choosing exporters, by name or by a file's extension."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from facebench.errors import InputError, blame
from facebench.registry import Registry
from facebench.results.base import Results
from facebench.specs import Spec, resolve_one


def exporter_for(registry: Registry, path: Path) -> Spec:
    """The exporter for a file. Call it before the run, so that a typo costs no work."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    known: list[str] = []
    for entry in sorted(registry.entries("exporter"), key=lambda e: e.source != "built-in"):
        with suppress(InputError):
            extensions = getattr(entry.load(), "extensions", ())
            if path.suffix.lower() in extensions:
                return resolve_one(registry, "exporter", entry.name)
            known += extensions
    raise InputError(f"Cannot tell the format of {path}. Its name must end in {', '.join(known)}.")


def render(results: Results[Any], exporter: Spec) -> str | bytes:
    with blame(exporter.label, "export"):
        content = exporter.plugin.export(results)
        if not isinstance(content, str | bytes):
            raise TypeError(f"export() must return text or bytes, not {type(content).__name__}")
    return content
