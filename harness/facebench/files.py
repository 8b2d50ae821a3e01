"""Where files live, the order in which people expect them, and how they are written."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from facebench.errors import InputError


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
    parts = re.split(r"(\d+)", str(text).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], str(text)


@contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing, such that it is replaced whole or not at all."""
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_file(path: Path, content: str | bytes) -> None:
    """Write atomically, text as UTF-8, but never over a photograph or a face space."""
    from facebench.replacing import check_replaceable

    data = content.encode() if isinstance(content, str) else content
    with atomically(path) as file:
        if path.is_file():
            check_replaceable(path, data)
        file.write(data)
