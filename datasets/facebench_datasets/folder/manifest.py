"""A list that says who each picture shows, and perhaps its group."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from facebench import InputError, limits
from facebench.io.files import natural_key
from facebench.io.sources import PICTURE_SUFFIXES, Source, read_file, suffix, tidy_path, why_absent
from facebench.tables import Choice, Table
from facebench_datasets.folder.naming import Shot

_REQUIRED = {
    "path": ("file", "file name", "file path", "image", "image path", "picture", "photo"),
    "subject": ("subject id", "person", "person id", "identity", "label", "class", "name"),
}
_OPTIONAL = {"group": ("split", "subset", "set", "partition", "session")}


class _Anywhere(Source):
    """The files that a manifest names, from its own folder."""

    def read(self, name: str, most: int | None = None) -> bytes:
        return read_file(self.path / name, most)


def beside(manifest: Path, choices: Mapping[str, Choice]) -> tuple[Source, list[Shot]]:
    """The shots of a manifest whose paths start from its own folder."""
    folder = manifest.parent
    real = cache(os.path.realpath)

    def find(name: str) -> str | None:
        forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        return next((x for x in forms if os.path.isfile(folder / x)), None)  # noqa: PTH113

    def identity(name: str) -> Hashable:
        # Only the file's number tells whether names that differ in case are one file.
        file = folder / name
        path = unicodedata.normalize("NFC", f"{real(file.parent)}/{file.name}")
        return path.casefold(), file.lstat().st_ino

    return _Anywhere(folder), _shots(manifest, choices, folder.resolve(), find, identity)


def within(
    manifest: Path, choices: Mapping[str, Choice], place: Path, files: Iterable[str]
) -> list[Shot]:
    """The shots of a manifest whose paths start from a source, or from a folder that wraps it."""
    names = {unicodedata.normalize("NFC", name): name for name in files}
    top = posixpath.commonpath({posixpath.dirname(name) for name in names if "/" in name} or [""])

    def find(name: str) -> str | None:
        name = unicodedata.normalize("NFC", name)
        return names.get(name) or names.get(f"{top}/{name}")

    return _shots(manifest, choices, place, find, str)


def _shots(
    manifest: Path,
    choices: Mapping[str, Choice],
    place: Path,
    find: Callable[[str], str | None],
    identity: Callable[[str], Hashable],
) -> list[Shot]:
    def names_a_picture(cells: Sequence[str]) -> bool:
        # With a slash and no space, it is a path even if its file is missing.
        return any(
            suffix(name) in PICTURE_SUFFIXES or find(name) for name in map(tidy_path, cells)
        ) or bool(
            cells and re.fullmatch(r"[^\s;,|]*[^\W\d][^\s;,|]*/[^\s;,|]+", tidy_path(cells[0]))
        )

    table = Table(
        manifest, _REQUIRED, _OPTIONAL, tuple(_REQUIRED), choices=choices, is_data=names_a_picture
    )
    seen: dict[Hashable, tuple[Shot, int]] = {}
    for row in table:
        if (name := find(written := tidy_path(row["path"]))) is None:
            cause = why_absent(place / written)
            raise row.error(
                f"{row['path']}: {cause}" if cause else f"there is no file {row['path']} in {place}"
            )
        if not table.has_header and suffix(row["subject"]) in PICTURE_SUFFIXES:
            raise row.error("it names two pictures. Give a list of pairs to `verify --pairs`")
        shot = Shot(name, row["subject"], row["group"])
        first, line = seen.setdefault(identity(name), (shot, row.line))
        if line != row.line:
            raise row.error(f"{_repeated(shot, first, line)}. Keep one of the two")
        limits.within(len(seen), limits.MOST_IMAGES, "images", manifest)
    if not seen:
        raise InputError(f"{manifest} lists no pictures.")
    if 0 < len(ungrouped := [line for shot, line in seen.values() if not shot.group]) < len(seen):
        raise table.error(ungrouped[0], "group is empty, and other rows have one")
    # Sorting the sheet by another column must not change who is trained on.
    return sorted((shot for shot, _ in seen.values()), key=lambda shot: natural_key(shot.name))


def _repeated(shot: Shot, first: Shot, line: int) -> str:
    if shot.subject != first.subject:
        return f"{shot.name} shows {shot.subject!r} here, and {first.subject!r} on line {line}"
    if shot.group != first.group:
        return f"{shot.name} is in group {shot.group!r} here, and in {first.group!r} on line {line}"
    return f"it repeats line {line}"
