"""Where the pictures of `find` are written."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from facebench.errors import InputError
from facebench.sheets import picture_format

# One photo's files: for each place that is wanted, a file for each picture.
Files = list[list[Path]]


def plan(
    places: Sequence[Path], given: Sequence[Path], photos: Sequence[Path], each: int = 1
) -> list[Files]:
    """Where the pictures of each photo go. `given` are the files and folders that were named."""
    names = _stems(given, photos) if places else []
    columns = [_destinations(place, given, names) for place in places]
    return [[_numbered(column[at], each) for column in columns] for at in range(len(photos))]


def _stems(given: Sequence[Path], photos: Sequence[Path]) -> list[Path]:
    """A name for each photo's pictures, which keeps the folders that tell photos apart."""
    # Not resolved: a link in a person's folder belongs to that person.
    absolute = [Path(os.path.abspath(path)) for path in (*given, *photos)]  # noqa: PTH100
    root = os.path.commonpath([x if x.is_dir() else x.parent for x in absolute[: len(given)]])
    names = [path.relative_to(root) for path in absolute[len(given) :]]
    counts = Counter(str(name.with_suffix("")).casefold() for name in names)
    return [
        x if counts[str(x.with_suffix("")).casefold()] > 1 else x.with_suffix("") for x in names
    ]


def _destinations(place: Path, given: Sequence[Path], names: Sequence[Path]) -> list[Path]:
    """For each photo, the file in `place`; or `place` itself, if that is a file for one photo."""
    if place.suffix and not place.is_dir():
        picture_format(place)
        if len(names) > 1:
            raise InputError(f"{place} is one picture, for {len(names):,} photos. Name a folder.")
        return [place]
    if place.exists() and not place.is_dir():
        raise InputError(f"Cannot write into {place}: it is a file.")
    for folder in filter(Path.is_dir, given):
        if place.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{place} is inside {folder}, where its pictures would be taken for photos. "
                "Name a folder outside it."
            )
    return [place / f"{name}.png" for name in names]


def _numbered(path: Path, count: int) -> list[Path]:
    """`face.png` for one; `face-1.png`, `face-2.png` and so on for more."""
    if count == 1:
        return [path]
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, count + 1)]


def check_apart(files: Sequence[Path], photos: Sequence[Path]) -> None:
    """Refuse files that would replace a photo, or each other."""
    originals = {str(photo.resolve()).casefold() for photo in photos}
    seen = set()
    for file in files:
        if (key := str(file.resolve()).casefold()) in originals:
            raise InputError(f"Writing {file} would replace a photo. Name another place.")
        if key in seen:
            raise InputError(f"Two pictures would be written to {file}. Name a place for each.")
        seen.add(key)
