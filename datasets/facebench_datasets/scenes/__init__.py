"""Photographs with marked faces, for `facebench detect`."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facebench import Dataset, InputError, parameter
from facebench.contracts.detectors import Scenes
from facebench.errors import counted, listed, unknown
from facebench.images import ImageFiles
from facebench_datasets.scenes.marks import Photo, read_marks

# In a folder, the first of these kinds that is there holds the marks.
_KINDS = ((".csv", ".tsv"), (".xml",), (".txt",))


@dataclass(frozen=True)
class SceneFiles(Dataset):
    """Photographs with marked faces: a CSV of boxes, imglab XML, or MIT+CMU's landmarks."""

    path: Path = parameter(help="the file of marks, or its folder")
    part: tuple[str, ...] = parameter((), "only these parts, such as test-low")

    def load(self) -> Scenes:
        files = _mark_files(self.path)
        photos = self._chosen([photo for file in files for photo in read_marks(file)])
        _check(photos, self.path)
        empty = [photo.path.name for photo in photos if not photo.faces and not photo.ignored]
        notes = [f"{counted(len(empty), 'photo')} with no face marked: {listed(empty)}."]
        parts = [photo.part or "other" for photo in photos]
        root = os.path.commonpath([photo.path.resolve().parent for photo in photos])
        return Scenes(
            images=ImageFiles([photo.path for photo in photos]),
            faces=[np.array(photo.faces or np.empty((0, 4))) for photo in photos],
            names=[photo.path.resolve().relative_to(root).as_posix() for photo in photos],
            groups=parts if len(set(parts)) > 1 else None,
            ignored=[np.reshape(photo.ignored, (-1, 4)) for photo in photos],
            title=", ".join([self.path.resolve().name, *self.part]),
            notes=notes if empty else (),
        )

    def _chosen(self, photos: list[Photo]) -> list[Photo]:
        known = list(dict.fromkeys(photo.part for photo in photos if photo.part))
        for part in self.part:
            if part not in known:
                raise unknown(f"part of {self.path}", part, known)
        return [photo for photo in photos if not self.part or photo.part in self.part]


def _mark_files(path: Path) -> list[Path]:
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
    if missing := [photo.path for photo in photos if not photo.path.is_file()]:
        raise InputError(
            f"{source} names {counted(len(missing), 'photo')} that cannot be found: "
            f"{listed(missing, 3)}. Paths are taken from the folder of the file of marks."
        )
    seen: dict[Path, Photo] = {}
    for photo in photos:
        if seen.setdefault(photo.path.resolve(), photo) is not photo:
            raise InputError(f"{source} names {photo.path} twice, in different parts or ways.")
        if len({np.array(face).tobytes() for face in photo.faces}) < len(photo.faces):
            raise InputError(f"{source} marks one face of {photo.path.name} twice. Keep one.")
