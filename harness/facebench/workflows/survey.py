"""`facebench data check`: what a dataset holds, and everything that is wrong with it."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Dataset
from facebench.contracts.parameters import Size
from facebench.errors import InputError, blame, counted
from facebench.images import resize
from facebench.io.sources import MATRIX_SUFFIXES
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec
from facebench.samples import copies
from facebench.samples.labels import grouped, numbered
from facebench.samples.reading import Reading
from facebench.samples.table import Samples
from facebench.sheets import Tile, sheet
from facebench.workflows.options import datasets

if TYPE_CHECKING:
    from PIL import Image

_SHEET_PEOPLE, _SHEET_SHOTS, _SHEET_HEIGHT = 40, 12, 72
_COPY_FRAME = "#d55e00"


@dataclass(frozen=True)
class Survey:
    title: str
    images: int
    people: Counter[str]  # each with their number of images
    groups: Counter[str]
    sizes: Counter[str]
    notes: list[str]
    duplicates: list[list[str]]  # names of images that are copies of each other
    problems: list[str]  # faults in the data
    tiles: list[list[Tile]]
    pairs: Path | None = None  # the file of its own pairs

    def contact_sheet(self) -> "Image.Image":
        """A row a person. Duplicates are framed."""
        shown = sum(map(len, self.tiles))
        title = f"{self.title}: {shown:,} of {counted(self.images, 'image')}"
        return sheet(self.tiles, title, _SHEET_HEIGHT)


def check_data(dataset: Any, *, plugin: Any = None) -> Survey:
    """Read every image of a dataset, which may also be given as the path of a folder or file."""
    registry = Registry(plugin or ())
    named = {entry.name for entry in registry.entries("dataset")}
    if isinstance(dataset, str | os.PathLike) and dataset not in named and os.path.exists(dataset):  # noqa: PTH110
        kind = "mat" if str(dataset).lower().endswith(MATRIX_SUFFIXES) else "folder"
        dataset = f"{kind}:path={dataset}"
    spec, *more = datasets(registry, dataset)
    if more:
        raise InputError(f"{dataset} is a sweep of {len(more) + 1}, and this takes one dataset.")
    return survey(spec)


def survey(dataset: Spec) -> Survey:
    if isinstance(dataset.plugin, Dataset):
        with blame(dataset.label, "load"):
            dataset = replace(dataset, plugin=dataset.plugin.entire())
    samples = Samples(dataset, needs_people=False)
    faces, names, people, labels = (
        samples.faces,
        samples.names,
        samples.census.people,
        samples.census.labels,
    )
    reading = Reading(samples)
    by_person = grouped(range(len(labels)), labels.item)
    rows = [_spread(by_person[x], _SHEET_SHOTS) for x in _spread(sorted(by_person), _SHEET_PEOPLE)]
    originals, sizes = reading.originals(), reading.sizes()
    altered = reading.altered_copies(originals)
    notes, problems = list(faces.notes), [why for _, why in sorted(reading.unreadable.items())]
    try:
        with blame(dataset.label, "load"):
            notes += faces.check(reading.fingerprints) if faces.check else ()
    except InputError as error:
        problems.append(str(error))
    if faces.size:
        notes.append(f"A run resizes the images to {Size(*faces.size)}")
    elif reading.unequal_sizes():
        notes.append("The images differ in size, so a run needs --size")
    disputed = copies.disputed(originals, labels) & samples.census.named
    if disputed.any():
        filed = [f"{name} ({person})" for name, person in zip(names, samples.subjects, strict=True)]
        which = copies.in_words(copies.families(originals, filed, disputed))
        if (origin := getattr(dataset.plugin, "origin", None)) and origin.misfiled:
            notes.append(f"It is published with the same picture under two people: {which}")
        else:
            problems.append(
                f"{dataset.label} has the same picture under two people, and a run leaves both "
                f"out: {which}. Remove the one that is wrong."
            )
    told = [
        name + " (resized)" * (sizes[at] != sizes[originals[at]]) for at, name in enumerate(names)
    ]
    duplicates = copies.families(originals, told, ~disputed)
    duplicates += [[names[first], f"{names[second]} ({how})"] for first, second, how in altered]
    framed = {at for first, second, _ in altered for at in (first, second)}
    framed |= set(np.flatnonzero(np.bincount(originals)[originals] > 1).tolist())

    def tile(at: int) -> Tile:
        label = f"{people[labels[at]]}\n{names[at].rpartition('/')[2]}"
        return Tile(_thumbnail(samples.image(at)), label, _COPY_FRAME if at in framed else None)

    return Survey(
        title=faces.title,
        images=len(samples),
        people=_tally(samples.subjects if samples.census.named else ()),
        groups=_tally(() if faces.groups is None else faces.groups),
        sizes=Counter(filter(None, sizes)),
        notes=notes,
        duplicates=duplicates,
        problems=problems,
        tiles=[[tile(at) for at in row if sizes[at]] for row in rows],
        pairs=faces.pairs if isinstance(faces.pairs, Path) else None,
    )


def _tally(values: Any) -> Counter[str]:
    names, numbers = numbered(values)
    return Counter(dict(zip(names, np.bincount(numbers).tolist(), strict=True)))


def _spread(items: list[int], most: int) -> list[int]:
    """At most so many, evenly from first to last."""
    return [items[round(at)] for at in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _thumbnail(image: Array) -> Array:
    height, width = image.shape[:2]
    scale = min(_SHEET_HEIGHT / height, 1)
    size = min(max(round(width * scale), 1), 2 * _SHEET_HEIGHT), max(round(height * scale), 1)
    return resize(image, size)
