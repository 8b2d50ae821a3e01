"""Embeddings that were computed elsewhere, and saved with NumPy."""

import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facebench import Array, Embedder, Faces, InputError, Skip, limits, parameter
from facebench.errors import listed
from facebench.images import ImageFiles
from facebench.io.sources import refuse_stand_in, unreadable
from facebench.linalg import distinct, run_starts
from facebench.samples.labels import as_labels
from facebench.samples.names import Names
from facebench.samples.table import are_vectors

_MOST_LOADED_BYTES = 128 << 20
_CHECKED_ROWS = 8


@dataclass(frozen=True)
class Embeddings(Embedder):
    """Vectors from a .npy or .npz file. The pictures need not exist."""

    path: Path | None = parameter(None, "an .npz of names and embeddings, or an .npy of rows")
    metric: Literal["auto", "cosine", "l2"] = parameter(
        "auto", "between two vectors; auto is cosine, unless facebench wrote the file"
    )

    @cached_property
    def distance(self) -> str:
        if self.metric != "auto":
            return self.metric
        if isinstance(self.path, str | Path) and zipfile.is_zipfile(self.path):
            with suppress(KeyError), np.load(self.path) as archive:
                return str(archive["metric"])
        return "cosine"

    @staticmethod
    def adapts(given: object) -> bool:
        return getattr(given, "ndim", None) == 2

    def embed(self, images: Array) -> Array:
        if images.shape[1] != 1:
            raise Skip("it reads stored vectors, and cannot embed a picture")
        return images

    def vectors(self, faces: Faces, images: Array) -> tuple[Any, Array]:
        if self.path is None and not are_vectors(faces):
            raise InputError("embeddings needs a file, as in embeddings:path=embeddings.npz.")
        if self.path is None:
            return np.asarray(faces.images), images
        if self.adapts(self.path):
            return (vectors := np.asarray(self.path)), _by_row(vectors, faces, "The array")[images]
        vectors, names = _read(path := Path(self.path))
        if self.distance not in ("cosine", "l2", "mse"):
            raise InputError(
                f"The method that made {path} has a distance of its own, so these vectors will "
                "give other figures. To use them anyway, add metric=cosine or metric=l2."
            )
        if names is None:
            return vectors, _by_row(vectors, faces, path)[images]
        return vectors, _by_name(names, faces, images, path)


def _by_row(vectors: Any, faces: Faces, source: object) -> Array:
    """For each image, its row."""
    if faces.rows is None and isinstance(faces.images, ImageFiles) and faces.images.plain:
        raise InputError(
            f"{source} has no names, and {faces.title} is not a list, so which row is which image "
            "is unknown. Save an .npz with `names` and `embeddings`, or give a manifest."
        )
    images = np.arange(len(faces.images)) if faces.rows is None else faces.rows
    if vectors.shape[0] != len(images):
        turned = " Its vectors may be its columns: transpose it." * (
            vectors.shape[1] == len(images)
        )
        raise InputError(
            f"{source} has {vectors.shape[0]:,} rows, and {faces.title} lists {len(images):,} "
            f"images. It needs one row for each, in the order of that list.{turned}"
        )
    rows = np.empty(len(faces.images), int)
    rows[images] = np.arange(len(images))
    return rows


def _by_name(names: list[str], faces: Faces, images: Array, path: Path) -> Array:
    assert faces.names
    known = Names(names, path)
    if name := known.repeated():
        raise InputError(f"{path} has two embeddings named {name}. Keep one.")
    folder = faces.folder.rpartition("../")[2]
    rows = known.places(wanted := [folder + faces.names[at] for at in images.tolist()])
    if len(missing := np.flatnonzero(rows < 0)):
        raise InputError(
            f"{path} has no embedding named {listed((wanted[at] for at in missing), 3)}. Its names "
            f"are like {names[0]}. Give an image with no face a row of NaN."
        )
    if faces.subjects is not None and len(distinct(rows)) < len(rows):
        owners: dict[str, object] = {}
        for name, at in zip(wanted, images.tolist(), strict=True):
            if owners.setdefault(name, faces.subjects[at]) != faces.subjects[at]:
                raise InputError(
                    f"{name} shows two people, and {path} has one embedding for it. "
                    "Save an .npy with a row for each line of the list."
                )
    return rows


def _read(path: Path) -> tuple[Any, list[str] | None]:
    """The vectors, and their names if the file has any."""
    refuse_stand_in(path)
    names = None
    try:
        if isinstance(vectors := np.load(path, mmap_mode="r"), np.lib.npyio.NpzFile):
            with vectors as archive:
                vectors, names = _members(archive, path)
    except InputError:
        raise
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = f"it is damaged, or not a .npy or .npz file: {error}"
        if "object" in str(error).lower():
            cause = "it holds Python objects. Save names as np.array(names, str)"
        elif "pickle" in str(error):
            cause = "it is not a .npy or .npz file. Write one with np.save or np.savez"
        raise InputError(f"Cannot read {path}: {cause}.") from error
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not vectors.size:
        raise InputError(
            f"{path} holds {vectors.dtype} of shape {vectors.shape}. Embeddings are numbers of "
            "shape (images, length)."
        )
    if names is not None and len(names) != len(vectors):
        raise InputError(f"{path} has {len(names):,} names for {len(vectors):,} embeddings.")
    if not isinstance(vectors, np.memmap):
        return vectors, names
    if vectors.nbytes > _MOST_LOADED_BYTES and vectors.flags.c_contiguous:
        return _OnDisk(path.resolve(), vectors), None
    limits.within(vectors.nbytes, limits.MOST_SET_BYTES, "bytes", path)
    return np.load(path), None


def _members(archive: Any, path: Path) -> tuple[Array, list[str] | None]:
    size = sum(member.file_size for member in archive.zip.infolist())
    limits.within(
        size, limits.MOST_SET_BYTES, "bytes", path, "Save a .npy, which is read in blocks."
    )
    if not {"names", "embeddings"} <= set(archive):
        raise InputError(
            f"{path} holds {listed(archive) or 'nothing'}. It needs `names` and `embeddings`, as "
            "in np.savez(file, names=names, embeddings=embeddings)."
        )
    return archive["embeddings"], as_labels(archive["names"].ravel().tolist())


class _OnDisk:
    """The rows of a large .npy. They are read, since those of a memory map would stay resident."""

    def __init__(self, path: Path, mapped: "np.memmap[Any, Any]") -> None:
        self.shape, self._dtype = mapped.shape, mapped.dtype
        self._path, self._start = path, mapped.offset
        self._checked = np.linspace(0, len(mapped) - 1, _CHECKED_ROWS).astype(int)
        self._expected = self._read(self._checked).tobytes()

    def __getitem__(self, rows: Array) -> Array:
        # It may have been written again, and a worker may have another file at this path.
        if self._read(self._checked).tobytes() != self._expected:
            raise InputError(f"{self._path} is not the file with which the run began.")
        return self._read(rows)

    def _read(self, rows: Array) -> Array:
        vectors = np.empty((len(rows), self.shape[1]), self._dtype)
        size, starts = self.shape[1] * self._dtype.itemsize, run_starts(rows - np.arange(len(rows)))
        room, bounds = (
            vectors.view(np.uint8).ravel().data,
            [*(starts * size).tolist(), vectors.nbytes],
        )
        try:
            with self._path.open("rb") as file:
                for row, (start, stop) in zip(rows[starts].tolist(), pairwise(bounds), strict=True):
                    file.seek(self._start + row * size)
                    if file.readinto(room[start:stop]) != stop - start:
                        raise OSError("it is cut short")
        except OSError as error:
            raise unreadable(self._path, error) from error
        return vectors
