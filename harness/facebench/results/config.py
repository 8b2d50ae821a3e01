"""Experiments as TOML. The keys are the flags, and paths start from the file's own folder."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from facebench.contracts.parameters import Parameter, parameters_of
from facebench.errors import InputError
from facebench.escaping import with_raw_bytes
from facebench.io.files import data_folder
from facebench.options import PAIR_SCHEMES, Execution, Experiment, options_of
from facebench.registry.discovery import KINDS, Registry, one_command

_DATA = "$FACEBENCH_DATA"
_PATH_KEYS = (
    "save",
    "runs",
    "output",
    "pairs",
    "quote",
    *(k for k, x in options_of(Experiment).items() if x.type is Path),
)
_FREE_TEXT = ("caption", "name", "latex_name")
_LOCAL_KEYS = [option.key(name) for name, option in options_of(Execution).items()]


def read_config(path: Path, load_plugins: bool = True) -> dict[str, Any]:
    """The options in a file, with their paths as seen from the current folder."""
    import tomllib

    try:
        options = _keys_as_names(tomllib.loads(path.read_text("utf-8-sig")), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with /, or in 'single quotes'." if "\\" in str(error) else ""
        raise InputError(f"{path} is not TOML: {error}.{hint}") from error

    def located(text: str) -> str:
        text = with_raw_bytes(text).replace("\\", "/")
        if text.startswith(_DATA):
            return str(data_folder() / text.removeprefix(_DATA).lstrip("/"))
        return str(path.parent / Path(text).expanduser())

    if "output" in options:
        files = options["output"] if isinstance(options["output"], list) else [options["output"]]
        options["output"] = [_keys_as_names(x, path) if isinstance(x, dict) else x for x in files]
    timeout = options.get("timeout")
    with one_command(timeout if isinstance(timeout, int | float) else None):
        plugins = _with_paths({"plugin": options.get("plugin", [])}, Registry(), located)["plugin"]
        plugins = plugins if isinstance(plugins, list) else [plugins]
        return _with_paths(options, Registry(map(str, plugins) if load_plugins else ()), located)


def _keys_as_names(table: dict[str, Any], path: Path) -> dict[str, Any]:
    named = {key.lower().lstrip("-").replace("-", "_"): value for key, value in table.items()}
    if len(named) < len(table):
        raise InputError(f"{path} gives an option twice, in different spellings.")
    return named


def config_text(options: dict[str, Any]) -> str:
    import tomli_w

    given = {k: v for k, v in options.items() if v is not None and k not in _LOCAL_KEYS}
    text = tomli_w.dumps({key.replace("_", "-"): value for key, value in given.items()})
    # TOML cannot hold a byte of a file name that is not UTF-8, even as an escape.
    return re.sub(r"[\ud800-\udfff]", lambda found: rf"\\u{ord(found[0]):x}", text)


def portable(options: dict[str, Any], folder: Path) -> tuple[dict[str, Any], list[str]]:
    """The options for a file in `folder`, with no absolute path; and the names that lost theirs."""
    lost = []
    home = Path.home().resolve()

    def relative(text: str) -> str:
        path, start = Path(text).expanduser().resolve(), folder.resolve()
        if path.is_relative_to(data := data_folder().resolve()):
            return f"{_DATA}/{path.relative_to(data).as_posix()}"
        if path.is_relative_to(home) and home.name and not start.is_relative_to(home):
            return f"~/{path.relative_to(home).as_posix()}"
        if path.parts[:2] == start.parts[:2]:
            return Path(os.path.relpath(path, start)).as_posix()
        lost.append(path.name)  # A path by way of the root is an absolute one in all but name.
        return path.name

    return _with_paths(options, Registry(options.get("plugin") or ()), relative), lost


def _with_paths(
    options: dict[str, Any], registry: Registry, change: Callable[[str], str]
) -> dict[str, Any]:
    def changed(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [changed(key, item) for item in value]
        if key == "output" and isinstance(value, dict) and "file" in value:
            return value | {x: changed(key, value[x]) for x in ("file", "quote") if x in value}
        if not isinstance(value, str | Path) or key in _FREE_TEXT:
            return value
        if key in _PATH_KEYS:
            return value if key == "pairs" and value in PAIR_SCHEMES else change(str(value))
        return _spec_with_paths(str(value), registry, change)

    return {key: changed(key, value) for key, value in options.items()}


def _spec_with_paths(spec: str, registry: Registry, change: Callable[[str], str]) -> str:
    names = re.findall(r"(?:^|[/=])([\w.-]+):", spec)
    declared: dict[str, Parameter] = {}
    for entry in (x for kind in KINDS for x in registry.entries(kind) if x.name in names):
        with suppress(InputError):  # It is reported when the spec is used.
            declared |= parameters_of(entry.load())
    keys = {key.replace("-", "[-_]"): item.type for key, item in declared.items()}
    if not (paths := "|".join(key for key, kind in keys.items() if kind is Path)):
        return spec
    pattern = rf"([:,](?:{paths})=)(.+?)(?=,(?:{'|'.join(keys)})=|$)"
    return re.sub(pattern, lambda found: found[1] + change(found[2]), spec)
