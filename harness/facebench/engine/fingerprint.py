"""A digest of all the code and settings that a cell's result depends on."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

import facebench
from facebench.contracts.parameters import settings_of
from facebench.plugin_files import code_of, file_of, loaded_at
from facebench.registry import BUILT_IN
from facebench.specs import Spec
from facebench.specs.values import as_text, is_plain
from facebench.tracing import (
    Untraceable,
    changed_at,
    files_in,
    files_read,
    module_files,
    with_imports,
)

_IMPORT_PATH = re.compile(r"([A-Za-z_]\w*)[.:][\w.:]+")


def digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))


class Fingerprints:
    """Made for one run, in the process that does the work. It reads each file once."""

    def __init__(self) -> None:
        self._of_spec: dict[Spec, tuple[str, set[Path]] | None] = {}
        self._of_file: dict[Path, tuple[str, float]] = {}
        self._of_source: dict[tuple[str, str], list[Path]] = {}

    def of(self, specs: Sequence[Spec]) -> str:
        """The digest for a cell's plugins, or "" if something that they use cannot be traced."""
        parts, covered = [], set()
        for spec in specs:
            if spec not in self._of_spec:
                self._of_spec[spec] = None
                with suppress(Untraceable, OSError):
                    self._of_spec[spec] = self._traced(spec)
            if (traced := self._of_spec[spec]) is None:
                return ""
            parts.append(traced[0])
            covered |= traced[1]
        if any(files_read(source) - covered for source in origins(specs)) or not self._environment:
            return ""
        return digest(self._environment, parts)

    @cached_property
    def _environment(self) -> str:
        """facebench's own code, and the version of everything that is installed."""
        installed = set()
        for folder in sys.path:
            with suppress(OSError):
                names = os.listdir(folder or ".")  # noqa: PTH208
                installed |= {name for name in names if name.endswith((".dist-info", ".egg-info"))}
        own = module_files("facebench") + module_files("facebench_plugins")
        with suppress(Untraceable, OSError):
            return digest(sys.version, sorted(installed), self._code(own, facebench.IMPORTED_AT))
        return ""

    def _traced(self, spec: Spec) -> tuple[str, set[Path]]:
        settings = settings_of(spec.plugin)
        if not spec.source or not all(map(is_plain, settings.values())):
            raise Untraceable("it is an object in memory")
        values = [
            item
            for value in settings.values()
            for item in (value if isinstance(value, tuple | list | set | frozenset) else [value])
        ]
        named = [file for value in values if _exists(value) for file in files_in(Path(value))]
        named += getattr(spec.plugin, "extra_files", list)()
        targets = [m[1] for v in values if isinstance(v, str) and (m := _IMPORT_PATH.fullmatch(v))]
        code = [*self._code_of(spec), *with_imports([], targets)]
        since = loaded_at() if file_of(spec.source) else facebench.IMPORTED_AT
        found = digest(
            spec.name,
            type(spec.plugin).__qualname__,
            {key: (type(value).__name__, as_text(value)) for key, value in settings.items()},
            [self._content(file)[0] for file in named],
            self._code(code, since),
        )
        return found, {file.resolve() for file in (*named, *code)}

    def _code_of(self, spec: Spec) -> list[Path]:
        key = spec.source, type(spec.plugin).__module__.partition(".")[0]
        if key not in self._of_source and spec.source != BUILT_IN:
            if file := file_of(spec.source):
                self._of_source[key] = code_of(file)
            else:
                self._of_source[key] = with_imports(module_files(key[1]))
                if not self._of_source[key]:
                    raise Untraceable("its module has no file")
        return self._of_source.get(key, [])

    def _code(self, files: Sequence[Path], imported_at: float) -> list[tuple[str, str]]:
        if any(self._content(file)[1] > imported_at for file in files if file.suffix == ".py"):
            raise Untraceable("the code in memory may be older than its file")
        return sorted((file.name, self._content(file)[0]) for file in files)

    def _content(self, file: Path) -> tuple[str, float]:
        """A file's digest, and when it last changed."""
        if file not in self._of_file:
            state = xxhash.xxh3_128()
            with file.open("rb", buffering=0) as stream:
                status = os.fstat(stream.fileno())
                while chunk := stream.read(min(status.st_size, 1 << 20)):
                    state.update(chunk)
            self._of_file[file] = state.hexdigest(), changed_at(status)
        return self._of_file[file]


def origins(specs: Iterable[Spec]) -> set[str]:
    """The third-party sources of these plugins, whose reading of files is watched."""
    sources = {spec.source for spec in specs} - {BUILT_IN, ""}
    return {str(file_of(source) or source) for source in sources}


def _exists(value: Any) -> bool:
    return isinstance(value, str | Path) and os.path.exists(value)  # noqa: PTH110 (never raises)
