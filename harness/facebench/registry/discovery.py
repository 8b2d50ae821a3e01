"""Finding plugins: installed packages and `--plugin` files, all through the same hooks."""

import dataclasses
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy

from facebench.errors import InputError, describe, tell, unknown
from facebench.io.files import natural_key
from facebench.registry.hooks import Hooks
from facebench.registry.plugin_files import Modules, PluginFiles

BUILT_IN = "built-in"
# Without `--timeout`, a folder's files still get only so many seconds to import, and for each cell.
IMPORT_SECONDS, FOLDER_SECONDS = 20, 300

# Each kind of plugin, and an attribute that tells its classes from others.
KINDS = {
    "dataset": "load",
    "recognizer": "gram_only",
    "preprocessor": "apply",
    "perturbation": "apply",
    "protocol": "folds",
    "detector": "fit",
    "exporter": "export",
}


class Stalled(InputError):
    """A plugin hung or crashed while it was imported. Its cells fail, and the others run."""


class _Tried(Exception):
    """An import failed in its trial, with this message."""


@dataclass
class _Command:
    """What one command has imported, so that it does so once."""

    timeout: float | None
    modules: dict[tuple[Path, ...], Modules] = field(default_factory=dict)
    trials: dict[object, Exception | None] = field(default_factory=dict)  # why each failed
    worker: Any = None  # in which they are tried


_command: _Command | None = None


@contextmanager
def one_command(timeout: float | None = None) -> Iterator[None]:
    """Meanwhile plugin files are read once, and no import of a plugin outlasts `timeout`."""
    global _command
    if timeout is not None and not 0 < timeout < 1e6:
        raise InputError(f"--timeout must be above 0 and below 1e6, not {timeout:g}.")
    outer, _command = _command, _command or _Command(None)
    _command.timeout = _command.timeout or timeout
    try:
        yield
    finally:
        if not outer and _command.worker:
            _command.worker.close()
        _command = outer


def _try_apart(
    function: Callable[[Any], object], target: Any, timeout: float | None = None
) -> None:
    """Under a timeout, import in another process first, since only a process can be stopped."""
    if not (_command and (timeout := _command.timeout or timeout)):
        return
    if target not in _command.trials:
        from facebench.registry.isolation import Crashed, Worker

        _command.worker = _command.worker or Worker(timeout)
        try:
            cause = _command.worker.call(_quietly, function, target)
            _command.trials[target] = _Tried(cause) if cause else None
        except Crashed as crash:
            _command.trials[target] = Stalled(str(crash))
    if failure := _command.trials[target]:
        raise failure


def _quietly(function: Callable[[Any], object], target: Any) -> str:
    """What went wrong, if anything."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    try:
        function(target)
    except BaseException as error:
        return _cause(error)
    return ""


def _import_whole(file: Path) -> None:
    registry = Registry([file], refuse_clashes=False)
    if cause := registry.broken.get(str(file)):
        raise _Tried(cause)
    for entry in registry.offered_by(str(file)):
        with suppress(InputError):  # It is met again, and reported, in the main process.
            entry.load()


def _files_in(folder: Path) -> list[Path]:
    found = [x for x in folder.glob("*.py") if x.name[0] != "." and x.name != "__init__.py"]
    if not found:
        raise InputError(f"The folder {folder} holds no plugin: it has no .py file.")
    return sorted(found, key=natural_key)


@dataclass(frozen=True)
class Registration:
    kind: str
    name: str
    target: type | str
    source: str  # the package or file that offers it

    def load(self) -> type:
        """The plugin's class. Deferred targets are imported only here."""
        try:
            found = self.target
            if isinstance(found, str):
                if self.source != BUILT_IN and not os.path.isabs(self.source):  # noqa: PTH117
                    _try_apart(pkgutil.resolve_name, found)
                with redirect_stdout(sys.stderr):
                    found = pkgutil.resolve_name(found)
            if not (isinstance(found, type) and hasattr(found, KINDS[self.kind])):
                raise TypeError(f"it must be a subclass of facebench.{self.kind.title()}")
            if inspect.get_annotations(found) and "__dataclass_fields__" not in vars(found):
                # Annotated attributes are parameters, even if @dataclass was left out.
                frozen = getattr(getattr(found, "__dataclass_params__", None), "frozen", False)
                dataclasses.dataclass(found, frozen=frozen, kw_only=True)
        except (Exception, SystemExit) as error:
            raise (Stalled if isinstance(error, Stalled) else InputError)(
                f"The {self.kind} {self.name!r} from {self.source} cannot be loaded: "
                f"{_cause(error)}"
            ) from error
        return found


class Registry:
    """Everything on offer. A source that fails is kept in `broken`, and stops nothing else."""

    def __init__(self, files: Iterable[str | Path] = (), refuse_clashes: bool = True) -> None:
        """Each of `files` may be a folder of them. There, a name that clashes becomes FILE.NAME."""
        given = tuple(dict.fromkeys(Path(file).expanduser().resolve() for file in files))
        within = {place: _files_in(place) for place in given if place.is_dir()}
        self.files = tuple(dict.fromkeys(x for each in given for x in within.get(each, [each])))
        self.from_folders = {str(file) for files in within.values() for file in files}
        self.broken: dict[str, str] = {}
        self.stalled: list[str] = []  # the broken sources that hung or crashed
        self._entries: dict[str, dict[str, list[Registration]]] = {kind: {} for kind in KINDS}
        self._manager = pluggy.PluginManager("facebench")
        self._manager.add_hookspecs(Hooks)
        for source, point in _installed(_import_path_state()):
            self._add(source, point.load if source == BUILT_IN else partial(_guarded, point))
        with one_command():
            modules = _modules_of(self.files, IMPORT_SECONDS if within else None)
        added = [
            x
            for file in self.files
            for x in self._add(str(file), partial(_unless_failed, modules[file]))
        ]
        clashing = [x for x in added if len(self._entries[x.kind][x.name]) > 1]
        for entry in (x for x in clashing if x.source in self.from_folders):
            names = self._entries[entry.kind]
            names[entry.name].remove(entry)
            if not names[entry.name]:
                del names[entry.name]
            longer = replace(entry, name=f"{self.stem(entry.source)}.{entry.name}")
            names.setdefault(longer.name, []).append(longer)
        for entry in (x for x in clashing if refuse_clashes and x.source not in self.from_folders):
            self.find(entry.kind, entry.name)

    def stem(self, source: str) -> str:
        """What tells a file from the others, in letters that a spec can hold."""
        file = Path(source)
        twins = sum(other.stem == file.stem for other in self.files) > 1
        return re.sub(r"[:/,=\s]+", "_", f"{file.parent.name}.{file.stem}" if twins else file.stem)

    def entries(self, kind: str) -> list[Registration]:
        return [entry for rivals in self._entries[kind].values() for entry in rivals]

    def offered_by(self, source: str) -> list[Registration]:
        return [entry for kind in KINDS for entry in self.entries(kind) if entry.source == source]

    def find(self, kind: str, name: str) -> Registration:
        rivals = self._entries[kind].get(name)
        if not rivals:
            raise self.explained(unknown(kind, name, self._entries[kind]))
        if len(rivals) > 1:
            raise InputError(
                f"The {kind} {name!r} is offered by both {rivals[0].source} and "
                f"{rivals[1].source}. Rename one of them."
            )
        return rivals[0]

    def explained(self, missing: InputError) -> InputError:
        """The error for a missing name, with the broken sources that may have held it."""
        failures = [f"{source} failed to load: {why}" for source, why in self.broken.items()]
        return (Stalled if self.stalled else InputError)("\n".join([str(missing), *failures]))

    def entry_of(self, kind: str, plugin: type) -> Registration:
        """The entry that a class is registered under, or else one made for it."""
        path = f"{plugin.__module__}:{plugin.__qualname__}"
        known = (entry for entry in self.entries(kind) if entry.target in (plugin, path))
        return next(known, Registration(kind, plugin.__name__, plugin, "Python"))

    def _add(self, source: str, load: Callable[[], object]) -> list[Registration]:
        try:
            with redirect_stdout(sys.stderr):
                entries = _offered(self._manager, load(), source)
        except (Exception, SystemExit) as error:
            self.broken[source] = _cause(error)
            self.stalled += [source] * isinstance(error, Stalled)
            return []
        for entry in entries:
            rivals = self._entries[entry.kind].setdefault(entry.name, [])
            if not any(rival.target == entry.target for rival in rivals):
                rivals.append(entry)
        return entries


def _unless_failed(module: object) -> object:
    if isinstance(module, BaseException):
        raise module
    return module


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, Stalled | _Tried) else describe(error)


def _guarded(point: EntryPoint) -> object:
    _try_apart(pkgutil.resolve_name, point.module)
    return point.load()


def _modules_of(files: tuple[Path, ...], timeout: float | None) -> Modules:
    """Each file's module, or what stopped its import."""
    assert _command
    known = _command.modules
    if files and files not in known:
        stalled: Modules = {}
        for file in files:
            if not file.is_file():
                raise InputError(f"The plugin file {file} does not exist.")
            try:
                _try_apart(_import_whole, file, timeout)
            except (Stalled, _Tried) as error:
                stalled[file] = error
        modules = PluginFiles([file for file in files if file not in stalled]).modules | stalled
        known.clear()
        known[files] = modules
        for file, module in modules.items():
            if isinstance(module, BaseException):
                tell(f"The plugin file {file} failed to load: {_cause(module)}")
    return known.get(files, {})


def _import_path_state() -> tuple[tuple[str, int], ...]:
    """Changes when a package is installed, as can happen while a notebook is open."""
    folders = (Path(entry) for entry in sys.path)
    return tuple((str(each), each.stat().st_mtime_ns) for each in folders if each.is_dir())


@lru_cache(maxsize=1)
def _installed(import_path_state: object) -> list[tuple[str, EntryPoint]]:
    found = []
    for point in entry_points(group="facebench"):
        own = point.module.partition(".")[0] in ("facebench_plugins", "facebench_datasets")
        found.append((BUILT_IN if own else point.dist.name if point.dist else point.value, point))
    return found


def _offered(manager: pluggy.PluginManager, module: object, source: str) -> list[Registration]:
    """Sources are registered one at a time, so that one's error is no other's."""
    hooks = {f"facebench_{kind}s": kind for kind in KINDS}
    try:
        manager.register(module, source)
        for caller in manager.get_hookcallers(module) or ():
            if caller.name not in hooks:
                raise unknown("hook", caller.name, hooks)
        for hook in hooks:
            if hasattr(module, hook) and not getattr(manager.hook, hook).get_hookimpls():
                raise TypeError(f"{hook} needs the decorator @facebench.hookimpl")
        return [
            Registration(kind, name, target, source)
            for hook, kind in hooks.items()
            for offer in getattr(manager.hook, hook)()
            for name, target in offer.items()
        ]
    finally:
        manager.unregister(name=source)
