"""`facebench.identify`: who is in a picture, by a saved face space."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.errors import InputError, unknown
from facebench.images import read_image, stored_form
from facebench.registry.discovery import Registry
from facebench.samples.labels import spelt_as_in
from facebench.spaces.answers import Answer, Answers
from facebench.spaces.crops import Crops, is_blank
from facebench.workflows.options import alternatives, listed_pictures
from facebench.workflows.spaces import open_space

# From a picture, to its faces with their boxes, and what the user should know of it.
Cutter = Callable[[Array], tuple[list[tuple[tuple[int, ...] | None, Array]], str]]

_MOST_STRETCH = 1.4


def identify(
    space: str | Path,
    pictures: Any,
    *,
    claim: str | None = None,
    find: bool = False,
    threshold: float | None = None,
    top: int = 3,
    detector: Any = None,
    faces: Any = None,
    min_face: float | None = None,
    recognizer: Any = None,
    preprocess: Any = None,
    plugin: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Answers:
    """Rank the enrolled people for each crop, or with `find` for each face of each photograph.

    `pictures` is a file, a folder, an array, or a list of these. The other options are those of
    `facebench identify`.
    """
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be a distance, not {threshold}.")
    if not find and any(given is not None for given in (detector, faces, min_face)):
        raise InputError("--detector, --faces and --min-face are for --find, which is not given.")
    registry, sources = Registry(alternatives(plugin)), list(_sources(pictures))
    fitted, calibration, notes = open_space(Path(space), registry, recognizer, preprocess)
    people = fitted.crops.people
    if claim is not None and (claim := spelt_as_in(people, claim)) not in people:
        raise unknown("person", claim, people)
    if threshold is None and (threshold := calibration.threshold) is None:
        if claim is not None:
            raise InputError(f"{calibration.describe()[0]} Give one with --threshold.")
        notes += [f"{calibration.describe()[0]} Each face gets the nearest name."]

    enrolled = fitted.crops[fitted.crops.enrolled]
    cut = _finder(enrolled, registry, detector, faces, min_face) if find else _whole(enrolled.size)
    places, crops = [], []
    for done, (name, source) in enumerate(sources, 1):
        picture = read_image(source) if isinstance(source, Path) else source
        found, remark = cut(picture)
        places += [(name, box) for box, _ in found]
        crops += [fitted.as_crop(pixels) for _, pixels in found]
        notes += [f"{name}: {remark}."] if remark else []
        if progress:
            progress(done, len(sources))

    answers = []
    for (name, box), crop, distances in zip(places, crops, fitted.distances(crops), strict=True):
        ranking = {people[at]: float(distances[at]) for at in np.argsort(distances, kind="stable")}
        limit = math.inf if threshold is None else threshold
        if is_blank(crop):
            limit = -math.inf
            notes.append(f"{name}: it is blank, so it is nobody.")
        answers.append(Answer(name, box, crop, ranking, limit, claim))
    photo = picture if find and len(sources) == 1 else None
    return Answers(fitted, threshold, answers, top, notes, photo)


def _sources(pictures: Any) -> Iterator[tuple[str, Path | Array]]:
    for number, given in enumerate(alternatives(pictures), 1):
        if isinstance(given, np.ndarray):
            yield f"image {number}", stored_form(given, f"image {number}")
        else:
            yield from ((file.as_posix(), file) for file in listed_pictures([Path(given)]))


def _whole(size: Size) -> Cutter:
    def cut(picture: Array) -> Any:
        own = Size(*picture.shape[1::-1])
        stretch = own.width / own.height * size.height / size.width
        remark = (
            f"at {own} it is not shaped like the enrolled crops, {size}. "
            "If it is a whole photograph, add --find"
        )
        return [(None, picture)], "" if 1 / _MOST_STRETCH < stretch < _MOST_STRETCH else remark

    return cut


def _finder(
    enrolled: Crops, registry: Registry, detector: Any, faces: Any, min_face: float | None
) -> Cutter:
    from facebench.samples.search import FaceSizes
    from facebench.scanning import crop
    from facebench.spaces.framing import framing, reframed
    from facebench.workflows.find import fit_finder

    sizes, search = FaceSizes(min_face=min_face), fit_finder(detector, faces, registry)
    usual = framing(search, enrolled)

    def cut(photo: Array) -> Any:
        boxes = sorted(reframed(box, usual).tolist() for box in search.faces(photo, sizes))
        found = [(tuple(map(round, box)), crop(photo, box)) for box in boxes]
        why = "" if found else search.obstacle(photo, sizes)
        return found, "" if found else "no face was found" + (f", because {why}" if why else "")

    return cut
