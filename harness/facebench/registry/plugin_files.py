"""Importing `--plugin` files, always as they now stand on disk, with the helpers beside them."""

import os
import sys
import time
import zlib
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

import facebench

Modules = dict[Path, ModuleType | BaseException]


class _FreshLoader(SourceFileLoader):
    """Ignores bytecode, which Python trusts if an edit kept the file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class PluginFiles:
    """Some plugin files, imported. While they are the latest, it also finds their helpers."""

    latest: "PluginFiles | None" = None

    def __init__(self, files: Sequence[Path], origins: Sequence[str] = ()) -> None:
        """On a cluster, `origins` are the paths of the files that these are copies of."""
        if PluginFiles.latest:
            PluginFiles.latest._unload()
        PluginFiles.latest = self
        self.loaded_at = time.time()
        self.files = dict(zip(origins or map(str, files), files, strict=True))
        self._helpers: dict[str, Path] = {}  # by module name
        self.imported_late: set[Path] = set()
        self._loading: Path | None = None
        self._folders = list(dict.fromkeys(file.parent for file in files))
        self._added = [str(each) for each in self._folders if str(each) not in sys.path]
        self._own = [folder for folder in self._folders if not _holds_libraries(folder)]
        # A notebook may have imported a helper itself, before its last edit.
        _forget([name for name, file in self._in_memory().items() if _edited(file)])
        invalidate_caches()
        # Last, so that a helper cannot shadow a library that we import later.
        sys.path += self._added
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        self.modules: Modules = {}
        self.helpers: dict[Path, set[Path]] = {}  # those in memory once each file was imported
        for origin, file in self.files.items():
            self.modules[file] = self._load(file, _module_name(origin))
            beside = self._in_memory().values()
            self.helpers[file] = {each for each in beside if each.is_relative_to(file.parent)}
            # This plugin's `helper` must not be taken for the `helper` beside another.
            _forget([name for name in self._helpers if len(self._homes(name)) > 1])

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if not (homes := self._homes(name)):
            return None
        first = [str(self._loading), *sys.path] if self._loading else None
        spec = PathFinder.find_spec(name, path or first)
        places = [spec.origin] if spec and spec.origin else spec and spec.submodule_search_locations
        if not (spec and places and self._is_helper(name, file := Path(next(iter(places))))):
            return None
        if len(homes) > 1 and not (path or self._loading):
            raise ImportError(
                f"a plugin imports {name} late, and both {' and '.join(map(str, homes))} have a "
                "module of that name. Import it at the top of the file, or rename one."
            )
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, str(file))
        self._helpers[name] = file
        if spec.origin and not self._loading:
            self.imported_late.add(file)
        return spec

    def _load(self, file: Path, name: str) -> ModuleType | BaseException:
        loader = _FreshLoader(name, str(file))
        spec = spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        self._loading = file.parent
        try:
            # A script often moves to its own folder, where the user's paths mean something else.
            with redirect_stdout(sys.stderr), chdir(Path.cwd()):
                loader.exec_module(module)
        except (Exception, SystemExit) as error:
            return error
        finally:
            self._loading = None
        return module

    def _homes(self, name: str) -> list[Path]:
        top = name.partition(".")[0]
        if top in ("facebench", "facebench_plugins", "facebench_datasets", "__main__"):
            return []
        return [x for x in self._own if (x / f"{top}.py").is_file() or (x / top).is_dir()]

    def _is_helper(self, name: str, file: Path) -> bool:
        top = name.partition(".")[0]
        return any(
            file == x / f"{top}.py" or file.is_relative_to(x / top) for x in self._homes(top)
        )

    def _in_memory(self) -> dict[str, Path]:
        """The imported modules that lie beside a plugin file."""
        starts = tuple(map(str, self._own))
        files = {
            name: getattr(module, "__dict__", {}).get("__file__")
            for name, module in list(sys.modules.items())
        }
        return {
            name: Path(file)
            for name, file in files.items()
            if isinstance(file, str) and file.startswith(starts)
            if self._is_helper(name, Path(file))
        }

    def _unload(self) -> None:
        # Compiled code cannot be imported twice, so its package stays.
        compiled = {n.partition(".")[0] for n, x in self._helpers.items() if x.suffix in _COMPILED}
        _forget([name for name in self._helpers if name.partition(".")[0] not in compiled])
        sys.path[:] = [entry for entry in sys.path if entry not in self._added]
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]


_COMPILED = (".so", ".pyd")


def _module_name(origin: str) -> str:
    return f"facebench_file_{zlib.crc32(ascii(origin).encode()):08x}"


def _holds_libraries(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or folder == Path(os.__file__).parent


def changed_at(status: os.stat_result) -> float:
    # On POSIX this is a time that no program can set back.
    return status.st_ctime if os.name == "posix" else status.st_mtime


def _edited(file: Path) -> bool:
    return not file.exists() or changed_at(file.stat()) > facebench.IMPORTED_AT


def _forget(names: Sequence[str]) -> None:
    """Drop these modules with their packages, so that the next import reads them again."""
    tops = {name.partition(".")[0] for name in names}
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]


def files_in(place: Path) -> list[Path]:
    """A file itself, or all that a folder holds, less hidden files and bytecode."""
    found = [] if place.is_dir() else [place]
    for parent, folders, names in os.walk(place):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
        found += [Path(parent, name) for name in sorted(names) if name[0] != "."]
    return found
