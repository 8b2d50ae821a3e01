"""`facebench.identify`: who is in a picture, by a saved face space."""

import math
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.errors import InputError, unknown
from facebench.images import read_image, stored_form
from facebench.io.writing import Writer, named_in
from facebench.registry.discovery import Registry
from facebench.samples.labels import spelt_as_in
from facebench.sheets import save_picture
from facebench.spaces.answers import Answer, Answers
from facebench.spaces.crops import is_blank
from facebench.spaces.space import FaceSpace
from facebench.workflows.destinations import Destination
from facebench.workflows.options import alternatives, listed_pictures, unless_none
from facebench.workflows.spaces import open_space, own_detector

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
    output: str | Path | None = None,
    plugin: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Answers:
    """Rank the enrolled people for each crop, or with `find` for each face of each photograph.

    `pictures` is a file, a folder, an array, or a list of these. `output` is a folder for the
    searched photographs, with their names drawn in. The other options are those of the command.
    """
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be a distance, not {threshold}.")
    registry, sources = Registry(alternatives(plugin)), list(dict(_sources(pictures)).items())
    fitted, calibration, notes = open_space(Path(space), registry, recognizer, preprocess)
    if fitted.method.frame:
        if faces is not None:
            raise InputError(f"The faces in {space} were cut without --faces. Leave it out.")
        detector = own_detector(registry, fitted.method, Path(space), unless_none(detector)).plugin
    searches = find or fitted.method.frame
    if not searches and any(given is not None for given in (detector, faces, min_face)):
        raise InputError("--detector, --faces and --min-face are for --find, which is not given.")
    people = fitted.crops.people
    if claim is not None and (claim := spelt_as_in(people, claim)) not in people:
        raise unknown("person", claim, people)
    near_miss = calibration.near_miss if threshold is None else None
    if threshold is None and (threshold := calibration.threshold) is None:
        if claim is not None:
            raise InputError(f"{calibration.describe()[0]} Give one with --threshold.")
        notes += [f"{calibration.describe()[0]} Each face gets the nearest name."]

    cut = (
        _finder(fitted, find, registry, detector, faces, min_face)
        if searches
        else _whole(fitted.crops.size)
    )
    files = [source for _, source in sources if isinstance(source, Path)]
    if output is not None:
        if not searches or len(files) < len(sources):
            raise InputError(f"A folder such as {output} is for files that --find has searched.")
        folder = Destination(Path(output), [Path(x) for x in alternatives(pictures)], files)
        writer = Writer(named_in([Path(space), files, detector, faces, recognizer, plugin]))
        writer.claim((path for (path,) in folder.files.values()), folder.kind)
    places, crops = [], []
    for done, (name, source) in enumerate(sources, 1):
        picture = stored_form(read_image(source), name) if isinstance(source, Path) else source
        cuts, remark = cut(picture)
        places += [(name, box) for box, _ in cuts]
        crops += [fitted.as_crop(pixels) for _, pixels in cuts]
        notes += [f"{name}: {remark}."] if remark else []
        if progress:
            progress(done, len(sources))

    answers = []
    for (name, box), crop, distances in zip(places, crops, fitted.distances(crops), strict=True):
        ranking = {people[at]: float(distances[at]) for at in np.argsort(distances, kind="stable")}
        limit = math.inf if threshold is None else threshold
        wider = -math.inf if near_miss is None else near_miss
        if is_blank(crop):
            limit = wider = -math.inf
            notes.append(f"{name}: it is blank, so it is nobody.")
        answers.append(Answer(name, box, crop, ranking, limit, claim, wider))
    found = Answers(fitted, threshold, answers, top, notes, dict(sources) if searches else {})
    if output is not None:
        for file, (path,) in folder.files.items():
            save_picture(found.marked(file.as_posix()), path, folder.signature(path, file, ""))
        folder.remove_stale(writer, files, [path for (path,) in folder.files.values()])
    return found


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
    space: FaceSpace,
    every: bool,
    registry: Registry,
    detector: Any,
    faces: Any,
    min_face: float | None,
) -> Cutter:
    """It cuts `every` face, or the one that the photograph is of, as the enrolled ones were cut."""
    from facebench.samples.alignment.subjects import Subject, main_face
    from facebench.samples.search import FaceSizes
    from facebench.scanning import crop
    from facebench.spaces.framing import framing, reframed
    from facebench.workflows.find import fit_finder

    sizes, frame = FaceSizes(min_face=min_face), space.method.frame
    search = fit_finder(detector, faces, registry)
    usual = None if frame else framing(search, space.crops[space.crops.enrolled])

    def cut(photo: Array) -> Any:
        count = len(boxes := search.faces(photo, sizes))
        if frame:
            boxes = boxes if every else main_face(boxes, photo)
            faces = [(x[:4], Subject.at(x, search, photo).crop(photo, frame)) for x in boxes]
        else:
            assert usual is not None
            faces = [(box := reframed(x, usual), crop(photo, box.tolist())) for x in boxes]
        found = sorted(
            ((tuple(map(round, x.tolist())), face) for x, face in faces), key=itemgetter(0)
        )
        if found:
            return found, f"it has {count} faces. Add --find to name all" * (count > len(found))
        why = search.obstacle(photo, sizes)
        return found, "no face was found" + (f", because {why}" if why else "")

    return cut
