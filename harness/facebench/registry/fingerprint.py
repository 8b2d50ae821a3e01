"""A digest of all that a cell's plugins depend on, where that can be vouched for.

A built-in plugin depends on its parameters and the files that those name. Any other may depend on
anything, so it has a digest only if it sets `cached = True`, which declares its inputs.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import xxhash

import facebench
from facebench.contracts.parameters import settings_of
from facebench.io.sources import stamp_of
from facebench.registry.discovery import BUILT_IN
from facebench.registry.plugin_files import PluginFiles, changed_at, files_in
from facebench.registry.specs import Spec
from facebench.registry.values import as_text, is_plain

_MOST_READ_BYTES = 500_000_000


def digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))


class Fingerprints:
    """Made for one run, in the process that does the work. It reads each file once."""

    def __init__(self) -> None:
        self._of_spec: dict[Spec, tuple[str, list[Path]]] = {}
        self._of_file: dict[Path, tuple[str, float]] = {}

    def of(self, specs: Sequence[Spec]) -> str:
        """The digest for a cell's plugins, or "" if one of them cannot be vouched for."""
        parts = [self._of(spec) for spec in specs]
        return digest(self.edition, parts) if all(parts) and self.edition else ""

    def _of(self, spec: Spec) -> str:
        try:
            if spec not in self._of_spec:
                self._of_spec[spec] = "", []
                self._of_spec[spec] = self._declared(spec)
            found, files = self._of_spec[spec]
            # A file that changed during the run may have been read in either state.
            same = all(changed_at(file.stat()) == self._of_file[file][1] for file in files)
        except Exception:  # Whatever is wrong, the plugin's own work will report it.
            return ""
        # Nor is a helper covered that was first imported during the work.
        loaded = PluginFiles.latest
        if loaded and spec.source in loaded.files:
            same &= loaded.imported_late <= {*files, *self._code_files(spec)}
        return found if same else ""

    def _declared(self, spec: Spec) -> tuple[str, list[Path]]:
        plugin, built_in = spec.plugin, spec.source == BUILT_IN
        settings = settings_of(plugin)
        vouched = getattr(plugin, "cached", built_in) is True
        if not (vouched and spec.source and all(map(is_plain, settings.values()))):
            return "", []
        values = [
            item
            for value in settings.values()
            for item in (value if isinstance(value, tuple | list | set | frozenset) else [value])
        ]
        named = [x for x in values if isinstance(x, Path) or (isinstance(x, str) and x.strip("./"))]
        places = [Path(x) for x in (*named, *getattr(plugin, "extra_files", list)())]
        files = [file for place in places if os.path.exists(place) for file in files_in(place)]  # noqa: PTH110 (never raises)
        code = "" if built_in else self._own_code(spec)
        found = digest(
            spec.name,
            spec.source,
            type(plugin).__qualname__,
            {key: (type(value).__name__, as_text(value)) for key, value in settings.items()},
            [(str(file), self._content(file)[0]) for file in files],
            code,
        )
        return found if built_in or code else "", files

    def _own_code(self, spec: Spec) -> str:
        loaded = PluginFiles.latest
        since = (
            loaded.loaded_at if loaded and spec.source in loaded.files else facebench.IMPORTED_AT
        )
        return self._code(self._code_files(spec), since)

    def _code_files(self, spec: Spec) -> set[Path]:
        """A plugin's file with the helpers that it imported, and its class's package."""
        files = set(_package_files(type(spec.plugin).__module__))
        if (loaded := PluginFiles.latest) and (file := loaded.files.get(spec.source)):
            files |= {file, *loaded.helpers[file]}
        return files

    @cached_property
    def edition(self) -> str:
        """facebench's own code, and the version of everything that is installed."""
        installed = set()
        for folder in sys.path:
            with suppress(OSError):
                names = os.listdir(folder or ".")  # noqa: PTH208
                installed |= {name for name in names if name.endswith((".dist-info", ".egg-info"))}
        own = {*_package_files("facebench"), *_package_files("facebench_plugins")}
        code = self._code(own, facebench.IMPORTED_AT)
        return code and digest(sys.version, sorted(installed), code)

    def _code(self, files: set[Path], imported_at: float) -> str:
        """Nothing if the code in memory may be older than its files."""
        contents = {file: self._content(file) for file in files}
        if any(at > imported_at for file, (_, at) in contents.items() if file.suffix == ".py"):
            return ""
        return digest(sorted((x.name, found) for x, (found, _) in contents.items())) * bool(files)

    def _content(self, file: Path) -> tuple[str, float]:
        """A file's digest, and when it last changed."""
        if file not in self._of_file:
            # Reading gigabytes of embeddings twice would take a tenth of some runs.
            if (status := file.stat()).st_size > _MOST_READ_BYTES and (stamp := stamp_of(file)):
                return self._of_file.setdefault(file, (str(stamp), changed_at(status)))
            state = xxhash.xxh3_128()
            with file.open("rb", buffering=0) as stream:
                status = os.fstat(stream.fileno())
                while chunk := stream.read(min(status.st_size, 1 << 20)):
                    state.update(chunk)
            self._of_file[file] = state.hexdigest(), changed_at(status)
        return self._of_file[file]


def _package_files(module: str) -> list[Path]:
    spec = find_spec(module.partition(".")[0])
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [file for place in places if place for file in files_in(Path(place))]
