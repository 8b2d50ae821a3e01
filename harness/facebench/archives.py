"""Zip and tar archives, read where they are. A name in one is never used as a path here."""

import posixpath
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Generic, TypeVar

from facebench import limits
from facebench.errors import InputError
from facebench.folders import IN_ICLOUD, Source, is_clutter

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
        name = _tidy(written)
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


def _tidy(name: str) -> str:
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
            if (target := _tidy(posixpath.join(folder, link.linkname))) not in self._members:
                raise InputError(f"{path}: the link {link.name} leads to no file in the archive.")
            self._admit(link.name, *self._members[target])

    def read(self, name: str, most: int | None = None) -> bytes:
        start, size = self._find(name, most)
        self._spool.seek(start)
        return self._spool.read(size)
