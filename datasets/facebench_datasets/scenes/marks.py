"""The three kinds of file that mark faces."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from facebench import InputError
from facebench.errors import listed
from facebench.io.sources import refuse_stand_in
from facebench.tables import Choice, Row, Table, read_rows, resolve_path
from facebench_datasets.locate import files_under

_LANDMARK_NUMBERS = 12
_LEAST_SIDE = 2
_FLAGS = {"": False, "0": False, "no": False, "false": False, "1": True, "yes": True, "true": True}


@dataclass
class Photo:
    path: Path
    file: Path  # of marks
    part: str = ""
    line: int = 0  # the first that names it, if the file has lines
    faces: list[Any] = field(default_factory=list)  # boxes, or landmarks
    ignored: list[Any] = field(default_factory=list)
    lines: dict[tuple[float, ...], int] = field(default_factory=dict)  # of each mark
    sizes: dict[tuple[float, float], int] = field(default_factory=dict)  # that lines give it

    def add(self, mark: Any, ignored: bool = False, line: int = 0) -> None:
        key = tuple(np.ravel(mark).tolist())
        if np.ndim(mark) == 1 and not (
            all(map(math.isfinite, key)) and min(key[2:]) >= _LEAST_SIDE
        ):
            raise self.error(
                line,
                f"a box of {self.path.name} is {key[2]:g} wide and {key[3]:g} high. "
                f"Boxes are in pixels, and at least {_LEAST_SIDE} a side",
            )
        if key in self.lines:
            where = f", here and on line {self.lines[key]}" if line else ""
            raise self.error(line, f"it marks one face of {self.path.name} twice{where}. Keep one")
        self.lines[key] = line
        (self.ignored if ignored else self.faces).append(mark)

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.file}{f', line {line}' if line else ''}: {cause}.")


def is_imglab(file: Path) -> bool:
    return file.suffix.lower() == ".xml"


def read_marks(file: Path, image_column: str | None) -> list[Photo]:
    refuse_stand_in(file)
    if is_imglab(file):
        return _read_imglab(file)
    if any(_landmarks(words) is not None for _, words in islice(_words(file), 50)):
        return _read_landmarks(file)
    return _read_boxes(file, image_column)


def _read_boxes(file: Path, image_column: str | None) -> list[Photo]:
    table = Table(
        file,
        required={
            "image": ("path", "file", "filename", "photo", "picture"),
            "x": ("left", "xmin"),
            "y": ("top", "ymin"),
        },
        optional={
            "width": ("w",),
            "height": ("h",),
            "xmax": ("right",),
            "ymax": ("bottom",),
            "part": (),
            "ignore": (),
        },
        choices={"image": Choice("image", image_column)},
    )
    by_corners = "xmax" in table and "ymax" in table
    if not by_corners and not ("width" in table and "height" in table):
        raise InputError(f"{file} needs columns named width and height, or xmax and ymax.")
    columns = ("x", "y", "xmax", "ymax") if by_corners else ("x", "y", "width", "height")
    photos: dict[tuple[Path, str], Photo] = {}
    for line, texts in table.records():
        cells = dict(zip(table.columns, texts, strict=True))
        row = Row(table, line, cells)
        path, part = row.path("image"), row["part"]
        photo = photos.setdefault((path, part), Photo(path, file, part, line))
        marked = any(cells[column] for column in columns)
        if line != photo.line and marked != bool(photo.lines):
            raise row.error(
                f"{path.name} has {'a' if marked else 'no'} face here, and "
                f"{'none' if marked else 'one'} on line {photo.line}. Mend the row without a box"
            )
        if not marked:
            continue
        x, y, across, down = map(row.number, columns)
        box = [x, y, across - x, down - y] if by_corners else [x, y, across, down]
        try:
            ignored = _flag(row["ignore"])
        except ValueError as error:
            raise row.error(str(error)) from error
        photo.add(box, ignored, line)
        if by_corners and cells["width"] and cells["height"]:
            # Beside corners, these are the box's size, give or take its last pixel, or the photo's.
            size = row.number("width"), row.number("height")
            if not np.allclose(size, box[2:], rtol=0, atol=1.01):
                photo.sizes.setdefault(size, line)
    return list(photos.values())


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"ignore must be 1, 0 or empty, not {text!r}")
    return _FLAGS[text.lower()]


def _read_imglab(file: Path) -> list[Photo]:
    from xml.etree import ElementTree

    photos = []
    try:
        for image in ElementTree.parse(file).iterfind("images/image"):
            photos.append(Photo(resolve_path(image.attrib["file"], file.parent), file, file.stem))
            for box in image.iterfind("box"):
                sides = [float(box.attrib[key]) for key in ("left", "top", "width", "height")]
                photos[-1].add(sides, _flag(box.get("ignore", "")))
    except InputError:
        raise
    except (OSError, ElementTree.ParseError, ValueError, LookupError) as error:
        place = f", at {photos[-1].path.name}" if photos else ""
        cause = f"the attribute {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot read {file} as imglab XML{place}: {cause}.") from error
    if not photos:
        raise InputError(f"{file} is not imglab XML: it has no <image> inside <images>.")
    return photos


def _words(file: Path) -> Iterator[tuple[int, list[str]]]:
    for line, cells in read_rows(file, "\t"):
        if not cells[0].startswith("#"):
            yield line, " ".join(cells).split()


def _landmarks(words: list[str]) -> Any:
    """The six points of a line that has a name and twelve numbers; otherwise None."""
    try:
        points = np.array(words[1:], float).reshape(_LANDMARK_NUMBERS // 2, 2)
    except ValueError:
        return None
    return points if np.isfinite(points).all() else None


def _read_landmarks(file: Path) -> list[Photo]:
    """Lines name a photo without its folder, which is its part. Other lines are headings."""
    homes = defaultdict(list)
    for name in files_under(file.parent):
        homes[Path(name).name].append(file.parent / name)
    marked: dict[Path, Photo] = {}

    def photo(path: Path, line: int = 0) -> Photo:
        return Photo(path, file, "" if path.parent == file.parent else path.parent.name, line)

    heading = ""
    for line, words in _words(file):
        points = _landmarks(words)
        if points is None and words[0] not in homes and len(words) <= _LANDMARK_NUMBERS // 2:
            heading = " ".join(words)
            continue
        if points is None or (points[0] == points[1]).all():
            raise InputError(
                f"{file}, line {line}: a face is a photo's name and {_LANDMARK_NUMBERS} numbers: "
                "x and y of two different eyes, the nose and three points of the mouth."
            )
        places = homes.get(words[0]) or [resolve_path(words[0], file.parent)]
        places = [place for place in places if place.parent.name == heading] or places
        if len(places) > 1:
            raise InputError(f"{file}, line {line}: {words[0]} may be {listed(places)}.")
        marked.setdefault(places[0], photo(places[0], line)).add(points, line=line)
    # The format cannot list a photo without faces: those are the rest of each folder.
    kinds = {(path.parent, path.suffix) for path in marked}
    rest = [
        path for paths in homes.values() for path in paths if (path.parent, path.suffix) in kinds
    ]
    return [*marked.values(), *(photo(path) for path in rest if path not in marked)]
