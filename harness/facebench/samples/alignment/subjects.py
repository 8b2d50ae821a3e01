"""From photographs to aligned faces, by a detector. Each is found and cut when first wanted."""

import json
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.frames import Frame, Landmarks
from facebench.images import stored_form, to_colour, to_grey
from facebench.io.cache import Memo
from facebench.registry.specs import Spec
from facebench.samples.alignment.warp import Eyes, Warp, rounded
from facebench.samples.pixels import Images, Photos, Pixels, salted
from facebench.samples.search import Search, crops_of, fit_detector, is_pretrained

# Where the eyes usually lie in a detector's box: the share from its sides, and from its top.
_EYES_IN_A_BOX = 0.3, 0.38


@dataclass(frozen=True)
class Subject:
    """A face in a photograph."""

    box: tuple[float, float, float, float]
    landmarks: Landmarks

    @classmethod
    def at(cls, box: Array, search: Search, photo: Array) -> "Subject":
        return cls(tuple(box[:4].tolist()), search.landmarks(photo, box))

    def crop(self, photo: Array, frame: Frame) -> Array:
        return stored_form(rounded(self.warp(frame).crop(photo), photo.dtype), "a crop")

    def warp(self, frame: Frame) -> Warp:
        guessed = Eyes.within(*self.box, *_EYES_IN_A_BOX).landmarks
        for found in self.landmarks, guessed:
            if len(found.keys() & frame.landmarks.keys()) > 1:
                return Warp.fitted(frame, found)
        x, y, width, height = self.box
        step = width / frame.size[0]
        return Warp(frame.size, step, complex(x, y + (height - step * frame.size[1]) / 2))


def main_face(boxes: Array, photo: Array) -> Array:
    """The box whose width, less its distance from the centre of the photo, is greatest, if any."""
    offsets = boxes[:, :2] + boxes[:, 2:4] / 2 - np.divide(photo.shape[1::-1], 2)
    return boxes[np.argsort(np.hypot(*offsets.T) - boxes[:, 2], kind="stable")[:1]]


def subject_of(search: Search, photo: Array) -> Subject | None:
    """The face that a photograph is of."""
    boxes = main_face(search.faces(photo), photo)
    return Subject.at(boxes[0], search, photo) if len(boxes) else None


class Subjects:
    """One detector's answers on a set of photographs. They serve every frame."""

    def __init__(self, photos: Photos, framing: "Framing", memo: Memo) -> None:
        self.photos, self._framing, self._memo = photos, framing, memo
        self._found: dict[int, Subject | None] = {}

    @cached_property
    def _search(self) -> Search:
        return self._framing.search()

    def among(self, images: Array) -> list[Subject | None]:
        def searched(some: Array) -> Array:
            found = (subject_of(self._search, self.photos[at][0]) for at in some[:, None])
            return np.array([json.dumps(each and vars(each)) for each in found], "S")

        if new := [at for at in dict.fromkeys(images.tolist()) if at not in self._found]:
            for some, texts in self._memo.each(np.array(new), self.photos.marks, searched, 16):
                for at, fields in zip(some.tolist(), map(json.loads, texts), strict=True):
                    self._found[at] = fields and Subject(**fields)
        return [self._found[at] for at in images.tolist()]


@dataclass(frozen=True)
class Framing:
    """What a cell's photographs go through before they are perturbed."""

    detector: Spec
    faces: Spec  # the crops that it is fitted on, unless it is pretrained
    frame: Frame
    colour: bool

    def search(self) -> Search:
        crops = None if is_pretrained(self.detector) else crops_of(self.faces)
        return fit_detector(self.detector, crops)

    @property
    def key(self) -> str:
        """Of all but the plugins."""
        return repr((tuple(self.frame.size), sorted(self.frame.landmarks.items()), self.colour))


class AlignedFaces(Images):
    """`Images` of the faces in some photographs. One with no face gives a black image."""

    def __init__(self, subjects: Subjects, framing: Framing) -> None:
        self._subjects, self._framing = subjects, framing
        width, height = framing.frame.size
        self._blank = np.zeros((height, width, *[3] * framing.colour), np.uint8)
        self.key, self.values = f"{subjects.photos.key} {framing.key}", math.prod(self._blank.shape)
        self.marks = salted(subjects.photos.marks, framing.key)
        self._made = np.zeros(len(self), bool)

    def __len__(self) -> int:
        return len(self._subjects.photos)

    def acquired(self, images: Array) -> Array:
        return np.array([each is not None for each in self._subjects.among(images)], bool)

    @cached_property
    def _pixels(self) -> Pixels:
        return Pixels.blank(np.ones(len(self), bool), self._blank)

    def __getitem__(self, images: Array) -> Array:
        new = images[~self._made[images]]
        for at, subject in zip(new[:, None], self._subjects.among(new), strict=True):
            crop = self._blank
            if subject:
                crop = subject.crop(self._subjects.photos[at][0], self._framing.frame)
                crop = to_colour(crop) if self._framing.colour else to_grey(crop)
            self._pixels.put(at, crop[None])
            self._made[at] = True
        return self._pixels[images]
