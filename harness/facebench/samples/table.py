"""The table of samples: each one's name, person and group, listed without decoding a picture."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.protocols import Census
from facebench.errors import InputError, blame
from facebench.images import stored_form
from facebench.registry.specs import Spec
from facebench.samples.labels import checked_labels, numbered


class Samples:
    """What a dataset holds, checked. `faces` has names, and labels that obey the one rule."""

    def __init__(self, dataset: Spec) -> None:
        self.label = dataset.label
        with blame(self.label, "load"):
            faces = dataset.plugin.load()
            if not isinstance(faces, Faces):
                raise InputError(f"{self.label} is not a set of labelled faces.")
            self.names = _names(faces, self.label)
            source, groups = faces.title or self.label, faces.groups
            self.faces = replace(
                faces,
                subjects=checked_labels(faces.subjects, "person", source, self.names),
                groups=None
                if groups is None
                else checked_labels(groups, "group", source, self.names),
                names=self.names,
                title=faces.title or dataset.name,
            )

    def __len__(self) -> int:
        return len(self.names)

    def image(self, at: int) -> Array:
        """One picture in its stored form, at its own size."""
        with blame(self.label, "load"):
            return stored_form(np.asarray(self.faces.images[at]), f"{self.label}: {self.names[at]}")

    @cached_property
    def census(self) -> Census:
        """As far as it is known before any picture is read."""
        faces = self.faces
        people, labels = numbered(faces.subjects)
        group_names, groups = ((), 0 * labels) if faces.groups is None else numbered(faces.groups)
        return Census(
            people,
            labels,
            group_names,
            groups,
            self.names,
            originals=np.arange(len(self)),
            title=faces.title,
            group_noun=faces.group_noun,
            notes=tuple(faces.notes),
        )


def only(census: Census, kept: Array) -> Census:
    """The census of the images of a mask, which holds all of a family of copies or none."""

    def renumbered(names: tuple[str, ...], numbers: Array) -> tuple[tuple[str, ...], Array]:
        present, places = np.unique(numbers[kept], return_inverse=True)
        return tuple(names[at] for at in present) if names else (), places.astype(np.int32)

    people, labels = renumbered(census.people, census.labels)
    group_names, groups = renumbered(census.group_names, census.groups)
    return replace(
        census,
        people=people,
        labels=labels,
        group_names=group_names,
        groups=groups,
        names=tuple(compress(census.names, kept)),
        originals=(np.cumsum(kept) - 1)[census.originals[kept]],
    )


def _names(faces: Faces, label: str) -> tuple[str, ...]:
    count = len(faces.images)
    if not count:
        raise InputError(f"{label} holds no images.")
    limits.within(count, limits.MOST_IMAGES, "images", label)
    for what in ("subjects", "groups", "names"):
        if (given := getattr(faces, what)) is not None and len(given) != count:
            raise InputError(f"{label} has {count} images but {len(given)} {what}.")
    if faces.names is None:
        return tuple(f"image {at}" for at in range(1, count + 1))
    return tuple(faces.names)
