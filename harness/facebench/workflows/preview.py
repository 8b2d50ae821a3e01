"""`facebench.preview`: a few faces as a recognizer would see them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError, unknown
from facebench.io.cache import Memo
from facebench.linalg import blocks
from facebench.registry.discovery import Registry
from facebench.registry.specs import Chain, resolve_chains, resolve_one
from facebench.samples.alignment.subjects import AlignedFaces, Framing, Subjects
from facebench.samples.alignment.warp import standard_frame
from facebench.samples.labels import grouped
from facebench.samples.loading import CROP_SIZE, load
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Images
from facebench.samples.splits import Split, make_split, roles, trainings
from facebench.samples.table import Samples
from facebench.sheets import BLUE, Tile, displayable, sheet
from facebench.workflows.options import (
    DEFAULT_PROTOCOL,
    alternatives,
    one_dataset,
    parse_size,
    unless_none,
)

MOST_TILES = 1_000
_COLUMNS, _SPLIT_COLUMNS = 8, 10


def preview(
    faces: str | Sequence[str] = (),
    dataset: Any = None,
    *,
    detector: Any = None,
    perturb: Any = None,
    preprocess: Any = None,
    size: Any = None,
    train: Any = None,
    count: int = 4,
    seed: int = 0,
    plugin: Any = None,
) -> Image.Image:
    """A sheet with a row for each face: the original, then each `perturb` with each `preprocess`.

    With a `detector`, those start from its crop, which is shown too.
    `faces` are names of images or people. Without them, `count` are spread over the dataset. The
    noise is that which `run` gives these images with the same `seed`.
    With `train`, it shows all the images of those people, each marked as for training or test.
    """
    if seed < 0 or count < 1:
        raise InputError(f"--seed is at least 0 and --count at least 1, not {seed} and {count}.")
    registry, detector = Registry(alternatives(plugin)), unless_none(detector)
    perturbs = resolve_chains(registry, "perturbation", alternatives(perturb, None))
    preprocesses = resolve_chains(registry, "preprocessor", alternatives(preprocess, None))
    names = [faces] if isinstance(faces, str) else faces
    if (tiles := (len(names) or count) * len(perturbs) * len(preprocesses)) > MOST_TILES:
        raise InputError(f"That is {tiles:,} pictures, and a preview holds {MOST_TILES:,}.")

    samples, size = Samples(one_dataset(registry, dataset)), parse_size(size)
    data = load(samples, size) if detector is None else load(samples, colours=())
    assert data.photos is not None
    census = data.census
    pixels: Images = data.pixels.get(False, data.photos)
    images = np.array([_named(census, name) for name in names] or _spread(census, count))
    if train is not None:
        if detector is not None or len(perturbs) > 1 or len(preprocesses) > 1:
            raise InputError(
                "With --train, give at most one --perturb and one --preprocess, and no --detector."
            )
        protocol = resolve_one(registry, "protocol", DEFAULT_PROTOCOL)
        split = make_split(
            census, protocol, trainings(str(train), data, protocol)[0][1], None, seed, 1
        )
        return _split_sheet(split, images, Pipeline(pixels, preprocesses[0], seed), perturbs[0])
    originals = [Tile(pixels[at][0], census.names[at.item()]) for at in images[:, None]]
    crops = []
    if detector is not None:
        size, spec = size or CROP_SIZE, resolve_one(registry, "detector", detector)
        framing = Framing(spec, one_dataset(registry, None), standard_frame(size), False)
        pixels = AlignedFaces(Subjects(data.photos, framing, Memo()), framing)
        found = zip(pixels[images], pixels.acquired(images), strict=True)
        crops = [[Tile(crop, spec.label if face else "no face found") for crop, face in found]]
        originals = [replace(x, pixels=_within(x.pixels, size)) for x in originals]
    changed = crops + [
        _tiles(Pipeline(pixels, second, seed).perturbed(images, first, 0), first + second)
        for first, second in product(perturbs, preprocesses)
        if first or second
    ]
    # A long sweep goes on below, and each part starts with the originals.
    rows = [
        row
        for part in blocks(max(len(changed), 1), _COLUMNS - 1)
        for row in zip(originals, *changed[part], strict=True)
    ]
    return sheet(rows, f"{census.title}, {census.size or size}")


def _split_sheet(split: Split, images: Array, pipeline: Pipeline, perturb: Chain) -> Image.Image:
    """Rows of each person's training images, which are framed, and then rows of their
    test images.
    """
    census, rows = split.census, []
    for person in dict.fromkeys(census.labels[images].tolist()):
        own = np.flatnonzero(census.labels == person)
        parts = dict(zip(own.tolist(), roles(split.rounds[0].fold, own), strict=True))
        for role, some in sorted(
            grouped(parts, parts.__getitem__).items(), key=lambda x: x[0] != "training"
        ):
            made = pipeline.perturbed(np.array(some), perturb if role == "test" else (), 0)
            label, frame = f"{census.people[person]}, {role}", BLUE if role == "training" else None
            tiles = [
                Tile(x, f"{census.names[at]}\n{label}", frame)
                for at, x in zip(some, made, strict=True)
            ]
            rows += [tiles[part] for part in blocks(len(tiles), _SPLIT_COLUMNS)]
    if (count := sum(map(len, rows))) > MOST_TILES:
        raise InputError(f"That is {count:,} pictures, and a preview holds {MOST_TILES:,}.")
    return sheet(rows, f"{census.title}, trained on {split.trained_on}")


def _within(photo: Array, size: tuple[int, int]) -> Array:
    """The whole of a photograph, on a tile of the crops' size."""
    return np.asarray(ImageOps.pad(Image.fromarray(displayable(photo)), size, color="white"))


def _tiles(batch: Array, steps: Chain) -> list[Tile]:
    label = "\n".join(step.label for step in steps)
    return [Tile(pixels, label) for pixels in batch]


def _named(census: Census, name: str) -> int:
    """An image, or a person's first."""
    if name in census.names:
        return census.names.index(name)
    if name in census.people:
        return int(np.argmax(census.labels == census.people.index(name)))
    raise unknown("person or image", name, [*census.people, *census.names])


def _spread(census: Census, count: int) -> list[int]:
    """Ever later images of ever later people, which shows a range of conditions."""
    chosen = []
    for at in range(count):
        own = np.flatnonzero(census.labels == at * len(census.people) // count)
        chosen.append(int(own[at * len(own) // count]))
    return list(dict.fromkeys(chosen))
