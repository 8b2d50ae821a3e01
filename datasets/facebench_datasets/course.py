import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.errors import listed
from facebench.images import ImageFiles
from facebench.io.sources import open_source
from facebench_datasets.genuine import one_file_each
from facebench_datasets.locate import locate
from facebench_datasets.notes import passed_over

_NEUTRAL = re.compile(r"neutral|(?:non?|not|un)[-_ ]?smil", re.IGNORECASE)


@dataclass(frozen=True)
class Course(Dataset):
    """A class's crops: a neutral and another face of each person."""

    path: Path | None = parameter(None, "a folder or archive with two folders of numbered crops")

    def load(self) -> Faces:
        source = open_source(locate("course", self.path, published=False))
        pictures = source.pictures()
        crops = {
            group: one_file_each(_by_number(names), source)
            for group, names in _two_folders(pictures, source.path).items()
        }
        names = [name for files in crops.values() for name in files.values()]
        one, other = crops.values()
        if not one.keys() & other.keys():
            raise InputError(f"{source.path}: no number is in both {' and '.join(crops)}.")
        notes = passed_over(set(pictures) - set(names), "picture", "not crops")
        if unpaired := [(one | other)[person] for person in sorted(one.keys() ^ other.keys())]:
            notes.append(f"Without a partner of the same number: {listed(unpaired)}")
        return Faces(
            images=ImageFiles.within(source, names),
            subjects=[person for files in crops.values() for person in files],
            groups=[group for group, files in crops.items() for _ in files],
            names=names,
            title="Course set",
            train=next(filter(_NEUTRAL.search, crops), None),
            size=(25, 25),
            notes=notes,
        )


def _two_folders(pictures: list[str], place: Path) -> dict[str, list[str]]:
    """The crops, by the name of their folder. Group photos and loose pictures are not crops."""
    folders = defaultdict(list)
    for name in pictures:
        folders[posixpath.dirname(name)].append(name)
    kept = [each for each in folders if not posixpath.basename(each).lower().startswith("group")]
    top = posixpath.commonpath(list(folders) or [""])
    kept = [each for each in kept if each != top or len(folders) == 1]
    if len(kept) != 2 or len(set(map(posixpath.basename, kept))) != 2:
        raise InputError(
            f"{place} must hold two folders of numbered crops, such as neutral/07.tga and "
            f"smiling/s07.tga. It has: {listed(filter(None, kept)) or 'none'}. "
            "For another layout, use folder:path=...,pattern=..."
        )
    return {posixpath.basename(each): folders[each] for each in kept}


def _by_number(names: list[str]) -> list[tuple[str, str]]:
    """Each crop's person, and its name. A number that all names share, like a year, is no one."""
    stems = [posixpath.splitext(posixpath.basename(name))[0] for name in names]
    numbers = [[int(digits) for digits in re.findall(r"\d+", stem)] for stem in stems]
    if len(set(map(len, numbers))) == 1 and len(numbers[0]) > 1:
        varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
        numbers = [[column[at] for column in varying] for at in range(len(names))]
    if unclear := [name for name, found in zip(names, numbers, strict=True) if len(found) != 1]:
        raise InputError(
            f"Cannot tell whose crop this is: {listed(unclear)}. "
            "Crops are paired by the one number in their names, as in 07.tga and s07.tga."
        )
    return [(f"{found[0]:02}", name) for name, found in zip(names, numbers, strict=True)]
