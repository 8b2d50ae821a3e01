"""Photographs and face spaces cannot be made again, so no output may take their place."""

import re
from contextlib import suppress
from pathlib import Path

from facebench.decoding import SIGNATURE_BYTES, format_of
from facebench.errors import InputError

SIGNATURE = "[facebench picture]"


def _signature(content: bytes) -> bytes | None:
    found = re.search(rb"\[facebench [a-z0-9 ]+\]", content)
    return found[0] if found else None


def check_replaceable(path: Path, content: bytes) -> None:
    """A picture gives way only to one with the same signature, as `sheets.encoded` writes it."""
    with path.open("rb") as file:
        head = file.read(SIGNATURE_BYTES)
    if format_of(head):
        old = path.read_bytes()
        if old != content and (_signature(old) or b"") != _signature(content):
            raise InputError(
                f"{path} is a picture that this command did not make, so it is kept. "
                "Name another file, or delete it first."
            )
    elif head.startswith(b"PK"):
        from zipfile import BadZipFile, ZipFile

        with suppress(BadZipFile), ZipFile(path) as archive:
            if "space.json" in archive.namelist():
                raise InputError(f"{path} is a face space, so it is kept. Name another file.")
