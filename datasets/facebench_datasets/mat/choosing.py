"""Which variables of a file are its images and its labels."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from facebench import Array, InputError
from facebench.errors import listed, unknown

_LABEL_NAMES = re.compile(r"(?:^|[._])(?:gnd|y|ids?)$|label|target|subject|person|class", re.I)
_LEAST_PIXELS = 16


def images_variable(variables: Mapping[str, Array], asked: str | None, path: Path) -> str:
    candidates = [name for name, value in variables.items() if _holds_images(value)]
    if asked and asked not in variables:
        raise unknown(f"variable of {path.name}", asked, variables)
    if asked in candidates or (not asked and len(candidates) == 1):
        return asked or candidates[0]
    if asked or not candidates:
        raise InputError(
            f"{path} has no images{f' in {asked}' if asked else ''}. "
            f"It holds {_described(variables, variables) or 'nothing'}."
        )
    raise InputError(
        f"{path} has several arrays that may be its images: {_described(variables, candidates)}. "
        "Choose one with images=NAME."
    )


def labels_variable(
    variables: Mapping[str, Array], counts: Collection[int], path: Path
) -> str | None:
    """The variable that is named like labels, or else the one that has one of these lengths."""
    found = {name: x for name, value in variables.items() if (x := labels_in(value)) is not None}
    named = [name for name in found if _LABEL_NAMES.search(name) and len(found[name]) > 1]
    candidates = [name for name in found if len(found[name]) in counts]
    # A list of file names or of indices has no value twice.
    repeating = [name for name in candidates if 1 < len(set(found[name])) < len(found[name])]
    # Labels of the wrong length are taken too, so that they are refused and not ignored.
    candidates = [name for name in named if name in candidates] or named or repeating
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several variables that may name the people: {listed(candidates)}. "
            "Choose one with labels=NAME."
        )
    return candidates[0] if candidates else None


def labels_in(value: Array) -> list[str] | None:
    """A vector of whole numbers or of text, as text."""
    if value.size != max(value.shape, default=0) or not value.size:
        return None
    items = list(value.ravel())
    if value.dtype == object:
        if any(np.size(item) != 1 for item in items):
            return None
        items = [np.ravel(item)[0] for item in items]
    if all(isinstance(item, str | bytes) for item in items):
        return [str(item.astype(str)).strip() for item in items]
    if all(isinstance(x, np.integer | np.floating) and float(x).is_integer() for x in items):
        return [str(int(item)) for item in items]
    return None


def _holds_images(value: Array) -> bool:
    if value.dtype == object:
        return (
            value.size > 1
            and all(
                isinstance(cell, np.ndarray) and cell.dtype.kind in "buif" for cell in value.flat
            )
            and any(cell.size >= _LEAST_PIXELS for cell in value.flat)
        )
    lengths = np.squeeze(value).shape
    return value.dtype.kind in "buif" and 2 <= len(lengths) <= 4 and value.size >= 2 * _LEAST_PIXELS


def _described(variables: Mapping[str, Array], names: Collection[str]) -> str:
    return listed((f"{x} ({'x'.join(map(str, variables[x].shape)) or 1})" for x in names), 12)
