"""`facebench.align`: crops in which every face has its eyes in the same place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from facebench.contracts.datasets import Faces
from facebench.contracts.frames import Frame
from facebench.contracts.parameters import Size, settings_of
from facebench.errors import InputError, counted, listed
from facebench.images import ImageFiles, fingerprint
from facebench.registry.discovery import Registry
from facebench.registry.values import numbers
from facebench.samples.alignment.cropper import Cropper
from facebench.samples.alignment.eyes import EyeFile, EyeRow, Original, read_eyes, rows_for
from facebench.samples.alignment.folder import CLICKS, CropFolder
from facebench.samples.alignment.subjects import subject_of
from facebench.samples.alignment.warp import Eyes, standard_frame
from facebench.samples.table import Samples
from facebench.tables import resolve_path
from facebench.workflows.find import fit_finder
from facebench.workflows.options import (
    alternatives,
    faces_in,
    one_dataset,
    parse_size,
    picture_of,
    unless_none,
)

DEFAULT_SIZE = Size(40, 50)
MOST_SIDE = 2000


@dataclass(frozen=True)
class Aligned:
    manifest: Path
    frame: Frame
    aligned: list[Original]
    refused: list[tuple[Original, str]]  # with the row and why it is implausible
    without_eyes: list[Original]  # or in which the detector found no face
    notes: list[str]

    @property
    def dataset(self) -> str:
        """The spec of the crops, for `run`."""
        return f"folder:path={self.manifest}"


def align(
    pictures: Any = None,
    *,
    output: str | Path,
    eyes: str | Path | None = None,
    detector: Any = None,
    dataset: Any = None,
    size: Any = None,
    targets: str | Sequence[float] | None = None,
    click: bool = False,
    per_person: bool = False,
    trust_eyes: bool = False,
    plugin: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Aligned:
    """Align files and folders, or a dataset, or else the files that `eyes` names, into `output`.

    A `detector` finds each face, as in `facebench.run`. Otherwise, with `click` or without `eyes`,
    a window asks for the eyes that the CSV does not have yet.
    """
    frame, output = _frame(parse_size(size) or DEFAULT_SIZE, targets), Path(output)
    registry, detector = Registry(alternatives(plugin)), unless_none(detector)
    if detector is not None and (click or per_person or eyes):
        raise InputError("Give --detector, or eyes by --eyes or clicks, not both.")
    click = detector is None and (click or per_person or eyes is None)
    table = output / CLICKS if eyes is None else Path(eyes)
    rows = read_eyes(table) if detector is None and (table.exists() or not click) else []
    paths = [Path(each) for each in alternatives(pictures)]
    if paths and dataset is not None:
        raise InputError("Give pictures or -d, not both.")
    if not paths and dataset is None:
        paths = _named_in(table, rows)
    if paths:
        faces = faces_in(paths, "folder")
    else:
        spec = one_dataset(registry, dataset)
        faces = Samples(spec).faces
        paths = [value for value in settings_of(spec.plugin).values() if isinstance(value, Path)]
    originals = _originals(faces)
    folder = CropFolder(output, paths, originals, table, faces.title)
    if faces.check:  # A damaged copy of a named set must not pass for the real one once aligned.
        faces.check([fingerprint(picture_of(faces, at)) for at in range(len(originals))])

    if click:
        _click(faces, originals, rows_for(originals, rows, table), table, per_person)
        rows = read_eyes(table) if table.exists() else []
    found = rows_for(originals, rows, table)
    if detector is None and not any(found):
        example = f" Its first row is for {rows[0].key}." if rows else ""
        raise InputError(
            f"{table} has eyes for none of the pictures, such as {originals[0].name} "
            f"of {originals[0].subject}.{example}"
        )
    cropper = Cropper(frame, None if trust_eyes else list(zip(originals, found, strict=True)))
    search = None if detector is None else fit_finder(detector, None, registry)
    missing = []
    for at, (original, row) in enumerate(zip(originals, found, strict=True)):
        if search and (subject := subject_of(search, photo := picture_of(faces, at))):
            cropper.cut(original, photo, subject.warp(frame))
        elif row is None:
            missing.append(original)
        else:
            cropper.add(original, picture_of(faces, at), row)
        if progress:
            progress(at + 1, len(originals))
    refused = [(original, f"{table.name}, {why}") for original, why in cropper.refused]
    if search and not cropper.crops:
        raise InputError(f"{search.detector.label} found no face in any of the pictures.")
    if not cropper.crops:
        raise InputError(f"No picture has plausible eyes. {refused[0][0].name}: {refused[0][1]}.")
    removed = folder.write(cropper.crops)
    unused = sorted(set(rows).difference(found), key=lambda row: row.line)
    notes = {
        "Partly beyond the picture, and black there": cropper.cut_off,
        "Copies of another picture, and given its crop": cropper.copies,
        f"Rows of {table.name} that were not used": [row.key for row in unused],
    }
    return Aligned(
        folder.manifest,
        frame,
        [original for original, _ in cropper.crops],
        refused,
        missing,
        [f"{what} ({len(names):,}): {listed(names, 3)}." for what, names in notes.items() if names]
        + list(faces.notes)
        + ([f"Removed {counted(removed, 'crop')} of an earlier run."] if removed else []),
    )


def _frame(size: Size, targets: str | Sequence[float] | None) -> Frame:
    if max(size) > MOST_SIDE:
        raise InputError(f"A crop is at most {MOST_SIDE} pixels a side, not {size}.")
    if targets is None:
        return standard_frame(size)
    values = numbers(targets) if isinstance(targets, str) else list(targets)
    if len(values) == 4:
        x1, y1, x2, y2 = values
        if 0 <= x1 <= x2 - 1 <= size.width - 2 and 0 <= min(y1, y2) <= max(y1, y2) < size.height:
            return Frame(size, Eyes(complex(x1, y1), complex(x2, y2)).landmarks)
    raise InputError(f"--targets is x1,y1,x2,y2: two places in the {size} crop, the left first.")


def _named_in(table: Path, rows: Sequence[EyeRow]) -> list[Path]:
    if not rows:
        raise InputError("Name the pictures to align: files, folders or -d DATASET.")
    paths = [resolve_path(row.key, table.parent) for row in rows]
    for row, path in zip(rows, paths, strict=True):
        if not path.exists():
            raise InputError(
                f"{table}, line {row.line}: there is no file {path}. "
                "Name the pictures to align: files, folders or -d DATASET."
            )
    return paths


def _originals(faces: Faces) -> list[Original]:
    assert faces.names and faces.subjects is not None
    count = len(faces.images)
    groups = [""] * count if faces.groups is None else map(str, faces.groups)
    paths = faces.images.paths if isinstance(faces.images, ImageFiles) else [None] * count
    files = [path if isinstance(path, Path) else None for path in paths]
    columns = zip(faces.names, map(str, faces.subjects), groups, files, strict=True)
    return [Original(*each) for each in columns]


def _click(
    faces: Faces,
    originals: Sequence[Original],
    found: Sequence[EyeRow | None],
    table: Path,
    per_person: bool,
) -> None:
    from facebench.samples.alignment.window import click_eyes

    wanted: dict[str, int] = {}
    for at, (each, row) in enumerate(zip(originals, found, strict=True)):
        if row is None:
            wanted.setdefault(each.subject if per_person else each.name, at)
    if places := list(wanted.values()):
        click_eyes(list(wanted), lambda step: picture_of(faces, places[step]), EyeFile(table))
