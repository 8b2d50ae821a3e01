"""Which files a plugin's code consists of, and which other files it reads."""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

MOST_FILES = 5000
_IMPORT = rb"""(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([^#\n]+))|["'](\w+)[\w.]*:\w+["']"""
_BUILT_IN = ("facebench", "facebench_plugins", "facebench_datasets")


class Untraceable(Exception):
    """What this depends on cannot be listed, so its results must not be cached."""


def files_in(place: Path) -> list[Path]:
    """A file itself, or all that a folder holds, less hidden files and bytecode."""
    if not place.is_dir():
        return [place]
    found: list[Path] = []
    for parent, folders, names in os.walk(place, followlinks=True):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
        found += [Path(parent, name) for name in sorted(names) if name[0] != "."]
        if len(found) > MOST_FILES:
            raise Untraceable(f"{place} holds more than {MOST_FILES} files")
    return found


def changed_at(status: os.stat_result) -> float:
    # On POSIX this is a time that no program can set back.
    return status.st_ctime if os.name == "posix" else status.st_mtime


def module_files(name: str, beside: Path | None = None) -> list[Path]:
    """The files of a top-level module or package, looked for first in the folder `beside`."""
    spec = PathFinder.find_spec(name, [str(beside)]) if beside else None
    if spec is None or spec.origin is None:
        with suppress(ValueError, ImportError):
            spec = find_spec(name) or spec
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.has_location and spec.origin else []
    return [file for place in spec.submodule_search_locations for file in files_in(Path(place))]


def with_imports(
    files: Iterable[Path], names: Iterable[str] = (), beside: Path | None = None
) -> list[Path]:
    """These files, and all local code that they or `names` import, at the top or in a function.

    Installed libraries are left out, since their versions stand for them.
    """
    found = dict.fromkeys(files)
    seen = {*sys.stdlib_module_names, *_BUILT_IN}
    waiting = [*names, *(name for file in found for name in imported_by(file))]
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for file in [] if _is_library(name, beside) else module_files(name, beside):
            if file not in found:
                found[file] = None
                waiting += imported_by(file)
    return list(found)


def imported_by(file: Path, *, indented: bool = False) -> list[str]:
    """The top-level names in a file's import statements and "module:Class" targets."""
    if file.suffix != ".py":
        return []
    return [
        name[1]
        for match in re.finditer(_IMPORT, file.read_bytes())
        if not (indented and match[0].startswith((b"from", b"import")))
        for part in match[match.lastindex or 0].decode(errors="replace").split(",")
        if (name := re.match(r"\s*(\w+)", part))
    ]


def _is_library(name: str, beside: Path | None) -> bool:
    spec = PathFinder.find_spec(name, [str(beside), *sys.path] if beside else None)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return bool(places) and all(map(_is_installed, places))


def _is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


# The files that each plugin source has opened in this process: for reading, and for writing.
_opened: dict[str, tuple[set[str], set[str]]] = {}
_watch = threading.local()
_SYSTEM = (str(Path(os.__file__).parent), "/dev/", "/etc/", "/proc/", "/sys/", "/usr/share/")


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            writes = bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            for source in getattr(_watch, "sources", ()):
                _opened[source][writes].add(os.path.realpath(os.fsdecode(arguments[0])))

    sys.addaudithook(hook)


@contextmanager
def watching(sources: Iterable[str]) -> Iterator[None]:
    """Note the files that are opened meanwhile, as the doing of these plugin sources."""
    before = getattr(_watch, "sources", ())
    _watch.sources = tuple(sources)
    for source in _watch.sources:
        _opened.setdefault(source, (set(), set()))
        _listen()
    try:
        yield
    finally:
        _watch.sources = before


def files_read(source: str) -> set[Path]:
    """What a source has read, other than libraries, the system, bytecode and its own output."""
    read, written = _opened.get(source, (set(), set()))
    return {
        Path(path)
        for path in read - written
        if not (_is_installed(path) or path.startswith(_SYSTEM) or path.endswith(".pyc"))
        and not (path.endswith(".py") and set(Path(path).parts[-4:-1]) & set(_BUILT_IN))
    }
