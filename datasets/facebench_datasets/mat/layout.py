"""Which axes of an array count images, and which hold their pixels."""

import math
from typing import NamedTuple

import numpy as np

from facebench import Array, InputError, Size
from facebench.errors import listed

# n counts images; or p counts people, and s the shots of each. h and w are rows and columns of
# pixels, c is colour, and v is a whole image as a vector.
LAYOUTS = (
    "nv", "vn",
    "hwn", "nhw", "vsp", "vps", "psv", "spv",
    "hwcn", "nhwc", "nchw", "hwsp", "hwps", "pshw", "sphw",
)  # fmt: skip
# ORL and cropped Yale B. Any other length of vector is a square's, or unknown.
_KNOWN_SHAPES = {92 * 112: Size(92, 112), 168 * 192: Size(168, 192)}
_MOST_ELONGATED = 3


class Clues(NamedTuple):
    labels: int | None  # how many there are
    per_person: int | None
    shape: Size | None
    axes: str | None


def usual_shape(length: int) -> Size | None:
    side = math.isqrt(length)
    return _KNOWN_SHAPES.get(length) or (Size(side, side) if side * side == length else None)


def arranged(array: Array, clues: Clues, name: str) -> Array:
    """The array with one image at each index of its first axis, person by person."""
    array = np.squeeze(array)
    layout = _layout(array.shape, clues, f"{name} ({'x'.join(map(str, array.shape))})")
    array = array.transpose([layout.index(axis) for axis in "npsvhwc" if axis in layout])
    return array.reshape(-1, *array.shape[2:]) if "p" in layout else array


def image_counts(array: Array, clues: Clues) -> set[int]:
    """How many images the array may hold, before any labels are known."""
    lengths = np.squeeze(array).shape
    layouts = _layouts(lengths)
    fitting = [clues.axes] if clues.axes in layouts else _fitting(layouts, clues)
    return {_count(layouts[layout]) for layout in fitting if layout}


def _layouts(lengths: tuple[int, ...]) -> dict[str, dict[str, int]]:
    return {x: dict(zip(x, lengths, strict=True)) for x in LAYOUTS if len(x) == len(lengths)}


def _fitting(layouts: dict[str, dict[str, int]], clues: Clues) -> list[str]:
    fitting = [layout for layout, sizes in layouts.items() if _fits(sizes, clues)]
    if len(fitting) > 1 and not clues.shape:
        return [layout for layout in fitting if _face_shaped(layouts[layout])] or fitting
    return fitting


def _layout(lengths: tuple[int, ...], clues: Clues, name: str) -> str:
    layouts = _layouts(lengths)
    if clues.axes:
        if clues.axes not in layouts:
            raise InputError(f"For {name}, axes= is one of: {listed(layouts, 10)}.")
        return clues.axes
    fitting = _fitting(layouts, clues)
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        ways = [f"{_count(layouts[layout]):,} images (axes={layout})" for layout in fitting]
        raise InputError(
            f"{name} may hold {' or '.join(ways)}. Settle it with shape=WIDTHxHEIGHT or axes=."
        )
    told = {"labels": clues.labels, "per-person": clues.per_person, "shape": clues.shape}
    given = [f"{x:,} labels" if key == "labels" else f"{key}={x}" for key, x in told.items() if x]
    raise InputError(f"{name} cannot be read as images with {' and '.join(given)}.")


def _count(sizes: dict[str, int]) -> int:
    return sizes.get("n") or sizes["p"] * sizes["s"]


def _fits(sizes: dict[str, int], clues: Clues) -> bool:
    if clues.shape and "v" in sizes and sizes["v"] != math.prod(clues.shape):
        return False
    if clues.shape and "h" in sizes and sorted((sizes["h"], sizes["w"])) != sorted(clues.shape):
        return False
    if "p" in sizes:
        return clues.labels is None and clues.per_person == sizes["s"]
    whole = sizes["n"] % (clues.per_person or 1) == 0
    return whole and clues.labels in (None, sizes["n"]) and sizes.get("c", 3) == 3


def _face_shaped(sizes: dict[str, int]) -> bool:
    if "v" in sizes:
        return usual_shape(sizes["v"]) is not None
    short, long = sorted((sizes["h"], sizes["w"]))
    return long <= _MOST_ELONGATED * short
