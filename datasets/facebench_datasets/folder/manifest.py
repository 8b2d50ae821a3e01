"""A CSV that says who each picture shows, and perhaps its group."""

import posixpath
import unicodedata
from collections.abc import Callable
from pathlib import Path

from facebench import InputError, limits
from facebench.files import natural_key
from facebench.folders import Source, read_file
from facebench.tables import Table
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


def beside(manifest: Path) -> tuple[Source, list[Shot]]:
    """The shots of a manifest whose paths start from its own folder."""
    folder = manifest.parent

    def find(name: str) -> str | None:
        forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        return next((form for form in forms if (folder / form).is_file()), None)

    return _Anywhere(folder), _shots(manifest, find, folder.resolve())


def within(manifest: Path, source: Source) -> list[Shot]:
    """The shots of a manifest whose paths start from a source, or from a folder that wraps it."""
    names = {unicodedata.normalize("NFC", name): name for name in source.names}
    top = posixpath.commonpath({posixpath.dirname(name) for name in names if "/" in name} or [""])

    def find(name: str) -> str | None:
        name = unicodedata.normalize("NFC", name)
        return names.get(name) or names.get(f"{top}/{name}")

    return _shots(manifest, find, source.path)


def _shots(manifest: Path, find: Callable[[str], str | None], place: Path) -> list[Shot]:
    table = Table(manifest, _REQUIRED, _OPTIONAL)
    lines: dict[Shot, int] = {}
    for row in table:
        name = find(posixpath.normpath(row["path"].replace("\\", "/")))
        if name is None:
            raise row.error(f"there is no file {row['path']} in {place}")
        shot = Shot(name, row["subject"], row["group"])
        if (first := lines.setdefault(shot, row.line)) != row.line:
            raise row.error(f"it repeats line {first}")
        limits.within(len(lines), limits.MOST_IMAGES, "images", manifest)
    if not lines:
        raise InputError(f"{manifest} lists no pictures.")
    if 0 < len(ungrouped := [line for shot, line in lines.items() if not shot.group]) < len(lines):
        raise table.error(ungrouped[0], "group is empty, and other rows have one")
    # Sorting the sheet by another column must not change who is trained on.
    return sorted(lines, key=lambda shot: (natural_key(shot.name), shot.group))
