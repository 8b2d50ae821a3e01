"""The files of a folder tree, or of a zip or tar archive, and which of them are pictures.

An archive is read where it is, and a name in one is never used as a path.
"""

import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import time
import weakref
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any, Generic, TypeVar

import xxhash
from numpy.typing import NDArray

from facebench import limits
from facebench.errors import InputError
from facebench.io.decoding import SIGNATURE_BYTES, decode, format_of, stand_in
from facebench.io.files import natural_key

# Formats that cannot be read are here too, so that they are refused rather than passed over.
PICTURE_SUFFIXES = frozenset(
    "arw avif bmp cr2 cr3 dcm dib dng gif heic heif j2k jfif jp2 jpe jpeg jpg jxl nef pbm pcx "  # noqa: SIM905
    "pgm png pnm ppm psd ras sgi tga tif tiff webp".split()
)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
MATRIX_SUFFIXES = (".mat", ".npz")
_CLUTTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"})
_ICLOUD_PLACEHOLDER = re.compile(r"((?:.*/)?)\.([^/]+)\.icloud")
_SETTLED_SECONDS = 3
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
        # Not Path.read_bytes: for small pictures, a Path and a file object cost more than the read.
        file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            if most is None:
                most = os.fstat(file).st_size
                limits.within(most, limits.MOST_FILE_BYTES, "bytes", path)
            return os.read(file, most)
        finally:
            os.close(file)
    except OSError as error:
        raise unreadable(Path(path), error) from error


def stamp_of(path: Path | str) -> int | None:
    """What tells a file from any later state of it, in a quarter of the time that reading takes.

    No program can set back a file's `ctime`. Windows has none, and it ticks too slowly to tell
    two changes that come close together, so there is no stamp in those cases.
    """
    try:
        at = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    if os.name == "nt" or time.time() - at.st_ctime < _SETTLED_SECONDS:
        return None
    return xxhash.xxh3_64_intdigest(
        b"%d %d %d %d %d" % (at.st_dev, at.st_ino, at.st_size, at.st_mtime_ns, at.st_ctime_ns)
    )


class Source(ABC):
    """Files by their relative names, which have forward slashes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []  # in no order
        self.clutter: list[str] = []  # what `is_clutter` kept out of `names`

    @abstractmethod
    def read(self, name: str, most: int | None = None) -> bytes:
        """The whole of a file, or its first bytes."""

    def stamp(self, name: str) -> int | None:
        """A file's `stamp_of`. If it has one, any thread may read it."""
        return None

    def image(self, name: str, strict: bool = True) -> NDArray[Any]:
        return decode(self.read(name), f"{self.path}{os.sep}{name}", strict)

    def pictures(self) -> list[str]:
        """In natural order, the files that are named or begin like pictures, or are their kin.

        A damaged `s02.sad` is kin to the picture `s01.sad`: it has its suffix, and is not text or
        only stands in for a file. A picture that is still in iCloud is listed by its real name.
        """
        found, unknown, pointers = [], [], []
        for name in self.names:
            named = suffix(name) in PICTURE_SUFFIXES
            if named or format_of(head := self.read(name, SIGNATURE_BYTES)):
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
            self._walk("", linked=os.name == "nt")  # A junction does not show as a link.
        except OSError as error:
            raise InputError(f"Cannot list {error.filename}: {error.strerror}.") from error

    def read(self, name: str, most: int | None = None) -> bytes:
        return read_file(self._prefix + name, most)

    def stamp(self, name: str) -> int | None:
        return stamp_of(self._prefix + name)

    def _walk(self, inside: str, linked: bool) -> None:
        with os.scandir(self._prefix + inside) as entries:
            for entry in entries:
                name = inside + entry.name
                if is_clutter(entry.name):
                    self.clutter.append(name)
                elif entry.is_dir():
                    beyond_link = linked or entry.is_symlink()
                    if not (beyond_link and self._leads_back(entry, name)):
                        self._walk(name + "/", beyond_link)
                elif entry.is_file() or entry.is_symlink():
                    self.names.append(name)
        limits.within(len(self.names), limits.MOST_FILES, "files", self.path)

    def _leads_back(self, folder: os.DirEntry[str], name: str) -> bool:
        """Whether a link has brought the walk to a folder that it is still inside."""
        return any((self.path / above).samefile(folder) for above in Path(name).parents)


def open_source(path: Path) -> Source:
    """A folder, or a zip or tar archive."""
    if path.is_dir():
        return Folder(path)
    refuse_stand_in(path)
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    return open_archive(path)


Member = TypeVar("Member")


def open_archive(path: Path) -> Source:
    with _reading(path):
        with path.open("rb") as file:
            zipped = file.read(4) in (b"PK\3\4", b"PK\5\6")
        if zipped:
            return _Zip(path)
        if tarfile.is_tarfile(path):
            return _Tar(path)
    raise InputError(f"{path} is not a folder, or a zip or tar archive.")


@contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each decompressor has its own kind.
        raise InputError(f"Cannot unpack {what}: {str(error).rstrip('.')}.") from error


class _Archive(Source, Generic[Member]):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._members: dict[str, tuple[Member, int]] = {}
        self._unpacked = 0

    def _admit(self, written: str, member: Member, size: int) -> None:
        self._unpacked += size
        limits.within(self._unpacked, limits.MOST_SET_BYTES, "bytes when unpacked", self.path)
        limits.within(len(self.names) + len(self.clutter), limits.MOST_FILES, "files", self.path)
        name = tidy_path(written)
        if name.split("/")[0] == ".." or PureWindowsPath(name).anchor:
            raise InputError(f"{self.path} holds {written}, which lies outside the archive.")
        if name in self._members:
            raise InputError(f"{self.path} holds two files named {name}.")
        self._members[name] = member, size
        (self.clutter if any(map(is_clutter, name.split("/"))) else self.names).append(name)

    def _find(self, name: str, most: int | None) -> tuple[Member, int]:
        """A member, and how many of its bytes to read."""
        if name not in self._members:
            raise InputError(f"Cannot read {self.path / name}: {IN_ICLOUD}, and pack it again.")
        member, size = self._members[name]
        if most is None:
            limits.within(size, limits.MOST_FILE_BYTES, "bytes", self.path / name)
        return member, size if most is None else min(size, most)


def tidy_path(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


class _Zip(_Archive[zipfile.ZipInfo]):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._zip = zipfile.ZipFile(path)
        for member in self._zip.infolist():
            if not member.filename.endswith(("/", "\\")):
                self._admit(member.filename, member, member.file_size)

    def read(self, name: str, most: int | None = None) -> bytes:
        member, size = self._find(name, most)
        if member.flag_bits & 1:
            raise InputError(f"{self.path} is locked with a password. Unpack it first.")
        with _reading(self.path / name), self._zip.open(member) as file:
            return file.read(size)


class _Tar(_Archive[int]):
    """A compressed tar can only be read from start to end, so it goes through one nameless file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        links = []
        with tarfile.open(path) as tar:
            for member in tar:
                if member.issym() or member.islnk():
                    links.append(member)
                elif member.isfile() and (content := tar.extractfile(member)):
                    self._admit(member.name, self._spool.tell(), member.size)
                    shutil.copyfileobj(content, self._spool)
            # tarfile takes a damaged header for the end, and stops short of gzip's checksum.
            assert tar.fileobj
            ending = tar.fileobj.read(1 << 24)
            if not ending or ending.strip(b"\0"):
                raise ValueError("it is damaged or cut short")
        for link in links:
            folder = posixpath.dirname(link.name) if link.issym() else ""
            if (target := tidy_path(posixpath.join(folder, link.linkname))) not in self._members:
                raise InputError(f"{path}: the link {link.name} leads to no file in the archive.")
            self._admit(link.name, *self._members[target])

    def read(self, name: str, most: int | None = None) -> bytes:
        start, size = self._find(name, most)
        self._spool.seek(start)
        return self._spool.read(size)
