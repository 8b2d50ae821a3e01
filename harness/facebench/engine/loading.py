"""From what a dataset returns to one compact array of pixels and its census."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array, read_only
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census
from facebench.engine.reading import Reading
from facebench.errors import InputError, blame, listed
from facebench.files import natural_key
from facebench.images import resize, to_colour, to_unit
from facebench.specs import Spec


@dataclass(frozen=True, eq=False)
class Loaded:
    census: Census
    pixels: Array  # (n, h, w) or (n, h, w, 3): uint8 where that is lossless, else float32
    default_train: str | None

    @property
    def key(self) -> str:
        """Tells these pixels from any others."""
        return f"{self.census.digest}-{'x'.join(map(str, self.pixels.shape))}"


def load(dataset: Spec, size: Size | None, colours: Sequence[bool] = (False,)) -> list[Loaded]:
    """Read a dataset once, into a grey or a colour array for each of `colours`."""
    with blame(dataset.label, "load"):
        reading = Reading(dataset)
        faces = reading.faces
        stacks = _stack(reading, size or faces.size, colours)
        if unreadable := reading.unreadable:
            first, *others = unreadable
            more = f" Nor can {listed(reading.names[at] for at in others)} be read."
            raise InputError(unreadable[first] + (more if others else ""))
        notes = [*faces.notes, *(faces.check(reading.prints) if faces.check else ())]
    if problem := reading.mislabelled() or (not (size or faces.size) and reading.unequal_sizes()):
        raise InputError(problem)
    people, labels = numbered(faces.subjects)
    group_names, groups = ((), 0 * labels) if faces.groups is None else numbered(faces.groups)
    whole = b"".join(["".join(reading.prints).encode(), labels.tobytes(), groups.tobytes()])
    census = Census(
        people=people,
        labels=labels,
        group_names=group_names,
        groups=groups,
        names=reading.names,
        pictures=reading.originals(),
        size=str(Size(*stacks[0].shape[2:0:-1])),
        title=faces.title or dataset.name,
        group_noun=faces.group_noun,
        notes=tuple(notes),
        digest=xxhash.xxh3_128_hexdigest(whole),
    )
    return [Loaded(census, read_only(stack), faces.train) for stack in stacks]


def numbered(values: Array | Sequence[Any]) -> tuple[tuple[str, ...], Array]:
    """The distinct values as text, in natural order, and each value's place among them."""
    texts = [str(value) for value in values]
    names = sorted(set(texts), key=natural_key)
    numbers = {name: number for number, name in enumerate(names)}
    return tuple(names), np.array([numbers[text] for text in texts], np.int32)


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
