"""Choosing exporters, by name or by a file's extension, and running them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from facebench.errors import InputError, blame
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, resolve_one
from facebench.results.run import Run


def exporter_for(registry: Registry, path: Path) -> Spec:
    """The exporter for a file. Call it before the run, so that a typo costs no work."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    known: dict[str, str] = {}
    for entry in sorted(registry.entries("exporter"), key=lambda e: e.source != "built-in"):
        with suppress(InputError):
            for extension in getattr(entry.load(), "extensions", ()):
                known.setdefault(extension, entry.name)
    if fitting := [extension for extension in known if path.name.lower().endswith(extension)]:
        return resolve_one(registry, "exporter", known[max(fitting, key=len)])
    raise InputError(
        f"Cannot tell the format of {path}. Its name must end in {', '.join(known)}. "
        "To print a format, use --format."
    )


def render(results: Run[Any], exporter: Spec) -> str | bytes:
    with blame(exporter.label, "export"):
        content = exporter.plugin.export(results)
        if not isinstance(content, str | bytes):
            raise TypeError(f"export() must return text or bytes, not {type(content).__name__}")
    return content


def notice(results: Run[Any], exporter: Spec, path: object) -> str:
    """What the user must know before passing the file on, if anything."""
    if not shows_faces(results, exporter):
        return ""
    first = next(results.task.exhibits(results), None)
    if not (first and any(picture.pixels for picture in first.pictures)):
        return ""
    way_out = "" if results.view.plot in ("mistakes", "people") else " --no-images leaves them out."
    return f"{path} holds pictures of faces: mind who gets it.{way_out}"


def shows_faces(results: Run[Any], exporter: Spec) -> bool:
    return hasattr(exporter.plugin, "holds_faces") and exporter.plugin.holds_faces(results)
