"""From what a dataset returns to one compact array of pixels and its census."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array, read_only
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census
from facebench.engine.reading import Reading
from facebench.errors import InputError, blame, counted, listed
from facebench.images import resize, to_colour, to_unit
from facebench.registry.specs import Spec
from facebench.samples import copies
from facebench.samples.labels import numbered


@dataclass(frozen=True, eq=False)
class Loaded:
    census: Census
    pixels: Array  # (n, h, w) or (n, h, w, 3): uint8 where that is lossless, else float32
    default_train: str | None

    @property
    def key(self) -> str:
        """Tells these pixels from any others."""
        return f"{self.census.digest}-{'x'.join(map(str, self.pixels.shape))}"


def load(
    dataset: Spec, size: Size | None, colours: Sequence[bool] = (False,), as_listed: bool = False
) -> list[Loaded]:
    """Read a dataset once, into a grey or a colour array for each of `colours`.

    A picture that is filed under two people is left out, unless the set is wanted `as_listed`.
    """
    with blame(dataset.label, "load"):
        reading = Reading(dataset)
        faces = reading.faces
        stacks = _stack(reading, size or faces.size, colours)
        if unreadable := reading.unreadable:
            first, *others = unreadable
            more = f" Nor can {listed(reading.names[at] for at in others)} be read."
            raise InputError(unreadable[first] + (more if others else ""))
        notes = [*faces.notes, *(faces.check(reading.prints) if faces.check else ())]
        originals = reading.exact_copies() if as_listed else reading.originals()
    if problem := not (size or faces.size) and reading.unequal_sizes():
        raise InputError(problem)
    kept = ~reading.disputed(originals) | as_listed
    if not kept.all():
        named = copies.in_words(copies.families(originals, reading.names, ~kept))
        if not kept.any():
            raise InputError(
                f"Every picture of {dataset.label} is filed under two people: {named}."
            )
        left_out = counted(int((~kept).sum()), "image")
        notes.append(f"Left out {left_out}, as one picture under two people: {named}")
        stacks, originals = [x[kept] for x in stacks], (np.cumsum(kept) - 1)[originals[kept]]
    names, prints = tuple(compress(reading.names, kept)), compress(reading.prints, kept)
    people, labels = numbered(list(compress(faces.subjects, kept)))
    group_names, groups = (
        ((), 0 * labels) if faces.groups is None else numbered(list(compress(faces.groups, kept)))
    )
    whole = b"".join(["".join(prints).encode(), labels.tobytes(), groups.tobytes()])
    census = Census(
        people=people,
        labels=labels,
        group_names=group_names,
        groups=groups,
        names=names,
        pictures=originals,
        size=str(Size(*stacks[0].shape[2:0:-1])),
        title=faces.title or dataset.name,
        group_noun=faces.group_noun,
        notes=tuple(notes),
        digest=xxhash.xxh3_128_hexdigest(whole),
    )
    return [Loaded(census, read_only(stack), faces.train) for stack in stacks]


def _stack(reading: Reading, size: tuple[int, int] | None, colours: Sequence[bool]) -> list[Array]:
    """Without a `size`, images unlike the first are left blank: the caller refuses them."""
    stacks: dict[bool, Array] = {}
    wanted = size
    for at, image, grey in reading:
        wanted = wanted or (image.shape[1], image.shape[0])
        if not size and image.shape[1::-1] != wanted:
            continue
        for colour in colours:
            if colour not in stacks:
                stacks[colour] = _room(reading, image, wanted, colour)
            if stacks[colour] is reading.faces.images:
                continue
            form = resize(to_colour(image) if colour else grey, wanted)
            if form.dtype != stacks[colour].dtype:
                stacks[colour], form = to_unit(stacks[colour]), to_unit(form)
            stacks[colour][at] = form
    return list(stacks.values())


def _room(reading: Reading, first: Array, size: tuple[int, int], colour: bool) -> Array:
    """An array for all images: their own if it is already in the stored form."""
    images = reading.faces.images
    shape = (len(images), size[1], size[0], *([3] if colour else []))
    if (
        isinstance(images, np.ndarray)
        and images.shape == shape
        and images.dtype == np.uint8
        and images.flags.c_contiguous
    ):
        return images
    holder, advice = f"At {Size(*size)}, {reading.label}", "Choose a smaller --size."
    limits.within(math.prod(shape) * first.itemsize, limits.MOST_SET_BYTES, "bytes", holder, advice)
    return np.zeros(shape, first.dtype)
