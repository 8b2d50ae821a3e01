"""The files of a folder tree or an archive, and which of them are pictures."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from facebench import limits
from facebench.decoding import SIGNATURE_BYTES, decode, format_of
from facebench.errors import InputError
from facebench.files import natural_key

# Formats that cannot be read are here too, so that they are refused rather than passed over.
PICTURE_SUFFIXES = frozenset(
    "arw avif bmp cr2 cr3 dcm dib dng gif heic heif j2k jfif jp2 jpe jpeg jpg jxl nef pbm pcx "  # noqa: SIM905
    "pgm png pnm ppm psd ras sgi tga tif tiff webp".split()
)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
MATRIX_SUFFIXES = (".mat", ".npz")
_CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"})


def is_clutter(part: str) -> bool:
    """Whether a file or folder is hidden, or is one that an operating system leaves behind."""
    return part[0] == "." or part.lower() in _CLUTTER


def suffix(name: str) -> str:
    """In lower case, without its dot."""
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot and "/" not in ending else ""


def read_file(path: Path | str, most: int | None = None) -> bytes:
    """The whole of a picture's file, or its first bytes."""
    try:
        # Not Path.read_bytes: for small pictures, a Path and a buffer cost more than the read.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            if most is None:
                most = os.fstat(file.fileno()).st_size
                limits.within(most, limits.MOST_FILE_BYTES, "bytes", path)
            return file.read(most)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


class Source(ABC):
    """Files by their relative names, which have forward slashes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []  # in no order
        self.clutter: list[str] = []  # what `is_clutter` kept out of `names`

    @abstractmethod
    def read(self, name: str, most: int | None = None) -> bytes:
        """The whole of a file, or its first bytes."""

    def image(self, name: str, strict: bool = True) -> NDArray[Any]:
        return decode(self.read(name), f"{self.path}{os.sep}{name}", strict)

    def pictures(self) -> list[str]:
        """In natural order, the files that are named or begin like pictures, or are their kin.

        A damaged `s02.sad` is kin to the picture `s01.sad`: it has its suffix, and is not text.
        """
        found, unknown = [], []
        for name in self.names:
            if suffix(name) in PICTURE_SUFFIXES or format_of(
                head := self.read(name, SIGNATURE_BYTES)
            ):
                found.append(name)
            elif not _is_text(head) and "readme" not in name.lower():
                unknown.append(name)
        in_use = set(map(suffix, found)) if unknown else set()
        return sorted(found + [x for x in unknown if suffix(x) in in_use], key=natural_key)


def _is_text(head: bytes) -> bool:
    return bool(head) and all(byte >= 32 or byte in b"\t\n\r" for byte in head)


class Folder(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._prefix = f"{path}{os.sep}"
        try:
            self._walk("", ())
        except OSError as error:
            raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error

    def read(self, name: str, most: int | None = None) -> bytes:
        return read_file(self._prefix + name, most)

    def _walk(self, inside: str, above: tuple[tuple[int, int], ...]) -> None:
        status = (self.path / inside).stat()
        identity = (status.st_dev, status.st_ino)
        if status.st_ino and identity in above:
            return  # A link that leads back up.
        with os.scandir(self._prefix + inside) as entries:
            for entry in entries:
                name = inside + entry.name
                if is_clutter(entry.name):
                    self.clutter.append(name)
                elif entry.is_dir():
                    self._walk(name + "/", (*above, identity))
                elif entry.is_file() or entry.is_symlink():
                    self.names.append(name)
        limits.within(len(self.names), limits.MOST_FILES, "files", self.path)


def open_source(path: Path) -> Source:
    """A folder, or a zip or tar archive."""
    if path.is_dir():
        return Folder(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    from facebench.archives import open_archive

    return open_archive(path)
