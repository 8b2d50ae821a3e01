"""One pass over a dataset's images, and what it shows to be wrong with them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.errors import InputError, listed
from facebench.images import fingerprint, stored_form, to_grey
from facebench.registry.specs import Spec
from facebench.samples import copies
from facebench.samples.labels import checked_labels, numbered


class Reading:
    """Iterate over it once. It keeps a fingerprint of each image, and none of its pixels."""

    def __init__(self, dataset: Spec) -> None:
        self.label = dataset.label
        faces = dataset.plugin.load()
        if not isinstance(faces, Faces):
            raise InputError(f"{self.label} is not a set of labelled faces.")
        self.names = _names(faces, self.label)
        source, groups = faces.title or self.label, faces.groups
        self.faces = replace(
            faces,
            subjects=checked_labels(faces.subjects, "person", source, self.names),
            groups=None if groups is None else checked_labels(groups, "group", source, self.names),
        )
        self.prints = [""] * len(self.names)
        self.unreadable: dict[int, str] = {}  # the cause, by the image's index
        self._grey_prints = self.prints.copy()
        self._sketches = np.zeros(len(self.names), copies.SKETCH)

    def __iter__(self) -> Iterator[tuple[int, Array, Array]]:
        """The index, the stored form and the grey form of each image that can be read."""
        for at, name in enumerate(self.names):
            try:
                given = self.faces.images[at]
            except InputError as error:
                self.unreadable[at] = str(error)
                continue
            image = stored_form(np.asarray(given), f"{self.label}: {name}")
            grey = to_grey(image)
            self.prints[at] = fingerprint(image)
            self._grey_prints[at] = self.prints[at] if grey is image else fingerprint(grey)
            self._sketches[at] = copies.sketch(grey)
            yield at, image, grey

    def exact_copies(self) -> Array:
        """For each image, the first with the same grey pixels."""
        return copies.exact_copies(self._grey_prints)

    def originals(self) -> Array:
        """For each image, the first of which it is an exact or a recompressed copy."""
        return copies.with_recompressed(self.exact_copies(), self._sketches, self._grey)

    def altered_copies(self, originals: Array) -> list[tuple[int, int, str]]:
        return copies.altered_copies(originals, self._sketches, self._grey)

    def disputed(self, originals: Array) -> Array:
        """A mask of the images whose picture is filed under more than one person."""
        labels = numbered(self.faces.subjects)[1]
        return np.isin(originals, originals[labels != labels[originals]])

    def _grey(self, at: int) -> Array:
        return to_grey(stored_form(np.asarray(self.faces.images[at]), self.names[at]))

    def sizes(self) -> Counter[str]:
        return Counter(each.partition(":")[0] for each in self.prints if each)

    def unequal_sizes(self) -> str:
        """A message, if the images differ in size."""
        if len(counts := self.sizes()) < 2:
            return ""
        examples = {x.partition(":")[0]: n for x, n in zip(self.prints, self.names, strict=True)}
        found = [f"{size} ({n:,}, such as {examples[size]})" for size, n in counts.most_common()]
        return (
            f"The images of {self.label} differ in size: {listed(found, 4)}. "
            f"Choose one for all, such as --size {counts.most_common(1)[0][0]}."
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
