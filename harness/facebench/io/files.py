"""Where files live, and the order in which people expect them."""

import os
import re
from pathlib import Path
from typing import Any

_DIGITS = re.compile(r"(\d+)")


def data_folder() -> Path:
    """The folder that holds a folder for each named dataset."""
    return _place("FACEBENCH_DATA", "user_data_path")


def cache_folder() -> Path:
    return _place("FACEBENCH_CACHE", "user_cache_path")


def _place(variable: str, default: str) -> Path:
    if chosen := os.environ.get(variable):
        return Path(chosen).expanduser()
    import platformdirs

    return getattr(platformdirs, default)("facebench", appauthor=False)


def natural_key(text: object) -> tuple[list[str | int], str]:
    """Sorts `2.pgm` before `10.pgm`, whatever the letter case."""
    parts: list[Any] = _DIGITS.split(str(text).casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, str(text)
