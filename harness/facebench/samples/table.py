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
from facebench.samples.labels import checked_numbering


class Samples:
    """What a dataset holds, checked.

    `census` is as far as it is known before any picture is read.
    """

    def __init__(self, dataset: Spec, needs_people: bool = True) -> None:
        self.label = dataset.label
        with blame(self.label, "load"):
            faces = dataset.plugin.load()
            if not isinstance(faces, Faces):
                raise InputError(f"{self.label} is not a set of labelled faces.")
            self.names = _names(faces, self.label)
            self.listed = replace(faces, names=self.names, title=faces.title or dataset.name)
            self.census = _census(self.listed, self.names, faces.title or self.label)
        if needs_people:
            need_people(self.census)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def faces(self) -> Faces:
        """As they are `listed`, but with labels that obey the one rule."""
        census = self.census
        groups = [census.group_names[at] for at in census.groups] if census.group_names else None
        return replace(self.listed, subjects=self.subjects, groups=groups)

    @cached_property
    def subjects(self) -> list[str]:
        return [self.census.people[at] for at in self.census.labels.tolist()]

    @property
    def are_vectors(self) -> bool:
        return are_vectors(self.listed)

    def image(self, at: int) -> Array:
        """One picture in its stored form, at its own size."""
        with blame(self.label, "load"):
            return stored_form(
                np.asarray(self.listed.images[at]), f"{self.label}: {self.names[at]}"
            )


def are_vectors(faces: Faces) -> bool:
    return getattr(faces.images, "ndim", None) == 2


def need_people(census: Census) -> None:
    if not census.named:
        raise InputError(
            f"{census.title} does not say who its images show. Give it a column of people, or "
            "score a list of its pairs with `verify --pairs FILE`."
        )


def _census(faces: Faces, names: tuple[str, ...], source: str) -> Census:
    each = np.arange(len(names), dtype=np.int32)
    people, labels = names, each
    if faces.subjects is not None:
        people, labels = checked_numbering(faces.subjects, "person", source, names)
    group_names, groups = (
        ((), 0 * each)
        if faces.groups is None
        else checked_numbering(faces.groups, "group", source, names)
    )
    return Census(
        people,
        labels,
        group_names,
        groups,
        names,
        originals=np.arange(len(names)),
        title=faces.title,
        group_noun=faces.group_noun,
        notes=tuple(faces.notes),
        noun="vector" if are_vectors(faces) else "image",
        named=faces.subjects is not None,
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
    columns = {x: getattr(faces, x) for x in ("subjects", "groups", "names", "templates", "media")}
    for what, given in (*columns.items(), *faces.attributes.items()):
        if given is not None and len(given) != count:
            raise InputError(f"{label} has {count} images but {len(given)} {what}.")
    if faces.names is None:
        noun = "vector" if are_vectors(faces) else "image"
        return tuple(f"{noun} {at}" for at in range(1, count + 1))
    return tuple(faces.names)
