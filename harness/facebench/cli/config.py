"""`--config`: a TOML file's options, checked as if they were typed."""

import inspect
import typing
from importlib import import_module
from pathlib import Path
from typing import Any

from facebench.cli import commands, options
from facebench.cli.delivery import Command, execute, name_of
from facebench.errors import InputError, unknown
from facebench.results.config import read_config

COMMANDS = ("run", "verify", "detect", "compare", "mistakes", "export")
_WORDS = {bool: "true or false", int: "a whole number", float: "a number"}


def run_config(command: Command, path: Path, typed: dict[str, Any]) -> None:
    """Run the experiment in a file or a saved run. A flag that is typed replaces the file's."""
    path = path / "experiment.toml" if path.is_dir() else path
    configured = read_config(path)
    if not configured:
        raise InputError(f"{path} sets no options.")
    name = str(configured.pop("command", name_of(command))).lower()
    try:
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        # `run` runs any experiment, and `mistakes` and `compare` are views of a `run`.
        if name_of(command) == "run":
            command = import_module(f"{commands.__name__}.{name}").command
        elif name != name_of(command) and not (name == "run" and name_of(command) != "verify"):
            raise InputError(f"it is an experiment for `facebench {name}`.")
        flags = {x.name: x.annotation for x in inspect.signature(command).parameters.values()}
        del flags["context"], flags["config"]
        given = _checked(configured, flags)
        for key in typed.keys() - flags.keys():
            raise InputError(f"`facebench {name}` has no --{key.replace('_', '-')}.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    execute(command, given | typed, path)


def _checked(table: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    for key in table:
        if key not in flags:
            raise unknown("option", key.replace("_", "-"), (x.replace("_", "-") for x in flags))
    return {key: _converted(key, value, flags[key].__origin__) for key, value in table.items()}


def _converted(key: str, value: Any, hint: Any) -> Any:
    if type(None) in typing.get_args(hint):
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) is list:
        if key == "name" and isinstance(value, dict):
            value = [f"{label}={_converted(key, text, str)}" for label, text in value.items()]
        items = value if isinstance(value, list) else [value]
        return [_converted(key, item, typing.get_args(hint)[0]) for item in items]
    if key == "output" and isinstance(value, dict):
        if "file" not in value:
            raise InputError('each [[output]] needs a name, such as file = "table.tex".')
        view = {name: item for name, item in value.items() if name != "file"}
        return _converted(key, value["file"], Path), _checked(view, options.VIEW)
    if hint is str and isinstance(value, list) and key != "caption":
        return ",".join(_converted(key, item, str) for item in value)
    allowed = {bool: (bool,), int: (int,), float: (int, float), str: (str, int, float)}
    if type(value) not in allowed.get(hint, (str,)):
        raise InputError(f"{key} must be {_WORDS.get(hint, 'text in quotes')}, not {value!r}.")
    return hint(value)
