"""The one writer of files. It loses nothing that cannot be made again.

    writer = Writer(named_in(options))  # what the command reads
    writer.claim(outputs)               # before the work, so that a refusal costs none
    writer.write(path, content)

It keeps what the command reads, the parts of any saved run, face spaces, and pictures and arrays
that it did not make. It knows its own by a signature in their metadata, such as
`[facebench crop 1f0e from 5c6b 2a9d]`. The words before `from` say what the file is, and only the
same thing replaces it. Those after are digests, by which a rerun knows its stale files.
"""

import os
import re
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

from facebench.errors import InputError, listed
from facebench.escaping import utf8
from facebench.io.files import data_folder

RUN_FORMAT = "facebench-run"
RUN_FILE, ARRAYS_FILE, CONFIG_FILE = RUN_PARTS = ("run.json", "arrays.npz", "experiment.toml")
SPACE_HEADER = "space.json"

_METADATA_BYTES = 4096  # at either end of a file
_MAT_TEXT_BYTES = 116
_DOCUMENT_SUFFIXES = (".md", ".tex", ".html", ".htm", ".svg", ".pdf")
# How our own JSON and CSV begin, as no dataset's labels do. A table of no rows is empty.
_RESULTS = (
    rb'\{\s+"(?:provenance|results)": |axis,variance,|image,components,|probe_template_id,'
    rb"|(?:[^\n]*,)?(?:recognizer|detector|verdict|first,second),|\Z"
)


class Signature(NamedTuple):
    what: str  # in lower-case words and digits
    origin: tuple[str, ...] = ()

    def __str__(self) -> str:
        origin = ("from", *self.origin) if self.origin else ()
        return f"[{' '.join(('facebench', self.what, *origin))}]"

    def covers(self, other: "Signature | None") -> bool:
        """Whether the other is this thing. `crop` covers `crop 1f0e`."""
        return other is not None and f"{other.what} ".startswith(f"{self.what} ")


PICTURE, ARRAYS = Signature("picture"), Signature("arrays")


def digest(*parts: str | bytes) -> str:
    """A word for a signature, which tells things apart and does not give them away."""
    import xxhash

    return xxhash.xxh3_64_hexdigest(b"\0".join(map(utf8, parts)))


def signature_of(path: Path) -> Signature | None:
    return _signature_in(_ends(path))


def _signature_in(content: bytes) -> Signature | None:
    if not (found := re.search(rb"\[facebench ([a-z0-9 ]+)\]", content)):
        return None
    what, _, origin = found[1].decode().partition(" from ")
    return Signature(what, tuple(origin.split()))


def _ends(path: Path) -> bytes:
    """The start and the end of a file, where its metadata is. Empty if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(_METADATA_BYTES)
                file.seek(max(len(start), file.seek(0, os.SEEK_END) - _METADATA_BYTES))
                return start + file.read()
    return b""


def signed(content: bytes, signature: Signature) -> bytes:
    """A PNG, PGM, PPM, BMP, zip or MAT file with a signature. Any other is left as it is."""
    tag = str(signature).encode()
    if tag in content[:_METADATA_BYTES]:
        return content
    if content.startswith(b"\x89PNG"):
        chunk, after_header = b"tEXtSoftware\0" + tag, 33
        chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        return content[:after_header] + chunk + content[after_header:]
    if re.match(rb"P[1-6]\n\d", content):
        return content[:3] + b"# " + tag + content[2:]
    if content.startswith(b"BM") and content[2:6] == len(content).to_bytes(4, "little"):
        return b"BM" + (len(content) + len(tag)).to_bytes(4, "little") + content[6:] + tag
    if content.startswith(b"MATLAB 5.0"):
        text = b"MATLAB 5.0 MAT-file " + tag
        return text.ljust(_MAT_TEXT_BYTES) + content[_MAT_TEXT_BYTES:]
    if content[-22:-18] == b"PK\5\6" and signature == ARRAYS:
        return content[:-2] + _zip_comment(signature)
    return content


def _zip_comment(signature: Signature) -> bytes:
    """What replaces the last two bytes of a zip file that has no comment."""
    return len(str(signature)).to_bytes(2, "little") + str(signature).encode()


def named_in(options: object, start: Path = Path()) -> Iterator[Path]:
    """The files and folders that options name: as paths, in specs, or as installed datasets.

    `options` may be nested lists and dictionaries. Relative paths begin at `start`.
    """
    if isinstance(options, os.PathLike):
        yield start / os.path.expanduser(options)  # noqa: PTH111 (never raises)
    elif isinstance(options, Mapping):
        yield from named_in([*options, *options.values()], start)
    elif isinstance(options, list | tuple | set | frozenset):
        for item in options:
            yield from named_in(item, start)
    elif isinstance(options, str):
        # A bare word that is also a folder's name, such as `eigen`, does not name that folder.
        yield from filter(os.path.isfile, named_in(Path(options), start))
        if name := re.match(r"[\w-]+(?=:|$)", options):
            yield data_folder() / name[0]
        # A path may hold commas and colons, so each place where a value could end is tried.
        for mark in re.finditer("[=,]", options):
            rest = options[mark.end() :]
            values = {rest[: end.start()] for end in re.finditer("[,:]|$", rest)}
            yield from named_in([Path(value) for value in values if value], start)


class Writer:
    """Writes the outputs of one command. `inputs` are looked at only if an output exists."""

    def __init__(self, inputs: Iterable[Path] = ()) -> None:
        self._inputs = inputs
        self._claimed: dict[str, Path] = {}

    def claim(self, paths: Iterable[Path], signature: Signature = PICTURE) -> None:
        """Refuse outputs that `write` would refuse, and two that are one file."""
        for path in paths:
            self._check(path, _signature_for(path, signature))
            # Names that differ only in case are one file on Windows and macOS.
            place = os.path.realpath(path).casefold()
            if place in self._claimed and not _is_stream(path):
                raise InputError(
                    f"Two outputs would be written to one file: {self._claimed[place]} and "
                    f"{path}. Name a file for each."
                )
            self._claimed[place] = path
        folders = {str(folder) for place in self._claimed for folder in Path(place).parents}
        for place in folders & self._claimed.keys():
            raise InputError(
                f"{self._claimed[place]} would be both a file and a folder of outputs. "
                "Name another place for one of them."
            )

    def write(self, path: Path, content: str | bytes, signature: Signature = PICTURE) -> None:
        """Write whole or not at all: text as UTF-8, and pictures and arrays with `signature`."""
        self._check(path, signature := _signature_for(path, signature))
        with atomically(path) as file:
            file.write(utf8(content) if isinstance(content, str) else signed(content, signature))

    def remove(self, paths: Iterable[Path], stale: Callable[[Path, Signature], bool]) -> list[Path]:
        """Delete those that have a signature by which they are `stale`, and folders so emptied."""
        removed = []
        for path in paths:
            found = None if path.is_symlink() else signature_of(path)
            if found and stale(path, found) and _identity(path) not in self._read:
                with _explained("delete", path):
                    path.unlink()
                removed.append(path)
                with suppress(OSError):
                    if not path.parent.samefile(Path()):
                        path.parent.rmdir()
        return removed

    def claim_run(self, folder: Path) -> None:
        """Refuse a folder where saving a run would replace anything but an unfinished save."""
        taken = [name for name in RUN_PARTS if os.path.lexists(folder / name)]
        if taken and not _is_unfinished_run(folder):
            raise InputError(
                f"{folder} already holds {listed(taken)}. "
                "Save in another folder, or delete that first."
            )
        self.claim((folder / name for name in RUN_PARTS), Signature("run"))

    def write_run(
        self, folder: Path, document: str, config: str, write_zip: Callable[[BinaryIO], None]
    ) -> None:
        """Save a run in a claimed folder. Killed at any point, it leaves no run and no obstacle."""
        with _explained("write", folder):
            (folder / CONFIG_FILE).unlink(missing_ok=True)
            for name in RUN_PARTS:
                for draft in folder.glob(_draft_name(name, "?" * 8)):
                    draft.unlink()
        # The arrays come first and vouch for the config. Only the last file makes it a run.
        with atomically(folder / ARRAYS_FILE) as file:
            write_zip(file)
            file.seek(-2, os.SEEK_END)
            file.write(_zip_comment(Signature("run", (digest(config),))))
        for name, text in ((CONFIG_FILE, config), (RUN_FILE, document)):
            with atomically(folder / name) as file:
                file.write(utf8(text))

    def _check(self, path: Path, signature: Signature) -> None:
        with _explained("write", path):
            if _is_stream(path):
                return
            target = Path(os.path.realpath(path))
            for each in (path, target):
                if each.name.casefold() in RUN_PARTS and _is_run(each.parent):
                    raise InputError(
                        f"{path} is part of the saved run {each.parent}, so it is kept. "
                        "Name another file."
                    )
            nearest = next(each for each in (target, *target.parents) if each.exists())
            if target.is_dir():
                raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
            if not os.access(nearest, os.W_OK):
                raise InputError(f"Cannot write {path}: {nearest} is read-only. Name another file.")
            if nearest == target:
                self._check_replaceable(path, signature)

    def _check_replaceable(self, path: Path, signature: Signature) -> None:
        from facebench.io.decoding import SIGNATURE_BYTES, format_of

        ends = _ends(path)
        if _identity(path) in self._read or self._lies_among_inputs(path, ends):
            raise InputError(f"Writing {path} would overwrite an input. Name another file.")
        if ends.startswith(b"PK") and _is_face_space(path):
            raise InputError(f"{path} is a face space, so it is kept. Name another file.")
        found = _signature_in(ends)
        if format_of(ends[:SIGNATURE_BYTES]):
            if signature.covers(found):
                return
            what = "a picture that this command did not make"
            if found and found.what.split()[0] == signature.what.split()[0]:
                what = f"the {found.what.split()[0]} of another photo"
        elif signature == ARRAYS and ends and found != ARRAYS:
            what = "a file that this command did not make"
        elif _begins_a_run(ends):
            what = "part of a saved run"
        else:
            return
        raise InputError(f"{path} is {what}, so it is kept. Name another, or delete it first.")

    def _lies_among_inputs(self, path: Path, ends: bytes) -> bool:
        """Whether it may be read as a file of an input folder. Our own results are not."""
        suffixes = (path.suffix.lower(), path.resolve().suffix.lower())
        if suffixes[1] in _DOCUMENT_SUFFIXES or re.match(_RESULTS, ends):
            return False
        identity, found = _identity(path), _signature_in(ends)
        for folder, names in self._folders.items():
            # Our picture beside the people's folders is nobody's photo.
            spared = found in (PICTURE, ARRAYS) and any("/" in name for name in names)
            for name in names:
                candidate = name.lower().endswith(suffixes) and ("/" in name or not spared)
                if candidate and _identity(folder / name) == identity:
                    return True
        return False

    @cached_property
    def _places(self) -> list[Path]:
        return list(filter(os.path.exists, dict.fromkeys(self._inputs)))

    @cached_property
    def _read(self) -> set[tuple[int, int] | None]:
        parts = [place / name for place in self._places if _is_run(place) for name in RUN_PARTS]
        return set(map(_identity, [*self._places, *parts])) - {None}

    @cached_property
    def _folders(self) -> dict[Path, list[str]]:
        from facebench.io.sources import Folder

        folders = {}
        for place in self._places:
            with suppress(InputError):  # Whoever reads the folder reports that.
                if place.is_dir() and not _is_run(place):
                    folders[place] = Folder(place).names
        return folders


def _signature_for(path: Path, asked: Signature) -> Signature:
    return ARRAYS if asked == PICTURE and path.suffix.lower() == ".npz" else asked


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for a file under any spelling or link."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _begins_a_run(content: bytes) -> bool:
    return re.search(rf'"format":\s*"{RUN_FORMAT}"'.encode(), content) is not None


def _is_run(folder: Path) -> bool:
    return _begins_a_run(_ends(folder / RUN_FILE))


def _is_unfinished_run(folder: Path) -> bool:
    found, config = signature_of(folder / ARRAYS_FILE), folder / CONFIG_FILE
    if not found or found.what != "run" or os.path.lexists(folder / RUN_FILE):
        return False
    with _explained("read", config):
        return not os.path.lexists(config) or found.origin == (digest(config.read_bytes()),)


def _is_face_space(path: Path) -> bool:
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(path) as archive:
            return SPACE_HEADER in archive.namelist()
    except BadZipFile:
        return SPACE_HEADER.encode() in _ends(path)[:64]


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _descriptor(path: Path) -> int | None:
    """1 or 2 for a link to stdout or stderr, such as /dev/stdout, wherever that is sent."""
    for number in (1, 2) if path.is_symlink() else ():
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(number)):
                return number
    return None


def _is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which is written to and never replaced."""
    status = _status(path)
    special = status and not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode))
    return bool(special or _descriptor(path))


@contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except NotADirectoryError as error:
        file = next((each for each in path.parents if os.path.exists(each)), path)  # noqa: PTH110
        raise InputError(f"Cannot {verb} {path}: {file} is a file. Name a folder.") from error
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


def _draft_name(name: str, random: str) -> str:
    return f".{zlib.crc32(utf8(name)):08x}{random}.draft"


@contextmanager
def atomically(path: Path) -> Iterator[BinaryIO]:
    """Open `path`, such that it is replaced whole or not at all. This refuses nothing.

    A link stays a link, and a file keeps its mode.
    """
    with _explained("write", path):
        if _is_stream(path):
            number = _descriptor(path)
            with open(number or path, "wb", closefd=not number) as file:
                yield file
            return
        target, old = Path(os.path.realpath(path)), _status(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(_draft_name(target.name, os.urandom(4).hex()))
        mode = old.st_mode & 0o600 if old else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
            if old:
                _give_access(draft, old)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _give_access(draft: Path, old: os.stat_result) -> None:
    if os.name == "posix":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # Only root may give a file away.
                os.chown(draft, owner, group)
    # What one group was allowed must not pass to another.
    withheld = 0 if draft.stat().st_gid == old.st_gid else stat.S_IRWXG
    with suppress(PermissionError):  # FAT has no modes.
        draft.chmod(stat.S_IMODE(old.st_mode) & ~withheld)
