"""The three ways in which work can stop: bad input, a skip, and a plugin's failure."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any

from facebench.escaping import harmless

# Told of each (plugin, stage) as it begins, so that a worker's crash can be laid at its door.
stage_listeners: list[Callable[[str, str], None]] = []


class InputError(ValueError):
    """Bad usage or input. The message names the cause and a way out; the CLI exits with 2."""


class Skip(Exception):
    """Raised by a plugin whose settings do not apply to this data. Other cells go on."""


class PluginError(Exception):
    """A plugin failed. The message names the plugin, the stage and the error."""


@contextmanager
def blame(plugin: str, stage: str) -> Iterator[None]:
    """Turn whatever goes wrong in a plugin's code into a `PluginError` that names it.

    What the plugin prints goes to stderr, where it cannot spoil a table.
    """
    for listener in stage_listeners:
        listener(plugin, stage)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Skip, InputError, PluginError):
        raise
    except (Exception, SystemExit) as error:
        import logging

        logging.getLogger("facebench").debug("%s failed in %s", plugin, stage, exc_info=True)
        raise PluginError(f"{plugin} failed in {stage}: {describe(error)}") from error


def tell(message: str) -> None:
    """Say something on stderr. No control character in a name reaches the terminal."""
    print(harmless(message), file=sys.stderr)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the `known`, with the nearest match."""
    from difflib import get_close_matches

    choices = list(known)
    message = f"Unknown {what}: {name!r}."
    if nearest := get_close_matches(name.lower(), choices, n=1):
        message += f" Did you mean {nearest[0]!r}?"
    return InputError(f"{message} Choose from: {listed(choices, 30) or 'nothing'}.")


def listed(items: Iterable[object], most: int = 5) -> str:
    """Items for a message: the first few, and how many more there are."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, one: str, many: str = "") -> str:
    """`counted(2, "person", "people")` is "2 people"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. "
            f'In the facebench folder, run: pip install ".[{extra}]"'
        ) from error
