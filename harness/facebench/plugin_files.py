"""Importing `--plugin` files, always as they now stand on disk, with the helpers beside them."""

import sys
import time
import zlib
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib import invalidate_caches, machinery
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

import facebench
from facebench.errors import InputError
from facebench.tracing import (
    Untraceable,
    changed_at,
    files_read,
    imported_by,
    watching,
    with_imports,
)


class _FreshLoader(machinery.SourceFileLoader):
    """Ignores bytecode, which Python trusts if an edit kept the file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


@dataclass
class _Loaded:
    contents: dict[Path, bytes] = field(default_factory=dict)
    modules: dict[Path, ModuleType | BaseException] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)  # by module name
    folders: list[str] = field(default_factory=list)  # added to sys.path
    at: float = 0


_current = _Loaded()


def module_name(file: Path) -> str:
    return f"facebench_file_{zlib.crc32(ascii(str(file)).encode()):08x}"


def code_of(file: Path) -> list[Path]:
    """A plugin file, the Python files beside it, and the local code that it imports."""
    imported = with_imports([file], beside=file.parent)
    return list(dict.fromkeys([*imported, *sorted(file.parent.glob("*.py"))]))


def file_of(source: str) -> Path | None:
    """The plugin file that a source names, or this machine's copy of it."""
    return _current.files.get(module_name(Path(source)))


def loaded_at() -> float:
    return _current.at


def load_files(
    files: Sequence[Path], names: Sequence[str] = ()
) -> dict[Path, ModuleType | BaseException]:
    """Each file's module, or what stopped its import. Unchanged files are not run again."""
    global _current
    if not files:
        return {}
    started = time.time()
    for file in files:
        if not file.is_file():
            raise InputError(f"The plugin file {file} does not exist.")
    invalidate_caches()
    try:
        code = {path for file in files for path in (*code_of(file), *files_read(str(file)))}
    except Untraceable:
        code = set(files)
    contents = {path: path.read_bytes() for path in code if path.is_file()}
    if contents != _current.contents or list(files) != list(_current.modules):
        _refuse_ambiguous_helpers(files)
        # Also what a notebook has imported itself, if that may be out of date.
        stale = {path for path in contents if changed_at(path.stat()) > facebench.IMPORTED_AT}
        _forget({*_current.contents, *stale})
        sys.path[:] = [entry for entry in sys.path if entry not in _current.folders]
        _current = _Loaded(contents)
        for file, name in zip(files, names or map(module_name, files), strict=True):
            _current.modules[file], _current.files[name] = _load(file, name), file
    _current.at = started
    return _current.modules


def _load(file: Path, name: str) -> ModuleType | BaseException:
    folder = str(file.parent)
    # An earlier plugin's `helper` must not be taken for the `helper` beside this one.
    _forget({path for path in _current.contents if _same_name_beside(path, file)})
    for each in {str(path.parent) for path in _current.contents}:
        sys.path_importer_cache[each] = machinery.FileFinder(
            each,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (_FreshLoader, machinery.SOURCE_SUFFIXES),
        )
    loader = _FreshLoader(name, str(file))
    spec = spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, folder)
    try:
        with watching([str(file)]), redirect_stdout(sys.stderr):
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        print(f"The plugin file {file} failed to load: {error!r}", file=sys.stderr)
        return error
    finally:
        # From here on it comes last, so that a helper cannot shadow a library that we import.
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)
            _current.folders.append(folder)
    return module


def _same_name_beside(path: Path, file: Path) -> bool:
    return any(
        path.is_relative_to(other.parent)
        and other.parent != file.parent
        and _has_module(file.parent, path.relative_to(other.parent).parts[0].removesuffix(".py"))
        for other in _current.modules
    )


def _has_module(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").is_file() or (folder / name).is_dir()


def _forget(paths: set[Path]) -> None:
    """Drop the modules of these files, so that the next import reads them again."""
    files = {str(path) for path in paths}
    tops = {
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in files
    }
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]


def _refuse_ambiguous_helpers(files: Sequence[Path]) -> None:
    folders = {file.parent for file in files}
    for file in files if len(folders) > 1 else ():
        for path in with_imports([file], beside=file.parent):
            for name in imported_by(path, indented=True):
                if len(homes := [str(home) for home in folders if _has_module(home, name)]) > 1:
                    raise InputError(
                        f"{path} imports {name} late, and both {' and '.join(sorted(homes))} have "
                        "a module of that name. Import it at the top of the file, or rename one."
                    )
