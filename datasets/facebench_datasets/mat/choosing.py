"""Which variables of a file are its images and its labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facebench import Array, InputError
from facebench.errors import listed, unknown
from facebench_datasets.mat.variables import OBJECT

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
        "Choose one with images=NAME. If they are a training set and a test set, add "
        f"{split_parameters(variables)}."
    )


def split_parameters(variables: Mapping[str, Array]) -> str:
    """The parameters for a training set and a test set, with the names that say which they are."""
    images = [name for name, value in variables.items() if _holds_images(value)]
    vectors = [name for name, value in variables.items() if len(labels_in(value) or ()) > 1]
    settings = []
    for prefix, word in (("", "train|gallery"), ("test-", "test|probe")):
        for parameter, names in (("images", images), ("labels", vectors)):
            fitting = [name for name in names if re.search(word, name, re.I)]
            settings.append(f"{prefix}{parameter}={fitting[0] if len(fitting) == 1 else 'NAME'}")
    return ",".join(settings)


def labels_variable(
    variables: Mapping[str, Array], lengths: Collection[int], per_person: int | None, path: Path
) -> str | None:
    """The variable that is named like labels, or else the one that has one of these lengths.

    One that cannot serve is returned too, so that it is refused and not passed over for another.
    """
    found = {name: x for name, value in variables.items() if len(x := labels_in(value) or []) > 1}
    named = [name for name in variables if _LABEL_NAMES.search(name)]
    candidates = [name for name in named if len(found.get(name, ())) in lengths]
    for name in () if candidates else found:
        if _may_count(counts := as_counts(found[name]), lengths, per_person):
            raise InputError(
                f"{name} in {path} adds up to {sum(counts):,}, so it may count each person's "
                f"images. If it does, write labels={name}; if not, labels=NAME."
            )
    candidates = candidates or [name for name in named if name in found]
    if not candidates and not per_person:
        objects = [name for name, value in variables.items() if value is OBJECT]
        candidates = [x for x in named if x in objects or set(variables[x].shape) & set(lengths)]
        # A list of file names or of indices has no value twice.
        repeating = [n for n, x in found.items() if len(x) in lengths and 1 < len(set(x)) < len(x)]
        candidates = candidates or (repeating and repeating + objects)
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several variables that may name the people: {listed(candidates)}. "
            "Choose one with labels=NAME."
        )
    return candidates[0] if candidates else None


def _may_count(counts: list[int], lengths: Collection[int], per_person: int | None) -> bool:
    """Whether these may be the numbers of each person's images, and are not `per_person`."""
    if sum(counts) not in lengths or sum(counts) == len(counts):
        return False
    if len(counts) in lengths and (per_person or 0 in counts):
        return False  # An entry an image is likelier.
    # Two numbers are likelier a size, and multiples of `per_person` the sizes of a split.
    return not per_person or (len(counts) > 2 and any(count % per_person for count in counts))


def labels_in(value: Array) -> list[str] | None:
    """A vector of whole numbers or of text, as text. An entry that is NaN or empty is ""."""
    if value.size != max(value.shape, default=0) or not value.size:
        return None
    labels = [label for item in value.ravel() if (label := _label(item)) is not None]
    return labels if len(labels) == value.size else None


def _label(item: Any) -> str | None:
    if isinstance(item, np.ndarray) and item is not OBJECT and item.size < 2:
        return _label(item.flat[0]) if item.size else ""
    if isinstance(item, np.str_ | np.bytes_):
        return str(item.astype(str)).strip()
    if not isinstance(item, np.integer | np.floating):
        return None
    return str(int(item)) if float(item).is_integer() else None if np.isfinite(item) else ""


def as_counts(labels: Sequence[str]) -> list[int]:
    """The labels as numbers of images, or nothing if they cannot be that."""
    return list(map(int, labels)) if all(label.isdecimal() for label in labels) else []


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
    def size(value: Array) -> str:
        return "a MATLAB object" if value is OBJECT else "x".join(map(str, value.shape)) or "1"

    return listed((f"{name} ({size(variables[name])})" for name in names), 12)
