"""Optional dependencies."""

from importlib import import_module
from typing import Any

from facebench.errors import InputError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module that comes with an extra, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. "
            f'In the facebench folder, run: pip install ".[{extra}]"'
        ) from error
