"""The variables of a MATLAB 5, MATLAB 7.3 or NumPy file, all in one form.

Each is an array with the shape that its author saw. A cell is an array of objects, text is an array
of strings, and a struct's field is a variable named `struct.field`. A MATLAB object, such as a
string, a table or a function handle, cannot be read: its value is `OBJECT`.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from facebench import Array, InputError, limits
from facebench.errors import require
from facebench.io.sources import refuse_stand_in

OBJECT = np.empty(0, "V1")


def read_variables(path: Path) -> dict[str, Array]:
    refuse_stand_in(path)
    try:
        with path.open("rb") as file:
            head = file.read(520)
        if head.startswith(b"PK"):
            return _numpy(path)
        if head[512:516] == b"\x89HDF":
            return _matlab_73(path)
        return _matlab_5(path)
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.") from error
    except Exception as error:  # Each library raises many kinds for a damaged file.
        raise InputError(
            f"Cannot read {path} as a .mat or .npz file: {str(error).rstrip('.')}."
        ) from error


def _within_limit(size: int, path: Path) -> None:
    limits.within(size, limits.MOST_SET_BYTES, "bytes when unpacked", path)


def _numpy(path: Path) -> dict[str, Array]:
    with np.load(path, allow_pickle=False) as file:
        _within_limit(sum(member.file_size for member in file.zip.infolist()), path)
        return {name: np.asarray(file[name]) for name in file.files}


def _matlab_5(path: Path) -> dict[str, Array]:
    from scipy import io

    with suppress(TypeError):  # SciPy cannot list the variables of a file with objects.
        _within_limit(sum(math.prod(shape) for _, shape, _ in io.whosmat(path)), path)
    with warnings.catch_warnings(action="ignore", category=io.matlab.MatReadWarning):
        loaded = io.loadmat(path, appendmat=False)
    if isinstance(loaded.get("None"), io.matlab.MatlabOpaque):
        # SciPy calls every object None. Its own name is its first field.
        del loaded["None"]
        with path.open("rb") as file:
            for name, part in io.matlab.varmats_from_mat(file):
                if name == "None":
                    loaded[io.loadmat(part)[name][0][0].decode()] = OBJECT
    named = ((name, value) for name, value in loaded.items() if not name.startswith("__"))
    variables = {name: array for each in named for name, array in _fields(*each)}
    _within_limit(sum(array.nbytes for array in variables.values()), path)
    return variables


def _fields(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    from scipy.io import matlab

    if isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction | matlab.MatlabObject):
        value = OBJECT
    if value is None:  # A struct without fields.
        return
    if hasattr(value, "toarray"):
        _within_limit(math.prod(value.shape) * value.dtype.itemsize, Path(name))
        value = value.toarray()
    if not value.dtype.names:
        yield name, value
    for field in value.dtype.names or ():
        inner = value[field]
        yield from _fields(f"{name}.{field}", inner.item() if inner.size == 1 else inner)


def _matlab_73(path: Path) -> dict[str, Array]:
    h5py = require("h5py", "mat", f"Reading {path.name}, a MATLAB 7.3 file,")
    with h5py.File(path, "r") as file:
        stored: dict[str, Any] = {}
        file.visititems(stored.__setitem__)
        arrays = {name: item for name, item in stored.items() if isinstance(item, h5py.Dataset)}
        _within_limit(sum(item.nbytes for item in arrays.values()), path)
        if any(item.external or item.is_virtual for item in arrays.values()):
            raise ValueError("it keeps its data in other files")

        objects = [name for name, item in stored.items() if "MATLAB_object_decode" in item.attrs]
        insides = tuple(f"{name}/" for name in objects if name[0] != "#")

        def value(item: Any) -> Array:
            if "MATLAB_object_decode" in item.attrs:
                return OBJECT
            array = np.asarray(item[()]).T  # HDF5 lists MATLAB's axes in reverse.
            if item.attrs.get("MATLAB_empty"):
                return np.empty(0)
            if item.attrs.get("MATLAB_class") == b"char":
                return np.array(["".join(map(chr, row)) for row in array])
            if h5py.check_ref_dtype(item.dtype):
                for place, reference in np.ndenumerate(array):
                    target = file[reference]
                    array[place] = value(target) if hasattr(target, "dtype") else np.empty(0)
            return array

        return {
            name.replace("/", "."): value(stored[name])
            for name in dict.fromkeys([*arrays, *objects])
            if not name.startswith(("#", *insides))
        }
