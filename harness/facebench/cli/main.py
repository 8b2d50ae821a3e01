"""The entry point: it finds the commands, and turns errors into messages and exit statuses."""

import gc
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from copy import copy
from importlib import import_module
from typing import Annotated, Any

import typer

import facebench
from facebench.cli import commands
from facebench.errors import InputError, PluginError, Skip, describe
from facebench.escaping import harmless_stderr


def _show_version(asked: bool) -> None:
    if asked:
        print(f"facebench {facebench.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Show tracebacks. It works after any command too.")
    ] = False,
) -> None:
    """Compare face recognizers on the same data, exactly and fast.

    \b
    Example:
      facebench run --recognizer fisher --dataset yaleb --train 1
    """


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """The application. If `arguments` start with a command, only that one is imported."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name in arguments[:1]] or names:
        module = import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _refuse_repeats(command: Any, arguments: list[str]) -> None:
    """The parser would keep only the last value of an option that takes one."""
    while arguments and arguments[0] in getattr(command, "commands", ()):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    # The same command, but for keeping every value.
    keeping = copy(command)
    keeping.params = [copy(each) for each in command.params]
    single = [
        each
        for each in keeping.params
        if each.param_type_name == "option" and not (each.multiple or each.is_flag)
    ]
    for option in single:
        option.multiple = True
    context = typer.Context(keeping, resilient_parsing=True)
    values, _, _ = keeping.make_parser(context).parse_args(list(arguments))
    for option in single:
        if len(given := list(dict.fromkeys(values.get(option.name) or ()))) > 1:
            raise InputError(
                f"{max(option.opts, key=len)} takes one value, and is given {given[0]!r} and "
                f"{given[1]!r}. Keep one."
            )


def invoke(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    debug = "--debug" in arguments
    arguments = [argument for argument in arguments if argument != "--debug"]
    if debug:
        import logging

        logging.basicConfig()
        logging.getLogger("facebench").setLevel(logging.DEBUG)
    try:
        command = typer.main.get_command(build_app(arguments))
        _refuse_repeats(command, arguments)
        with harmless_stderr():
            # Without this, Windows would expand `*` and `~` inside specs.
            command(arguments, prog_name="facebench", windows_expand_args=False)
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        if debug:
            raise
        from facebench.cli.console import say

        expected = isinstance(error, InputError | PluginError | Skip)
        message = str(error) if expected else f"{describe(error)}. Add --debug for the traceback."
        say(f"Error: {message}", "red")
        return 2 if isinstance(error, InputError) else 1
    return 0


def main() -> None:
    # Start-up is most of a small job, and it makes many objects but next to no garbage.
    gc.set_threshold(200_000)
    # Idle BLAS threads otherwise spin for a tenth of a second, on cores that have other work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = invoke(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
