"""Templates: several images of one person, pooled into one sample as the IJB benchmarks do."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import xxhash

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.protocols import Census
from facebench.errors import InputError, counted
from facebench.samples.labels import checked_numbering

_BLOCK_IMAGES = 2048


@dataclass(frozen=True, eq=False)
class Templates:
    images: Array  # of the dataset, by template and then by medium
    media: Array  # for each of `images`, a number that its medium has in no other template
    bounds: Array  # template t has images[bounds[t] : bounds[t + 1]]
    names: tuple[str, ...]  # of the dataset's images
    key: str  # tells them from any others

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def sizes(self, some: Array) -> Array:
        return self.bounds[some + 1] - self.bounds[some]

    def images_of(self, some: Array) -> Array:
        return self.images[self._places(some)]

    def firsts(self, some: Array) -> Array:
        """An image to show for each."""
        return self.images[self.bounds[some]]

    def blocks(self, some: Array) -> list[Array]:
        """These templates, a few thousand images at a time."""
        sizes = self.sizes(some)
        cuts = linalg.run_starts((np.cumsum(sizes) - sizes) // _BLOCK_IMAGES)
        return np.split(some, cuts[1:])

    def pooled(self, some: Array, rows: Array, unit: bool) -> Array:
        """From the features of `images_of(some)`: the mean over the media of each one's mean.

        With `unit`, it is scaled to length one. A row of NaN is left out, and so a template that
        has no other is NaN.
        """
        from scipy.sparse import csr_array

        usable = np.flatnonzero(~np.isnan(rows[:, 0]))
        owners = np.repeat(np.arange(len(some)), self.sizes(some))[usable]
        starts = linalg.run_starts(self.media[self._places(some)][usable])
        sizes, media = (
            np.diff(starts, append=len(usable)),
            np.bincount(owners[starts], None, len(some)),
        )
        weights = 1 / (np.repeat(sizes, sizes) * media[owners])
        bounds = np.searchsorted(owners, np.arange(len(some) + 1))
        pooled = csr_array((weights, usable, bounds), (len(some), len(rows))) @ rows
        pooled[media == 0] = np.nan
        return linalg.unit_rows(pooled) if unit else pooled

    def _places(self, some: Array) -> Array:
        return linalg.ranges(self.bounds[some], self.bounds[some + 1])


def pooled_census(census: Census, faces: Faces, kept: Array) -> tuple[Census, Templates | None]:
    """The census of a dataset's templates, if it has any. `census` is of the images `kept`."""
    if faces.templates is None:
        return census, None
    names, owners = checked_numbering(faces.templates, "template", census.title, faces.names)
    present = linalg.distinct(owners := owners[kept])
    names, owners = tuple(names[at] for at in present.tolist()), np.searchsorted(present, owners)
    media = owners * (2 * len(faces.images)) + _media(faces)[kept]
    images = np.argsort(media, kind="stable")
    bounds = np.searchsorted(owners[images], np.arange(len(names) + 1))
    key = xxhash.xxh3_128_hexdigest(census.digest.encode() + media.tobytes())
    templates, firsts = (
        Templates(images, media[images], bounds, census.names, key),
        images[bounds[:-1]],
    )
    for what, texts, numbers in (
        *[("person", census.people, census.labels)] * census.named,
        (census.group_noun, census.group_names, census.groups),
    ):
        if len(odd := np.flatnonzero(numbers != numbers[firsts][owners])):
            one, other = firsts[owners[odd[0]]], odd[0]
            raise InputError(
                f"In template {names[owners[other]]} of {census.title}, {census.names[one]} has "
                f"the {what} {texts[numbers[one]]!r} and {census.names[other]} has "
                f"{texts[numbers[other]]!r}. Give each {what} templates of their own."
            )
    each = np.arange(len(names), dtype=np.int32)
    # Templates that share a picture count as copies, so that none is probed against the other.
    originals = linalg.linked(each, np.array([owners, owners[census.originals]]))
    pooled_from = counted(len(census), census.noun)
    return replace(
        census,
        people=census.people if census.named else names,
        labels=census.labels[firsts] if census.named else each,
        groups=census.groups[firsts],
        names=names,
        originals=originals,
        notes=(*census.notes, f"The templates are pooled from {pooled_from}"),
        digest=key,
        noun="template",
    ), templates


def _media(faces: Faces) -> Array:
    """A number for each image's medium. One that has none is a medium of its own."""
    own = np.arange(len(faces.images)) + len(faces.images)
    if faces.media is None:
        return own
    firsts: dict[object, int] = {}
    numbers = np.fromiter(map(firsts.setdefault, faces.media, count()), int, len(own))
    blank = [at for label, at in firsts.items() if label in ("", None) or label != label]
    return np.where(np.isin(numbers, blank), own, numbers)
