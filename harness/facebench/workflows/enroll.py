"""`facebench.enroll`: saving a face space with its people, and adding to it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.parameters import Size
from facebench.errors import InputError, counted, listed, unknown
from facebench.io.cache import Memo
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from facebench.samples.alignment.subjects import AlignedFaces, Framing, Subjects
from facebench.samples.alignment.warp import standard_frame
from facebench.samples.labels import as_label, loosely, spelt_as_in
from facebench.samples.loading import CROP_SIZE, Loaded, load
from facebench.samples.table import Samples
from facebench.spaces.answers import UNKNOWN
from facebench.spaces.calibration import Calibration, Progress, calibrate
from facebench.spaces.crops import Crops, is_blank
from facebench.spaces.method import entry
from facebench.spaces.space import FaceSpace
from facebench.spaces.storage import read_space, write_space
from facebench.workflows.options import (
    alternatives,
    faces_in,
    one_dataset,
    parse_size,
    picture_of,
    unless_none,
)
from facebench.workflows.spaces import (
    ALL,
    EIGENFACES,
    chosen_images,
    new_method,
    open_space,
    own_detector,
    stored_method,
)

# On the course set it names two to three times as many people as eigenfaces, for as few strangers.
# Ahonen's radius of 2 also copes with faces that are smaller than the enrolled ones.
DEFAULT_RECOGNIZER = "lbph:radius=2"
DEFAULT_FALSE_ACCEPTS = 0.05
_LONGEST_DEFAULT_SIDE = 128
_SIZES_SAMPLED = 25
_MOST_STRETCH = 1.5
_CROP_FIRST = (
    "If they are whole photographs, first cut the faces out with facebench find --crop, or start "
    "a space with --detector hog."
)


@dataclass(frozen=True, eq=False)
class Enrolment:
    space: FaceSpace
    calibration: Calibration
    saved: bool  # False if nothing was asked but to look
    notes: list[str]

    @property
    def people(self) -> dict[str, int]:
        """Everyone who is enrolled, with their number of images."""
        crops = self.space.crops
        labels = crops.labelled(np.flatnonzero(crops.enrolled))[1]
        return dict(zip(crops.people, np.bincount(labels).tolist(), strict=True))


def enroll(
    space: str | Path,
    pictures: Any = None,
    *,
    dataset: Any = None,
    train: Any = None,
    name: str | None = None,
    name_from: str | None = None,
    remove: Any = None,
    detector: Any = None,
    recognizer: Any = None,
    preprocess: Any = None,
    size: Any = None,
    learn_from: Any = None,
    false_accepts: float | None = None,
    plugin: Any = None,
    progress: Progress | None = None,
) -> Enrolment:
    """Make the face space `space`, or add to it. The options are those of `facebench enroll`.

    Every change fits and calibrates it afresh from all its crops, so the order of additions does
    not matter. With nothing to change, it only tells who is enrolled.
    """
    path, registry = Path(space), Registry(alternatives(plugin))
    detector = unless_none(detector)
    if false_accepts is not None and not 0 < false_accepts < 1:
        raise InputError(f"--false-accepts is a share between 0 and 1, not {false_accepts:g}.")
    faces = _newcomers(registry, pictures, dataset, train, name, name_from)
    changes = (
        faces,
        remove or None,
        recognizer,
        preprocess,
        size,
        learn_from,
        false_accepts,
        detector,
    )
    if all(change is None for change in changes):
        opened, calibration, remarks = open_space(path, registry)
        return Enrolment(opened, calibration, False, remarks)

    stamp, wanted, notes = _stamp(path), parse_size(size), []
    if stamp is None and faces is not None:
        if path.suffix.lower() != ".npz":
            raise InputError(f"The first argument is the face space. Name it .npz, not {path}.")
        usual = DEFAULT_RECOGNIZER if learn_from is None else EIGENFACES
        method = new_method(registry, usual if recognizer is None else recognizer, preprocess)
        parts, learns_from_gallery, rate = [], True, DEFAULT_FALSE_ACCEPTS
        own = method.recognizer.plugin.frame
        if detector is not None:
            frame = own or standard_frame(wanted or CROP_SIZE)
            if wanted not in (None, tuple(frame.size)):
                raise InputError(f"{method.label} takes crops of its own size. Leave out --size.")
            named = entry(resolve_one(registry, "detector", detector))
            method = replace(method, detector=named, frame=frame)
            wanted = Size(*frame.size)
        elif own:
            notes.append(f"{method.label} expects aligned faces. For photographs, add --detector.")
        wanted = wanted or _default_size(faces)
    else:
        stored = read_space(path)
        method = stored_method(registry, stored, path, recognizer, preprocess)
        if detector is not None and not stored.detector:
            raise InputError(
                f"The faces in {path} were not cut by a detector, so new ones would not match "
                "them. Leave out --detector, or enroll everyone into a new file."
            )
        parts = [_without(stored.crops, alternatives(remove))]
        learns_from_gallery, rate = stored.learns_from_gallery, stored.calibration.false_accepts
        if wanted not in (None, stored.crops.size):
            raise InputError(f"{path} holds its faces at {stored.crops.size}. Leave out --size.")
        wanted = stored.crops.size

    def cropped(source: Faces, train: Any) -> Crops:
        samples = Samples(one_dataset(registry, source))
        data = load(samples, colours=()) if method.frame else load(samples, wanted, [method.colour])
        chosen = chosen_images(registry, data, ALL if train is None else train)[0]
        notes.extend(data.census.notes)
        if method.frame:
            finder, crops = (
                own_detector(registry, method, path, detector),
                one_dataset(registry, None),
            )
            framing = Framing(finder, crops, method.frame, method.colour)
            return _cut(data, np.flatnonzero(chosen), framing, notes, source is faces)
        width, height = _middling_sides(source)
        return Crops.of(data, height / width)[chosen]

    if learn_from is not None:
        parts = [part[part.enrolled].used(trained=False, enrolled=True) for part in parts]
        others = cropped(Samples(one_dataset(registry, learn_from)).faces, None)
        parts.append(others.used(trained=True, enrolled=False))
        learns_from_gallery = False
    if faces is not None:
        new = cropped(faces, train).used(trained=learns_from_gallery, enrolled=True)
        aspect = new.aspects[0]
        new, account = _admitted(new, parts)
        parts.append(new)
        notes[:0] = account
        if parts[:-1] and learn_from is None:
            _check_shaped_alike(aspect, parts[0], path)
        elif aspect < 1:
            notes.append(f"These pictures are wider than tall, unlike a face. {_CROP_FIRST}")
    crops = Crops.joined(parts).distinct()
    if not crops.enrolled.any() or not crops.trained.any():
        raise InputError(f"That would leave nobody in {path}, so nothing was written.")

    def unchanged() -> None:
        if _stamp(path) != stamp:
            raise InputError(f"{path} was changed meanwhile, and is kept. Run this again.")

    fitted = FaceSpace(method, crops)
    fitted.witness()  # A method that does not suit these faces stops here, before the long part.
    calibration = calibrate(fitted, false_accepts or rate, progress)
    write_space(path, fitted, calibration, learns_from_gallery, unchanged)
    return Enrolment(fitted, calibration, True, notes)


def _cut(data: Loaded, images: Array, framing: Framing, notes: list[str], everyone: bool) -> Crops:
    """The face of each of these photographs, as `run --detector` cuts it.

    With `everyone`, each person must have a face.
    """
    assert data.photos is not None
    aligned = AlignedFaces(Subjects(data.photos, framing, Memo()), framing)
    found, census = aligned.acquired(images), data.census
    people, names = np.array(census.people)[census.labels[images]], np.array(census.names)[images]
    if (lost := sorted(set(people) - set(people[found]))) and (everyone or not found.any()):
        raise InputError(
            f"{framing.detector.name} found no face in any picture of {listed(lost)}, so nothing "
            "was written. Add a clearer photograph, or leave them out."
        )
    if not found.all():
        notes.append(f"No face was found in ({(~found).sum():,}): {listed(names[~found], 3)}.")
    every, (width, height) = np.ones(found.sum(), bool), framing.frame.size
    aspects = np.full(len(every), height / width)
    return Crops(aligned[images[found]], people[found], names[found], every, every, aspects)


def _newcomers(
    registry: Registry,
    pictures: Any,
    dataset: Any,
    train: Any,
    name: str | None,
    name_from: str | None,
) -> Faces | None:
    paths = [Path(each) for each in alternatives(pictures)]
    if paths and dataset is not None:
        raise InputError("Give pictures or -d, not both.")
    if train is not None and dataset is None:
        raise InputError("--train chooses among the images of -d, which is not given.")
    if name is not None and (name_from or not name.strip()):
        raise InputError("Give either --name, with a name, or --name-from.")
    if not paths:
        if name or name_from:
            raise InputError("--name and --name-from are for pictures, and none is given.")
        return None if dataset is None else Samples(one_dataset(registry, dataset)).faces
    if name is None:
        return faces_in(paths, name_from)
    faces = faces_in(paths, "folder")
    return replace(faces, subjects=[name.strip()] * len(faces.images))


def _check_shaped_alike(aspect: float, present: Crops, path: Path) -> None:
    """One whole photograph among crops would drag the threshold down for everyone."""
    if (
        len(present.aspects)
        and not 1 / _MOST_STRETCH < aspect / np.median(present.aspects) < _MOST_STRETCH
    ):
        raise InputError(f"These pictures are not shaped like the crops in {path}. {_CROP_FIRST}")


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Tells whether another process has replaced the file, whose people would then be lost."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _middling_sides(faces: Faces) -> Array:
    """The median width and height of a sample."""
    sample = np.unique(np.linspace(0, len(faces.images) - 1, _SIZES_SAMPLED).astype(int))
    return np.median([picture_of(faces, at).shape[1::-1] for at in sample.tolist()], axis=0)


def _default_size(faces: Faces) -> Size:
    sides = _middling_sides(faces)
    sides *= min(1, _LONGEST_DEFAULT_SIDE / max(sides))
    return Size(*(max(round(side), 1) for side in sides))


def _without(crops: Crops, people: list[str]) -> Crops:
    people = [spelt_as_in(crops.people, person) for person in people]
    for person in people:
        if person not in crops.people:
            raise unknown("person", person, crops.people)
    return crops[~np.isin(crops.subjects, people)]


def _admitted(new: Crops, present: list[Crops]) -> tuple[Crops, list[str]]:
    """The new crops that are not blank, and an account of what they add."""
    if loosely(UNKNOWN) in map(loosely, new.people):
        raise InputError(f"Nobody can be named {UNKNOWN!r}, which is what strangers are called.")
    # A space from an earlier release may hold an accent as a character of its own.
    stored = {as_label(name): name for part in present for name in part.subjects.tolist()}
    new = replace(new, subjects=np.array([stored.get(name, name) for name in new.subjects]))
    spellings = {loosely(person): person for part in present for person in part.subjects.tolist()}
    for person in set(new.people).difference(*(part.subjects.tolist() for part in present)):
        if known := spellings.get(loosely(person)):
            raise InputError(f"The space has {known}. Spell {person} so, or name them apart.")
    blank = np.array([is_blank(pixels) for pixels in new.pixels])
    if lost := sorted(set(new.subjects) - set(new.subjects[~blank])):
        raise InputError(f"Every picture of {listed(lost)} is blank: {listed(new.names[blank])}.")
    after = Crops.joined([*present, new[~blank]]).distinct().enrolled.sum()
    added = after - sum(part.enrolled.sum() for part in present)
    copies = (~blank).sum() - added
    again = f", and passed over {copies:,} that it already had" if copies else ""
    notes = [f"Added {counted(added, 'image')}{again}."]
    if blank.any():
        notes.append(f"Passed over as blank ({blank.sum():,}): {listed(new.names[blank], 3)}.")
    return new[~blank], notes
