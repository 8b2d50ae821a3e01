"""Giving a command the flags that deliver results: --format, -o, --save, --config and the view's.

@delivering
def command(output: "Output", dataset: options.Datasets = None, ...) -> None:
    output.expect(Detection)  # refuses an unknown --metric before the work
    output.deliver(detect(...))
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from facebench.cli import options

Command = Callable[..., None]

_SHARED = {
    "format": options.Format,
    "output": options.Outputs,
    "save": options.Save,
    "config": options.Config,
    **{name: flag for name, flag in options.VIEW.items() if name != "threshold"},
}


def delivering(function: Command, like: Command | None = None) -> Command:
    """The command for `function`, which takes an `Output` and then its own options.

    With `like`, it takes that command's own options too, as keywords.
    """
    keyword = inspect.Parameter.KEYWORD_ONLY
    own = {
        name: parameter.replace(kind=keyword)
        for each in (function, *([inspect.unwrap(like)] if like else []))
        for name, parameter in list(inspect.signature(each).parameters.items())[1:]
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    shared = [
        inspect.Parameter(
            name, keyword, default=False if flag.__origin__ is bool else None, annotation=flag
        )
        for name, flag in _SHARED.items()
    ]

    @wraps(function)
    def command(context: typer.Context, **values: Any) -> None:
        typed = {
            name: value
            for name, value in values.items()
            if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
        }
        from facebench.registry.discovery import one_command

        with one_command(typed.get("timeout")):
            if "config" in typed:
                from facebench.cli.config import run_config

                run_config(command, typed.pop("config"), typed)
            else:
                execute(command, typed)

    context = inspect.Parameter("context", keyword, annotation=typer.Context)
    parameters = [context, *own.values(), *shared]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def name_of(command: Command) -> str:
    return command.__module__.rpartition(".")[2]


def execute(command: Command, given: dict[str, Any], config: Path | None = None) -> None:
    """Run a command of `delivering`, with the options that were typed or configured."""
    from facebench.cli.output import Output
    from facebench.registry.discovery import Registry

    own = {name: value for name, value in given.items() if name not in _SHARED}
    output = Output(
        Registry(own.get("plugin") or ()),
        given.get("format"),
        given.get("output"),
        save=given.get("save"),
        view={name: value for name, value in given.items() if name in options.VIEW},
        recipe={"command": name_of(command), **own},
        config=config,
    )
    inspect.unwrap(command)(output, **own)
