"""From what a dataset returns to one compact array of pixels and its census."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.datasets import Faces
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census
from facebench.errors import InputError, blame, listed
from facebench.files import natural_key
from facebench.images import resize, to_colour, to_grey, to_unit
from facebench.linalg import compact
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
        faces = dataset.plugin.load()
        if not isinstance(faces, Faces):
            raise InputError(f"{dataset.label} is not a set of labelled faces.")
        names = _names(faces, dataset.label)
        stacks, digests = _stack(faces, names, size or faces.size, colours, dataset.label)
    people, labels = _numbered(faces.subjects)
    group_names, groups = ((), 0 * labels) if faces.groups is None else _numbered(faces.groups)
    firsts: dict[bytes, int] = {}
    whole = xxhash.xxh3_128(b"".join([*digests, labels.tobytes(), groups.tobytes()]))
    census = Census(
        people=people,
        labels=labels,
        group_names=group_names,
        groups=groups,
        names=names,
        pictures=np.array([firsts.setdefault(digest, at) for at, digest in enumerate(digests)]),
        size=str(Size(*stacks[0].shape[2:0:-1])),
        title=faces.title or dataset.name,
        group_noun=faces.group_noun,
        notes=tuple(faces.notes),
        digest=whole.hexdigest(),
    )
    return [Loaded(census, read_only(stack), faces.train) for stack in stacks]


def _names(faces: Faces, label: str) -> tuple[str, ...]:
    count = len(faces.images)
    if not count:
        raise InputError(f"{label} holds no images.")
    for what in ("subjects", "groups", "names"):
        if (given := getattr(faces, what)) is not None and len(given) != count:
            raise InputError(f"{label} has {count} images but {len(given)} {what}.")
    if faces.names is None:
        return tuple(f"image {at}" for at in range(1, count + 1))
    return tuple(faces.names)


def _numbered(values: Array | Sequence[Any]) -> tuple[tuple[str, ...], Array]:
    texts = [str(value) for value in values]
    names = sorted(set(texts), key=natural_key)
    numbers = {name: number for number, name in enumerate(names)}
    return tuple(names), np.array([numbers[text] for text in texts], np.int32)


def _stack(
    faces: Faces,
    names: Sequence[str],
    size: tuple[int, int] | None,
    colours: Sequence[bool],
    label: str,
) -> tuple[list[Array], list[bytes]]:
    stacks: dict[bool, Array] = {}
    digests, sizes = [], []
    for at, given in enumerate(faces.images):
        image = _checked(np.asarray(given), f"{label}: {names[at]}")
        digests.append(xxhash.xxh3_128_digest(image.data, seed=image.shape[1]))
        sizes.append(size or image.shape[1::-1])
        if sizes[at] != sizes[0]:
            continue
        for colour in colours:
            form = resize((to_colour if colour else to_grey)(image), sizes[0])
            if colour not in stacks:
                stacks[colour] = _room_for(faces.images, form)
            if stacks[colour] is faces.images:
                continue
            if form.dtype != stacks[colour].dtype:
                stacks[colour], form = to_unit(stacks[colour]), to_unit(form)
            stacks[colour][at] = form
    if len(counts := Counter(sizes)) > 1:
        found = [
            f"{Size(*each)} ({count}, such as {names[sizes.index(each)]})"
            for each, count in counts.most_common()
        ]
        raise InputError(
            f"The images of {label} differ in size: {listed(found, 4)}. "
            f"Choose one for all, such as --size {Size(*counts.most_common(1)[0][0])}."
        )
    return [stacks[colour] for colour in colours], digests


def _room_for(images: Array | Sequence[Array], first: Array) -> Array:
    """An array for all images: their own if it is already in the stored form."""
    shape = (len(images), *first.shape)
    if isinstance(images, np.ndarray) and images.shape == shape and images.dtype == np.uint8:
        return images
    return np.zeros(shape, first.dtype)


def _checked(image: Array, name: str) -> Array:
    """One image in its most compact form, so that equal pictures have equal bytes."""
    if not image.size or not (image.ndim == 2 or image.shape[2:] == (3,)):
        raise InputError(f"{name} has shape {image.shape}; an image is (h, w) or (h, w, 3).")
    if image.dtype != np.uint8:
        if image.dtype != np.uint16 and not (image.min() >= 0 and image.max() <= 1):
            raise InputError(
                f"{name} holds {image.dtype} from {image.min():g} to {image.max():g}. "
                "Pass uint8, uint16, or floats in 0..1 (divide by 255)."
            )
        image = compact(to_unit(image) if image.dtype == np.uint16 else image.astype(np.float32))
    if image.ndim == 3 and all(np.array_equal(image[..., 0], image[..., at]) for at in (1, 2)):
        image = image[..., 0]
    return np.ascontiguousarray(image)
