"""A list that says who each picture shows, and perhaps its group, template and attributes."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from facebench import Faces, InputError, limits
from facebench.images import ImageFiles
from facebench.io.sources import PICTURE_SUFFIXES, Source, read_file, suffix, tidy_path, why_absent
from facebench.samples.labels import natural_ranks, numbered
from facebench.tables import Choice, Table
from facebench_datasets.folder.naming import unwrapped

_PATH = {"path": ("file", "file name", "file path", "image", "image path", "picture", "photo")}
_PERSON = {"subject": ("subject id", "person", "person id", "identity", "label", "class", "name")}
_OPTIONAL = {
    "group": ("split", "subset", "set", "partition", "session"),
    "template": ("template id", "tid"),
    "media": ("media id", "mid", "medium"),
}

Find = Callable[[str], str | None]  # from a path as it is written, to the name of its file


class _Anywhere(Source):
    """The files that a manifest names, from a folder."""

    def read(self, name: str, most: int | None = None) -> bytes:
        return read_file(self.path / name, most)


class _Later(Sequence[Any]):
    """A list that is made when an item is first wanted."""

    def __init__(self, count: int, make: Callable[[], list[Any]]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    @cached_property
    def _items(self) -> list[Any]:
        return self._make()


def beside(path: Path, choices: Mapping[str, Choice], folder: Path) -> Faces:
    """The faces of a manifest whose paths start from a folder. The pictures need not be there."""
    real = cache(os.path.realpath)

    def find(name: str) -> str | None:
        forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
        return next((x for x in forms if os.path.isfile(folder / x)), None)  # noqa: PTH113

    def identity(name: str) -> Hashable:
        # Only the file's number tells whether names that differ in case are one file.
        file = folder / name
        path = unicodedata.normalize("NFC", f"{real(file.parent)}/{file.name}")
        return path.casefold(), file.lstat().st_ino

    manifest = _Manifest(path, choices, find)
    files = _Later(len(manifest.lines), partial(manifest.files, folder.resolve(), identity))
    return manifest.faces(ImageFiles.within(_Anywhere(folder), files))


def within(
    path: Path, choices: Mapping[str, Choice], source: Source, files: Iterable[str]
) -> Faces:
    """The faces of a manifest whose paths start from a source, or from a folder that wraps it."""
    names = {unicodedata.normalize("NFC", name): name for name in files}
    top = posixpath.commonpath({posixpath.dirname(name) for name in names if "/" in name} or [""])

    def find(name: str) -> str | None:
        name = unicodedata.normalize("NFC", name)
        return names.get(name) or names.get(f"{top}/{name}")

    manifest = _Manifest(path, choices, find)
    return manifest.faces(ImageFiles.within(source, manifest.files(source.path, str)))


class _Manifest:
    """Its columns are in the order of the file."""

    def __init__(self, path: Path, choices: Mapping[str, Choice], find: Find) -> None:
        self._find = find
        self._table = table = _table(path, choices, find)
        self._columns: dict[str, list[str]] = {}
        self._attributes: dict[str, list[str]] = {}
        lines = []
        for block in table.blocks():
            lines.append(block.lines)
            for whole, part in (self._columns, block.columns), (self._attributes, block.others):
                for name, cells in part.items():
                    whole.setdefault(name, []).extend(cells)
            limits.within(len(self._columns["path"]), limits.MOST_IMAGES, "images", path)
        if not lines:
            raise InputError(f"{path} lists no pictures.")
        self.lines = _Later(len(self._columns["path"]), lambda: list(chain(*lines)))
        self._paths = self._columns.pop("path")
        joined = "/".join(self._paths) + "/"
        if any(untidy in joined for untidy in ("\\", "//", "./")):
            self._paths = list(map(tidy_path, self._paths))
        self._columns = {name: cells for name, cells in self._columns.items() if any(cells)}
        for name in ("subject", "group", "template"):
            if not all(cells := self._columns.get(name, [])):
                cause = f"{name} is empty, and other rows have one"
                raise table.error(self.lines[cells.index("")], cause)
        for at, cell in enumerate(() if table.has_header else self._columns.get("subject", ())):
            if suffix(cell) in PICTURE_SUFFIXES:
                cause = "it names two pictures. Give a list of pairs to `verify --pairs`"
                raise table.error(self.lines[at], cause)
        # Sorting the sheet by another column must not change who is trained on.
        ranks = natural_ranks(self._paths)
        if ranks.max() + 1 < len(ranks):
            self._refuse_repeats(self._paths)
            ranks = numbered(self._paths)[1]
        self._order = np.argsort(ranks, kind="stable")
        self._is_sorted = bool((ranks[1:] >= ranks[:-1]).all())

    def _sorted(self, cells: list[str]) -> list[str]:
        return cells if self._is_sorted else np.array(cells, object)[self._order].tolist()

    def faces(self, images: ImageFiles) -> Faces:
        columns, attributes = (
            {name: self._sorted(cells) for name, cells in each.items()}
            for each in (self._columns, self._attributes)
        )
        names = unwrapped(paths := self._sorted(self._paths))
        return Faces(
            images,
            columns.get("subject"),
            columns.get("group"),
            names,
            templates=columns.get("template"),
            media=columns.get("media"),
            attributes=attributes,
            rows=np.argsort(self._order, kind="stable"),
            folder=paths[0].removesuffix(names[0]),
        )

    def files(self, place: Path, identity: Callable[[str], Hashable]) -> list[str]:
        """The name of each picture's file. `identity` is equal for two names of one file."""
        files = []
        for line, written in zip(self.lines, self._paths, strict=True):
            if (name := self._find(written)) is None:
                cause = why_absent(place / written)
                cause = f"{written}: {cause}" if cause else f"there is no file {written} in {place}"
                raise self._table.error(line, cause)
            files.append(name)
        self._refuse_repeats(map(identity, files))
        return self._sorted(files)

    def _refuse_repeats(self, files: Iterable[Hashable]) -> None:
        """A picture may be listed once, or once in each template."""
        seen: dict[Hashable, int] = {}
        templates = self._columns.get("template")
        for at, file in enumerate(zip(files, templates, strict=True) if templates else files):
            if (first := seen.setdefault(file, at)) == at:
                continue
            cause = f"it repeats line {self.lines[first]}"
            for name, verb, again in ("group", "is in group", "in "), ("subject", "shows", ""):
                if (cells := self._columns.get(name)) and cells[at] != cells[first]:
                    cause = (
                        f"{self._paths[at]} {verb} {cells[at]!r} here, and "
                        f"{again}{cells[first]!r} on line {self.lines[first]}"
                    )
            raise self._table.error(self.lines[at], f"{cause}. Keep one of the two")


def _table(path: Path, choices: Mapping[str, Choice], find: Find) -> Table:
    def names_a_picture(cells: Sequence[str]) -> bool:
        # With a slash and no space, it is a path even if its file is missing.
        return any(
            suffix(name) in PICTURE_SUFFIXES or find(name) for name in map(tidy_path, cells)
        ) or bool(
            cells and re.fullmatch(r"[^\s;,|]*[^\W\d][^\s;,|]*/[^\s;,|]+", tidy_path(cells[0]))
        )

    table = partial(Table, path, choices=choices, is_data=names_a_picture)
    try:
        return table(_PATH | _PERSON, _OPTIONAL, ("path", "subject"))
    except InputError:
        # Two kinds of list name nobody: one of templates, as IJB's is, and one of paths alone.
        with suppress(InputError):
            found = table(_PATH, _PERSON | _OPTIONAL, ("path", "template", "media"))
            row = next(iter(found), None)
            numbers = row and (row["template"] + row["media"]).isdecimal()
            if "template" in found and (found.has_header or numbers):
                return found
        with suppress(InputError):
            found = table(_PATH, _PERSON | _OPTIONAL, ("path",))
            if (
                found.width == 1
                and (row := next(iter(found), None))
                and suffix(row["path"]) in PICTURE_SUFFIXES
            ):
                return found
        raise
