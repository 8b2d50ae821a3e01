"""insightface's .bin packs, such as lfw.bin: a pickle of 2n encoded pictures and n booleans."""

import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facebench import Array, Dataset, Faces, InputError, limits, parameter
from facebench.contracts.datasets import PairList
from facebench.errors import describe
from facebench.images import ImageFiles
from facebench.io.sources import Source, refuse_stand_in, unreadable

_FOLDS = 10


@dataclass(frozen=True)
class Pack(Dataset):
    """The pairs of an insightface .bin file, such as lfw.bin, cfp_fp.bin or agedb_30.bin."""

    path: Path = parameter(help="the file")

    def load(self) -> Faces:
        path = Path(self.path)
        pictures, mated = _read(path)
        # A picture that is in several pairs is stored again for each, and is one image here.
        firsts: dict[bytes, int] = {}
        rows = [firsts.setdefault(picture, at) for at, picture in enumerate(pictures)]
        images = np.unique(rows, return_inverse=True)[1]
        source = _Pictures(path, {f"picture {at + 1}": picture for picture, at in firsts.items()})
        sizes = list(map(len, np.array_split(mated, _FOLDS)))
        folds = np.repeat(np.arange(_FOLDS), sizes) if len(mated) >= _FOLDS else None
        return Faces(
            ImageFiles.within(source, source.names),
            subjects=None,
            names=source.names,
            title=path.name,
            pairs=PairList(path.name, images[::2].copy(), images[1::2].copy(), mated, folds),
            rows=images,
        )


class _Pictures(Source):
    def __init__(self, path: Path, contents: dict[str, bytes]) -> None:
        super().__init__(path)
        self._contents, self.names = contents, list(contents)

    def read(self, name: str, most: int | None = None) -> bytes:
        return self._contents[name][:most]


def _read(path: Path) -> tuple[list[bytes], Array]:
    refuse_stand_in(path)
    try:
        limits.within(path.stat().st_size, limits.MOST_SET_BYTES, "bytes", path)
        with path.open("rb") as file:
            pictures, labels = _PlainUnpickler(file, encoding="bytes").load()
        pictures = [_bytes(x.data if isinstance(x, _Array) else x) for x in _list(pictures)]
        labels = labels.values() if isinstance(labels, _Array) else _list(labels)
        if not all(isinstance(label, int) and label in (0, 1) for label in labels):
            raise ValueError("its second list must hold only True and False")
        if not labels or len(pictures) != 2 * len(labels):
            raise ValueError(f"it has {len(pictures):,} pictures for {len(labels):,} pairs")
    except InputError:
        raise
    except OSError as error:
        raise unreadable(path, error) from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        cause = str(error) if isinstance(error, ValueError) else describe(error)
        raise InputError(
            f"{path} is not a pack of pictures and booleans: {cause.rstrip('.')}."
        ) from error
    return pictures, np.array(labels, bool)


class _PlainUnpickler(pickle.Unpickler):
    """A pickle may call whatever it names.

    This one gets only the stand-ins below, not even NumPy.
    """

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        package = module.partition(".")[0].replace("__builtin__", "builtins")
        if not (stand_in := _STAND_INS.get(f"{package}.{name}")):
            raise ValueError(
                f"it asks for {module}.{name}, which is refused, since it could run code"
            )
        return lambda *arguments: stand_in(*arguments)  # Its own, as a pickle can set attributes.


def _list(items: object) -> list[Any]:
    if not isinstance(items, list | tuple):
        raise ValueError(f"it holds a {type(items).__name__} in place of a list")
    return list(items)


def _bytes(content: object = b"", encoding: object = None) -> bytes:
    if isinstance(content, str) and encoding:
        return content.encode("latin-1")
    if not isinstance(content, bytes | bytearray):
        raise ValueError(f"it holds a {type(content).__name__} in place of a picture's bytes")
    return bytes(content)


class _Kind:
    """Stands in for a NumPy dtype of booleans or whole numbers."""

    def __init__(self, code: str | bytes, *flags: object) -> None:
        self.code = code.decode() if isinstance(code, bytes) else code
        if not re.fullmatch("[biu][1248]", self.code):
            raise ValueError(f"it holds an array of {self.code}, and not of bytes or booleans")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = ">" * (state[1] in (">", b">")) + self.code


class _Array:
    """Stands in for a NumPy array. Its shape does not matter here."""

    def __init__(self, data: object = b"", kind: _Kind | None = None) -> None:
        self.data, self._code = _bytes(data), kind.code if kind else "u1"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.data, self._code = _bytes(state[-1]), state[-3].code

    def values(self) -> list[int]:
        return np.frombuffer(self.data, self._code).tolist()


_STAND_INS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.bytearray": _bytes,
    "numpy.dtype": _Kind,
    "numpy.ndarray": _Array,
    "numpy._reconstruct": lambda *_: _Array(),
    "numpy._frombuffer": lambda data, kind, *_: _Array(data, kind),
    "numpy.scalar": lambda kind, data: _Array(data, kind).values()[0],
}
