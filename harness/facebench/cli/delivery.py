"""Commands that deliver results. Their flags, typed or from a config, are the declared options.

@delivering("detect")
def command(output: "Output", given: dict[str, Any]) -> None:
    output.deliver(output.computed("detect", given))
"""

import inspect
import typing
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from facebench.cli import options
from facebench.errors import InputError, unknown
from facebench.options import Execution, Experiment, options_of
from facebench.results.view import VIEW_OPTIONS, View

if TYPE_CHECKING:
    from facebench.cli.output import Output

Command = Callable[..., None]

_DELIVERY = {
    "format": options.Format,
    "output": options.Outputs,
    "save": options.Save,
    "config": options.Config,
}


COMMANDS = ("run", "verify", "detect", "compare", "mistakes", "export")
_WORDS = {bool: "true or false", int: "a whole number", float: "a number"}


def delivering(
    like: str, saved: bool = False
) -> Callable[[Callable[["Output", dict[str, Any]], None]], Command]:
    """A command with the options of the command `like`. With `saved`, it also takes saved runs."""
    holders = (View,) if like == "export" else (Experiment, Execution, View)
    names = [name for name, x in options_of(*holders, command=like).items() if x.help]
    flags: dict[str, Any] = {"runs": options.Runs} if saved else {}
    flags |= {"plugin": options.Plugins} if like == "export" else {}
    flags |= {options.DECLARED[x].key(x): options.annotation(x) for x in names} | _DELIVERY

    def default(name: str) -> Any:
        declared = options.DECLARED.get(name)
        return (
            False
            if flags[name].__origin__ is bool
            else declared.default
            if declared and not declared.many
            else None
        )

    def decorate(function: Callable[..., None]) -> Command:
        @wraps(function)
        def command(context: typer.Context, **values: Any) -> None:
            from facebench.registry.discovery import one_command

            typed = {
                name: value
                for name, value in values.items()
                if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
            }
            with one_command(typed.get("timeout")):
                if "config" in typed:
                    _run_config(command, typed.pop("config"), typed)
                else:
                    _execute(command, typed)

        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        parameters = [keyword("context", annotation=typer.Context)]
        parameters += [keyword(x, default=default(x), annotation=flag) for x, flag in flags.items()]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _name_of(command: Command) -> str:
    return command.__module__.rpartition(".")[2]


def _execute(command: Command, given: dict[str, Any], config: Path | None = None) -> None:
    from facebench.cli.output import Output
    from facebench.registry.discovery import Registry

    own = {name: x for name, x in given.items() if name not in (*_DELIVERY, *VIEW_OPTIONS)}
    output = Output(
        Registry(own.get("plugin") or ()),
        given.get("format"),
        given.get("output"),
        save=given.get("save"),
        view={name: value for name, value in given.items() if name in VIEW_OPTIONS},
        recipe={"command": _name_of(command), **own},
        config=config,
    )
    inspect.unwrap(command)(output, own)


def _run_config(command: Command, path: Path, typed: dict[str, Any]) -> None:
    """Run the experiment in a file or a saved run. A flag that is typed replaces the file's."""
    from facebench.results.config import read_config

    path = path / "experiment.toml" if path.is_dir() else path
    configured = read_config(path)
    if not configured:
        raise InputError(f"{path} sets no options.")
    name = str(configured.pop("command", _name_of(command))).lower()
    try:
        if name not in COMMANDS:
            raise unknown("command", name, COMMANDS)
        # `run` runs any experiment, and `mistakes` and `compare` are views of a `run`.
        if _name_of(command) == "run":
            command = import_module(f"{command.__module__.rpartition('.')[0]}.{name}").command
        elif name != _name_of(command) and not (name == "run" and _name_of(command) != "verify"):
            raise InputError(f"it is an experiment for `facebench {name}`.")
        flags = {x.name: x.annotation for x in inspect.signature(command).parameters.values()}
        del flags["context"], flags["config"]
        given = _checked(configured, flags)
        for key in typed.keys() - flags.keys():
            raise InputError(f"`facebench {name}` has no --{key.replace('_', '-')}.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    _execute(command, given | typed, path)


def _checked(table: dict[str, Any], flags: dict[str, Any]) -> dict[str, Any]:
    for key in table:
        if key not in flags:
            raise unknown("option", key.replace("_", "-"), (x.replace("_", "-") for x in flags))
    return {key: _converted(key, value, flags[key].__origin__) for key, value in table.items()}


def _converted(key: str, value: Any, hint: Any) -> Any:
    if type(None) in typing.get_args(hint):
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) is list:
        if key in ("name", "latex_name") and isinstance(value, dict):
            value = [f"{label}={_converted(key, text, str)}" for label, text in value.items()]
        items = value if isinstance(value, list) else [value]
        return [_converted(key, item, typing.get_args(hint)[0]) for item in items]
    if key == "output" and isinstance(value, dict):
        if "file" not in value:
            raise InputError('each [[output]] needs a name, such as file = "table.tex".')
        view = {name: item for name, item in value.items() if name != "file"}
        return _converted(key, value["file"], Path), _checked(
            view, {x: options.annotation(x) for x in VIEW_OPTIONS}
        )
    if hint is str and isinstance(value, list) and key != "caption":
        return ",".join(_converted(key, item, str) for item in value)
    allowed = {bool: (bool,), int: (int,), float: (int, float), str: (str, int, float)}
    if type(value) not in allowed.get(hint, (str,)):
        raise InputError(f"{key} must be {_WORDS.get(hint, 'text in quotes')}, not {value!r}.")
    return hint(value)
