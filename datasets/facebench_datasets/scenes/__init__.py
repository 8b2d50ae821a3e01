"""Photographs with marked faces, for `facebench detect`."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from facebench import Array, Dataset, InputError, parameter
from facebench.contracts.detectors import Scenes
from facebench.errors import counted, listed, unknown
from facebench.images import ImageFiles, read_image
from facebench.io.decoding import Geometry, as_stored, geometry
from facebench.io.sources import read_file, refuse_stand_in
from facebench_datasets.scenes.marks import Photo, is_imglab, read_marks

# In a folder, the first of these kinds that is there holds the marks.
_KINDS = ((".csv", ".tsv"), (".xml",), (".txt",))


@dataclass(frozen=True)
class SceneFiles(Dataset):
    """Photographs with marked faces: a CSV of boxes, imglab XML, or MIT+CMU's landmarks."""

    path: Path = parameter(help="the file of marks, or its folder")
    part: tuple[str, ...] = parameter((), "only these parts, such as test-low")
    marked_on: Literal["upright", "stored"] | None = parameter(
        None, "photos as EXIF turns them, or their stored pixels; stored for imglab, else upright"
    )
    image: str | None = parameter(None, "the CSV's column of photos")

    def load(self) -> Scenes:
        files = _mark_files(self.path)
        photos = self._chosen([photo for file in files for photo in read_marks(file, self.image)])
        _check(photos, self.path)
        upright = self.marked_on == "upright" if self.marked_on else not is_imglab(files[0])
        headers = {photo.path: geometry(read_file(photo.path), photo.path) for photo in photos}
        for photo in photos:
            _check_fit(photo, headers[photo.path], upright)
        notes = []
        if empty := [photo.path.name for photo in photos if not photo.lines]:
            notes.append(f"{counted(len(empty), 'photo')} with no face marked: {listed(empty)}.")
        if turned := [path.name for path, header in headers.items() if header.turned]:
            done = "turned upright by" if upright else "read as stored, despite"
            notes.append(
                f"{counted(len(turned), 'photo')} {done} an EXIF tag: {listed(turned, 3)}. "
                f"{_other_way(upright)}."
            )

        undone = {path: 1 if upright else header.orientation for path, header in headers.items()}
        parts = [photo.part or "other" for photo in photos]
        root = os.path.commonpath([photo.path.resolve().parent for photo in photos])
        return Scenes(
            images=ImageFiles(list(headers), partial(_read, undone)),
            faces=[np.array(photo.faces or np.empty((0, 4))) for photo in photos],
            names=[photo.path.resolve().relative_to(root).as_posix() for photo in photos],
            groups=parts if len(set(parts)) > 1 else None,
            ignored=[np.reshape(photo.ignored, (-1, 4)) for photo in photos],
            title=", ".join([self.path.resolve().name, *self.part]),
            notes=notes,
        )

    def _chosen(self, photos: list[Photo]) -> list[Photo]:
        known = list(dict.fromkeys(photo.part for photo in photos if photo.part))
        for part in self.part:
            if part not in known:
                raise unknown(f"part of {self.path}", part, known)
        return [photo for photo in photos if not self.part or photo.part in self.part]


def _read(orientations: dict[Path, int], path: Path) -> Array:
    return as_stored(read_image(path), orientations[path])


def _mark_files(path: Path) -> list[Path]:
    refuse_stand_in(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    for kind in _KINDS:
        files = sorted(f for f in path.iterdir() if f.suffix.lower() in kind and f.name[0] != ".")
        if len(files) > 1 and kind != (".xml",):
            names = listed(file.name for file in files)
            raise InputError(f"{path} holds {names}. Name the one with the marks in path=.")
        if files:
            return files
    raise InputError(f"{path} holds no .csv, .xml or .txt file of marked faces.")


def _check(photos: list[Photo], source: Path) -> None:
    if not photos:
        raise InputError(f"{source} names no photos.")
    if missing := [photo for photo in photos if not photo.path.is_file()]:
        refuse_stand_in(missing[0].path)
        raise missing[0].error(
            missing[0].line,
            f"{counted(len(missing), 'photo')} cannot be found: "
            f"{listed((photo.path for photo in missing), 3)}. "
            "Paths are taken from the folder of the file of marks",
        )
    seen: dict[Path, Photo] = {}
    for photo in photos:
        if (first := seen.setdefault(photo.path.resolve(), photo)) is not photo:
            where = f"on line {first.line}" if first.line else f"in {first.file.name}"
            cause = f"{photo.path} is named twice, in different parts or ways: here and {where}"
            raise photo.error(photo.line, f"{cause}. Give it one name and one part")


def _other_way(upright: bool) -> str:
    other = "stored" if upright else "upright"
    return f"If the marks are on the {other} pixels, add marked-on={other}"


def _check_fit(photo: Photo, header: Geometry, upright: bool) -> None:
    """Refuse marks that cannot have been made on this photo."""
    width, height = header.size(upright)
    actual = f"{photo.path.name}, which is {width}x{height}"
    way_out = _other_way(upright) if header.turned else "Mend the marks, or use the marked photo"
    for size, line in photo.sizes.items():
        if size != (width, height):
            raise photo.error(
                line,
                f"width and height are {size[0]:g}x{size[1]:g}, the size neither of the box "
                f"between its corners nor of {actual}. {way_out}",
            )
    for mark, line in photo.lines.items():
        if len(mark) == 4:
            x, y, across, down = mark
            if not (-across < x < width and -down < y < height):
                raise photo.error(line, f"the box at {x:g}, {y:g} is outside {actual}. {way_out}")
