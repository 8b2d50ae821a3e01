"""A dataset as a run uses it: its census, and the pixels of the images that are wanted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census
from facebench.errors import InputError, blame, counted, listed
from facebench.escaping import utf8
from facebench.images import ImageFiles
from facebench.io.cache import Cache
from facebench.samples import copies
from facebench.samples.pixels import Images, Photos, Pixels, salted
from facebench.samples.reading import Reading
from facebench.samples.table import Samples, only
from facebench.samples.templates import Templates, pooled_census
from facebench.samples.vectors import Vectors

CROP_SIZE = Size(80, 100)  # of the faces that a detector finds, unless `--size` says otherwise


@dataclass(frozen=True, eq=False)
class Loaded:
    census: Census
    pixels: Mapping[bool, Pixels]  # by whether they are in colour
    default_train: str | None = None
    photos: Photos | None = None  # at their own sizes
    kept: Array = field(default_factory=lambda: np.zeros(0, int))  # as the dataset numbers them
    templates: Templates | None = None  # if so, `census` is of these, and the rest of their images
    vectors: Vectors | None = None  # in place of `pixels`, if the dataset is a 2-D array
    reading: Reading | None = None

    def images(self, colour: bool, whole: bool) -> Images:
        """What a recognizer is given, or with `whole` what a detector is."""
        return self.vectors or (self.photos if whole else None) or self.pixels[colour]

    def pooled(self, faces: Faces) -> "Loaded":
        """With the census of the dataset's templates, if it has any."""
        census, templates = pooled_census(self.census, faces, self.kept)
        return replace(self, census=census, templates=templates)


def images_among(samples: Samples, chosen: Callable[[Census], Array]) -> Array:
    """A mask of images, from a function of the census that gives a mask of images or templates."""
    census, templates = pooled_census(samples.census, samples.listed, np.arange(len(samples)))
    if not templates:
        return chosen(census)
    images = templates.images_of(np.flatnonzero(chosen(census)))
    return np.bincount(images, minlength=len(samples)) > 0


def load(
    samples: Samples,
    size: tuple[int, int] | None = None,
    colours: Sequence[bool] = (False,),
    listed_images: Array | None = None,
    cache: Cache | None = None,
) -> Loaded:
    """Read every picture, and leave out any that is filed under two people.

    With no `colours`, it keeps no pixels.
    With `listed_images`, the mask of a protocol that is scored as listed, only those are read.
    """
    faces, census, size = samples.listed, samples.census, size or samples.listed.size
    wanted = None if faces.check else listed_images  # A named dataset is checked whole.
    reading = Reading(samples, size, colours, wanted, cache)
    if unreadable := reading.unreadable:
        first, *others = sorted(unreadable)
        more = f" Nor can {listed(samples.names[at] for at in others)} be read."
        raise InputError(unreadable[first] + (more if others else ""))
    with blame(samples.label, "load"):
        notes = [*census.notes, *(faces.check(reading.fingerprints) if faces.check else ())]
    if problem := colours and not size and reading.unequal_sizes():
        raise InputError(problem)
    as_listed = listed_images is not None
    census = replace(census, originals=reading.exact_copies() if as_listed else reading.originals())
    kept = ~copies.disputed(census.originals, census.labels) | as_listed
    if not kept.all():
        named = copies.in_words(copies.families(census.originals, census.names, ~kept))
        if not kept.any():
            raise InputError(
                f"Every picture of {samples.label} is filed under two people: {named}."
            )
        left_out = counted(int((~kept).sum()), "image")
        notes.append(f"Left out {left_out}, as one picture under two people: {named}")
        census = only(census, kept)
    seen = list(compress(reading.fingerprints, kept))
    state = "".join(seen).encode() + census.labels.tobytes() + census.groups.tobytes()
    digest = xxhash.xxh3_128_hexdigest(state)
    marks = np.array([xxhash.xxh3_64_intdigest(x.encode()) if x else 0 for x in seen], np.uint64)
    pixels = {
        colour: x.keeping(kept, f"{digest} {x.shape}", salted(marks, str(x.shape)))
        for colour, x in reading.pixels.items()
    }
    shown = str(Size(*pixels[colours[0]].shape[1::-1])) if colours else ""
    portable = isinstance(faces.images, ImageFiles) and faces.images.portable
    photos = Photos(faces.images, digest, portable, marks, np.flatnonzero(kept))
    census = replace(census, size=shown, notes=tuple(notes), digest=digest)
    return Loaded(census, pixels, faces.train, photos, np.flatnonzero(kept), reading=reading)


def unread(samples: Samples) -> Loaded:
    """For vectors, which need no picture. So only a name that is listed twice shows a copy."""
    census, faces, every = samples.census, samples.listed, np.arange(len(samples))
    state = xxhash.xxh3_128(utf8("\n".join(census.names)))
    state.update(census.labels.tobytes() + census.groups.tobytes())
    if faces.templates is not None and len(set(census.names)) < len(census):
        shots = list(zip(census.names, census.labels.tolist(), strict=True))
        census = replace(census, originals=copies.exact_copies(shots))
    vectors = None
    if samples.are_vectors:
        vectors = Vectors(np.asarray(faces.images), every, samples.label).without_failures()
        state.update(vectors.content.encode())
    census = replace(census, digest=state.hexdigest())
    return Loaded(census, {}, faces.train, kept=every, vectors=vectors)
