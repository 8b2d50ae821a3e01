"""`facebench.reconstruct`: faces from their first k components."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from facebench.errors import InputError
from facebench.registry.values import numbers
from facebench.spaces.blends import MOST_PICTURES, Codec, Reconstructions
from facebench.workflows.options import alternatives
from facebench.workflows.spaces import EVERY_EIGENFACE, shown_space

_LADDER = (0, 1, 2, 5, 10, 20, 50, 100, 200)


def reconstruct(
    faces: Any,
    *,
    components: str | int | Iterable[int] | None = None,
    recognizer: Any = None,
    dataset: Any = None,
    train: Any = None,
    size: Any = None,
    preprocess: Any = None,
    space: str | Path | None = None,
    plugin: Any = None,
) -> Reconstructions:
    """Rebuild a face, or a list of faces, from each count of `components`, and measure the error.

    A face is an array, a file, the name of an image of the dataset, or a person's name.
    """
    if isinstance(components, str | int):
        components = numbers(str(components), int)
    shown = shown_space(
        EVERY_EIGENFACE, recognizer, dataset, train, size, preprocess, space, plugin
    )
    names, pictures = zip(*map(shown.face, alternatives(faces, "")), strict=True)
    codec = Codec(shown.space, pictures)
    ladder = [*(k for k in _LADDER if k < codec.components), codec.components]
    counts = list(dict.fromkeys(map(int, components or ladder)))
    if len(names) * len(counts) > MOST_PICTURES:
        raise InputError(f"That is more than {MOST_PICTURES:,} pictures, which is the limit.")
    made = np.stack([codec.pictures(codec.features(count)) for count in counts], axis=1)
    seen = [shown.trained_on(picture) for picture in pictures]
    return Reconstructions(shown.title, names, seen, counts, codec.faces, made)
