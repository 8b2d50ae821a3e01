"""`facebench.morph`: the straight line between two faces in face space."""

from pathlib import Path
from typing import Any

import numpy as np

from facebench.errors import InputError
from facebench.spaces.blends import MOST_PICTURES, Codec, Morph
from facebench.workflows.spaces import EVERY_EIGENFACE, shown_space


def morph(
    first: Any,
    last: Any,
    *,
    steps: int = 11,
    beyond: float = 0.0,
    components: int | None = None,
    recognizer: Any = None,
    dataset: Any = None,
    train: Any = None,
    size: Any = None,
    preprocess: Any = None,
    space: str | Path | None = None,
    plugin: Any = None,
) -> Morph:
    """`steps` evenly spaced pictures, which start and end `beyond` (a share) past the two faces.

    A face is an array, a file, the name of an image of the dataset, or a person's name.
    The ends are the faces themselves, or with `components` or `recognizer`, their reconstructions.
    """
    if not 2 <= steps <= MOST_PICTURES:
        raise InputError(f"--steps must be from 2 to {MOST_PICTURES:,}, not {steps}.")
    if not 0 <= beyond <= 10:
        raise InputError(f"--beyond must be from 0 to 10, not {beyond:g}.")
    shown = shown_space(
        EVERY_EIGENFACE, recognizer, dataset, train, size, preprocess, space, plugin
    )
    names, pictures = zip(*map(shown.face, (first, last)), strict=True)
    codec = Codec(shown.space, pictures)
    ends = codec.features(codec.components if components is None else components)
    shares = np.linspace(-beyond, 1 + beyond, steps)
    weights = np.column_stack([1 - shares, shares])
    made = codec.pictures(weights @ ends)
    title = f"{shown.title}, k = {ends.shape[1]}"
    if components is None and recognizer is None:
        # The space holds only part of a face that it was not trained on. The rest fades across.
        made = made + np.tensordot(weights, codec.faces - codec.pictures(ends), 1)
        title = f"{shown.title}, whole faces"
    return Morph(title, names, codec.faces, shares, made)
