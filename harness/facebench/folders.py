"""The files of a folder tree or an archive, and which of them are pictures."""

import os
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from facebench import limits
from facebench.decoding import SIGNATURE_BYTES, decode, format_of, stand_in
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
_ICLOUD_PLACEHOLDER = re.compile(r"((?:.*/)?)\.([^/]+)\.icloud")
IN_ICLOUD = "it is still in iCloud, and only a placeholder is here. Choose Download Now in Finder"


def is_clutter(part: str) -> bool:
    """Whether a file or folder is hidden, or is one that an operating system leaves behind."""
    return part[0] == "." or part.lower() in _CLUTTER


def suffix(name: str) -> str:
    """In lower case, without its dot."""
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot and "/" not in ending else ""


def why_absent(path: Path) -> str | None:
    """If something stands in for a file that is not there: what it is, and the way out."""
    if os.path.exists(path):  # noqa: PTH110  # Unlike Path's, these never raise.
        return None
    if os.path.islink(path):  # noqa: PTH114
        if "annex/objects" in (target := path.readlink()).as_posix():
            return "it is a git-annex link without its content. Run `git annex get`"
        return f"it is a broken link to {target}. Restore that file, or mend the link"
    return IN_ICLOUD if os.path.lexists(path.parent / f".{path.name}.icloud") else None


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {why_absent(path) or error.strerror or error}.")


def refuse_stand_in(path: Path) -> None:
    """Raise if a data file is only a pointer, a placeholder, a web page or empty."""
    if cause := stand_in(read_file(path, 1024)) if path.is_file() else why_absent(path):
        raise InputError(f"Cannot read {path}: {cause}.")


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
        raise unreadable(Path(path), error) from error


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

        A damaged `s02.sad` is kin to the picture `s01.sad`: it has its suffix, and is not text or
        only stands in for a file. A picture that is still in iCloud is listed by its real name.
        """
        found, unknown, pointers = [], [], []
        for name in self.names:
            if suffix(name) in PICTURE_SUFFIXES or format_of(
                head := self.read(name, SIGNATURE_BYTES)
            ):
                found.append(name)
            elif (stand_in(head) or not _is_text(head)) and "readme" not in name.lower():
                unknown.append(name)
                if head.startswith((b"version", b"/annex", b".")) and _is_text(head):
                    pointers.append(name)
        unknown += self._in_icloud()
        in_use = PICTURE_SUFFIXES.union(map(suffix, found) if unknown else ())
        found += [name for name in unknown if suffix(name) in in_use]
        return sorted(found or pointers, key=natural_key)

    def _in_icloud(self) -> set[str]:
        names = {x[1] + x[2] for name in self.clutter if (x := _ICLOUD_PLACEHOLDER.fullmatch(name))}
        return {x for x in names if not any(map(is_clutter, x.split("/")))}.difference(self.names)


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
    refuse_stand_in(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    from facebench.archives import open_archive

    return open_archive(path)
