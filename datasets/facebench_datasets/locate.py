"""Finding the files of a named dataset."""

from pathlib import Path

from facebench import InputError
from facebench.io.files import data_folder, natural_key
from facebench.io.sources import (
    ARCHIVE_SUFFIXES,
    MATRIX_SUFFIXES,
    Folder,
    is_clutter,
    refuse_stand_in,
)


def locate(name: str, path: Path | None, published: bool = True) -> Path:
    """The dataset's folder or file, or an error that says how to get it.

    A folder with no sub-folder, and one archive or matrix file, stands for that file.
    """
    place = path or data_folder() / name
    refuse_stand_in(place)
    if not place.exists():
        fetch = f"Download it with `facebench data fetch {name}`, or install" * published
        raise InputError(
            f"The dataset {name} is not at {place}. {fetch or 'Install'} your own copy with "
            f"`facebench data add {name} PATH`. To read a copy in place, write {name}:path=PATH."
        )
    if place.is_dir():
        entries = [entry for entry in place.iterdir() if not is_clutter(entry.name)]
        packed = [x for x in entries if x.name.lower().endswith(ARCHIVE_SUFFIXES + MATRIX_SUFFIXES)]
        if len(packed) == 1 and not any(entry.is_dir() for entry in entries):
            return packed[0]
    return place


def files_under(folder: Path) -> list[str]:
    """Relative names, with forward slashes, in natural order. Hidden files are passed over."""
    return sorted(Folder(folder).names, key=natural_key)
