"""`facebench.basis`: what a recognizer has learned, as pictures."""

from pathlib import Path
from typing import Any

from facebench.spaces.bases import BasisImages, basis_images
from facebench.workflows.spaces import EIGENFACES, shown_space


def basis(
    recognizer: Any = None,
    dataset: Any = None,
    *,
    components: int | None = None,
    train: Any = None,
    size: Any = None,
    preprocess: Any = None,
    space: str | Path | None = None,
    plugin: Any = None,
) -> BasisImages:
    """The basis images of a recognizer: its first `components`, or all.

    It is fitted on the training images of `dataset`, as in `run`, or on a saved `space`.
    """
    shown = shown_space(EIGENFACES, recognizer, dataset, train, size, preprocess, space, plugin)
    return basis_images(shown.space, components, shown.title)
