"""Writing aligned crops as a dataset: a folder for each person, and a manifest."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from facebench.errors import InputError
from facebench.escaping import as_csv, unguarded
from facebench.io.sources import Folder, read_file
from facebench.io.writing import Signature, Writer, digest, signature_of
from facebench.samples.alignment.eyes import Original
from facebench.tables import read_rows

MANIFEST, CLICKS = "manifest.csv", "eyes.csv"
_ALIGNED = Signature("aligned")
_COLUMNS = ("path", "subject", "group", "original")
_PICTURE_EXTENSION = re.compile(r"\.(?:p[bgnp]m|png|jpe?g|tga|bmp|gif|tiff?|webp|hei[cf])$", re.I)
_UNSAFE = r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*]|^[. ]|[. ]$'
# Windows' devices, and our own files.
_RESERVED = r"(?i)^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)|(?:manifest|eyes)\.csv$)"
_MOST_NAME_BYTES = 100


class CropFolder:
    """Making one refuses any folder but a new one, or that of an earlier run on these pictures."""

    def __init__(
        self,
        path: Path,
        sources: Sequence[Path],
        originals: Sequence[Original],
        eyes: Path,
        title: str,
    ) -> None:
        self.path, self.manifest = path, path / MANIFEST
        self._writer = Writer([eyes, *(each.file for each in originals if each.file)])
        self._writer.claim([self.manifest])
        self._place = path.resolve()
        for given in map(Path.resolve, sources):
            if self._place.is_relative_to(given) or given.is_relative_to(self._place):
                raise InputError(
                    f"{path} would mix crops with {given}. Name another folder with -o."
                )
        self._batch = digest(title, *sorted(map(self._way_to, sources)))
        names = Folder(path).names if path.exists() else []
        others = {self.manifest, path / CLICKS, path / self._way_to(eyes)}
        self._earlier = {path / name for name in names} - others
        origins: set[str] = set()
        for file in sorted(self._earlier):
            if not (found := signature_of(file)) or not _ALIGNED.covers(found):
                raise self._not_ours(file)
            origins.update(found.origin)
        if self.manifest.exists() and not self._lists_our_crops():
            raise self._not_ours(self.manifest)
        if origins and not any(origins.intersection(self._origin(each)) for each in originals):
            raise InputError(
                f"{path} holds the crops of other pictures, so it is kept. Name another folder "
                "with -o, or align all the pictures in one command."
            )

    def write(self, crops: Sequence[tuple[Original, bytes]]) -> int:
        """Replace the dataset. Returns how many crops of an earlier run were removed."""
        originals = [original for original, _ in crops]
        names = _file_names(originals)
        columns = [x for x in _COLUMNS if x != "group" or any(each.group for each in originals)]
        records = []
        for name, (each, content) in zip(names, crops, strict=True):
            self._writer.write(self.path / name, content, Signature("aligned", self._origin(each)))
            cells = {"path": name, "original": each.name} | each._asdict()
            records.append({column: cells[column] for column in columns})
        self._writer.write(self.manifest, as_csv(records))
        # By file and not by name: where case is ignored, `A.png` has just been written as `a.png`.
        fresh = {(self.path / name).stat().st_ino for name in names}
        stale = [file for file in self._earlier if file.stat().st_ino not in fresh]
        return len(self._writer.remove(stale, lambda _, found: _ALIGNED.covers(found)))

    def _origin(self, original: Original) -> tuple[str, str]:
        """A run on the same sources as an earlier one, or on one of its photos, is its rerun."""
        return self._batch, digest(read_file(original.file)) if original.file else self._batch

    def _way_to(self, path: Path) -> str:
        there = path.resolve()
        same_drive = there.anchor == self._place.anchor
        return os.path.relpath(there, self._place) if same_drive else str(there)

    def _lists_our_crops(self) -> bool:
        rows = (cells for _, cells in read_rows(self.manifest, ","))
        ours = [x for x in next(rows, []) if x != "group"] == ["path", "subject", "original"]
        return ours and any(self.path / unguarded(row[0]) in self._earlier for row in rows)

    def _not_ours(self, file: Path) -> InputError:
        return InputError(
            f"{self.path} holds files that `align` did not write, such as {file.name}. Name a new "
            f"folder with -o. If an older facebench wrote them, delete its crops and {MANIFEST}."
        )


def _file_names(originals: Sequence[Original]) -> list[str]:
    """`person/picture.png`: valid on every system, and distinct whatever the letter case."""
    names: dict[str, str] = {}
    for each in originals:
        stem = _PICTURE_EXTENSION.sub("", PurePosixPath(each.name).name)
        wanted = f"{_safe(each.subject)}/{_safe(stem)}"
        name, number = wanted, 1
        while name.casefold() in names:
            number += 1
            name = f"{wanted}-{number}"
        names[name.casefold()] = f"{name}.png"
    return list(names.values())


def _safe(part: str) -> str:
    short = part.encode(errors="replace")[:_MOST_NAME_BYTES].decode(errors="ignore")
    return re.sub(_RESERVED, "_", re.sub(_UNSAFE, "_", short)) or "_"
