"""Where the pictures of `find` and `identify` go, and which of an earlier run's are stale."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from facebench.errors import InputError
from facebench.io.writing import PICTURE, Signature, Writer, digest
from facebench.sheets import picture_format

CROP = Signature("crop")


class Destination:
    """A folder that mirrors the photos' own, or one file for one photo.

    `given` are the files and folders that were named. `crops` is the most for a photo, or 0 if
    whole pictures are written.
    """

    def __init__(
        self, place: Path, given: Sequence[Path], photos: Sequence[Path], crops: int = 0
    ) -> None:
        self._place, self._is_file = place, bool(place.suffix) and not place.is_dir()
        self._folders = [_absolute(path) for path in given if path.is_dir()]
        tops = [*self._folders, *(_absolute(path).parent for path in given if not path.is_dir())]
        self._root = Path(os.path.commonpath(tops))
        self._photos = {photo: _absolute(photo).relative_to(self._root) for photo in photos}
        if self._is_file:
            self._root = _absolute(photos[0]).parent
        self._crops = crops
        self.kind = CROP if crops > self._is_file else PICTURE
        self.files = {
            photo: _numbered(path, crops) for photo, path in zip(photos, self._paths(), strict=True)
        }

    def signature(self, file: Path, photo: Path, pixels: str) -> Signature:
        """A crop names its photo's `pixels`, as another batch may have a photo of the same name."""
        what = f"{CROP.what} {pixels}" if self.kind == CROP else self.kind.what
        return Signature(what, (self._link(file), digest(photo.name)))

    def remove_stale(
        self, writer: Writer, searched: Collection[Path], written: Collection[Path]
    ) -> list[Path]:
        """Delete what was made of these photos before, or of one that has left a named folder."""
        done = {(_absolute(photo).parent, digest(photo.name)) for photo in searched}

        @cache
        def names_in(folder: Path) -> set[str]:
            return {digest(path.name) for path in folder.glob("*")}

        def stale(file: Path, found: Signature) -> bool:
            if len(found.origin) != 2 or found.origin[0] != self._link(file):
                return False
            folder, name = self._source(file), found.origin[1]
            gone = any(map(folder.is_relative_to, self._folders)) and name not in names_in(folder)
            return (self._is_file or self.kind.covers(found)) and (gone or (folder, name) in done)

        return writer.remove(sorted(self._earlier().difference(written)), stale)

    def _earlier(self) -> set[Path]:
        place = self._place
        if self._is_file:
            own = rf"{re.escape(place.stem)}(-\d+)?{re.escape(place.suffix)}"
            return {x for x in place.parent.glob("*") if self._crops and re.fullmatch(own, x.name)}
        trees = [place / folder.relative_to(self._root) for folder in self._folders]
        near = {files[0].parent for files in self.files.values()}
        return {x for tree in trees for x in tree.rglob("*.png")} | {
            x for folder in near for x in folder.glob("*.png")
        }

    def _source(self, file: Path) -> Path:
        """The folder of the photo that would be written to this file."""
        return self._root if self._is_file else self._root / file.parent.relative_to(self._place)

    def _link(self, file: Path) -> str:
        """It holds when photos and pictures move together, and not for a copy of the file."""
        way = os.path.realpath(self._source(file))
        if Path(way).anchor == (folder := file.parent.resolve()).anchor:
            way = os.path.relpath(way, folder)
        return digest(way, file.name)

    def _paths(self) -> list[Path]:
        place, names = self._place, self._photos.values()
        if self._is_file:
            picture_format(place)
            if len(names) > 1:
                raise InputError(
                    f"{place} is one picture, for {len(names):,} photos. Name a folder."
                )
            return [place]
        for folder in self._folders:
            if Path(os.path.realpath(place)).is_relative_to(folder.resolve()):
                raise InputError(
                    f"{place} is inside {folder}, where its pictures would be taken for photos. "
                    "Name a folder outside it."
                )
        stems = [str(name.with_suffix("")) for name in names]
        counts = Counter(map(str.casefold, stems))
        return [
            place / f"{name if counts[stem.casefold()] > 1 else stem}.png"
            for name, stem in zip(names, stems, strict=True)
        ]


def _absolute(path: Path) -> Path:
    # Not resolved: a link in a person's folder belongs to that person.
    return Path(os.path.abspath(path))  # noqa: PTH100


def _numbered(path: Path, count: int) -> list[Path]:
    """`face.png` for one; `face-1.png`, `face-2.png` and so on for more."""
    if count <= 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, count + 1)]
