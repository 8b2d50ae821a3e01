"""Detectors: settings are fitted on face crops into a finder, which scans photographs.

Crops and photographs are read-only float32 in 0..1: (h, w), or (h, w, 3) for a detector whose
`colour` is true. A box is x, y, width and height in pixels, from the top left corner of the
photograph. `facebench.scanning` has the parts of a sliding-window search.
"""

import typing
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, runtime_checkable

from facebench.contracts.arrays import Array
from facebench.contracts.frames import Landmarks


class Finder(typing.Protocol):
    @property
    def window(self) -> tuple[float, float]:
        """The width and height of a box that is found at scale 1.

        Callers set the smallest face by it: they shrink a large photograph before the search.
        """

    @property
    def threshold(self) -> float:
        """The least score that counts as a face when nobody says how many faces there are."""

    def find(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        """(n, 5): x, y, width, height and score. Higher is better, and the best comes first.

        Overlaps are suppressed, and boxes are framed like the crops unless the detector says
        otherwise. Include candidates below `threshold`: they are the tail of the precision-recall
        curve. `scales` are factors by which to resize the image before scanning it with the
        window; None leaves them to the finder. An image that is too small gives no rows.
        """


@runtime_checkable
class MapsHeat(typing.Protocol):
    """A finder that scores every place."""

    def heatmap(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        """(h, w): the best score of a window centred on each pixel, or -inf if there is none."""


@runtime_checkable
class FindsLandmarks(typing.Protocol):
    """A finder that can tell where the parts of a face are, by which the face is then aligned."""

    def landmarks(self, image: Array, box: Array) -> Landmarks:
        """Those of the face in `box`, which is like a row of `find`, in the pixels of `image`."""


class Detector(ABC):
    """A way to find faces.

    If it has a method `pretrained()`, that gives the finder unless the user names crops.
    """

    # Ask for (h, w, 3) RGB crops and photographs.
    colour: ClassVar[bool] = False

    @abstractmethod
    def fit(self, faces: Sequence[Array]) -> Finder:
        """Learn from crops of faces, which may differ in size. `Skip` if that cannot be done."""


@dataclass(frozen=True)
class Scenes:
    """Photographs in which every face is marked. `images` are as in `Faces`."""

    images: Array | Sequence[Array]
    # For each image, boxes (k, 4), or landmarks (k, points, 2) that begin with the two eyes.
    faces: Sequence[Array]
    names: Sequence[str] | None = None  # for messages and reports; never absolute paths
    groups: Sequence[str] | None = None  # the part of the set that each image belongs to
    ignored: Sequence[Array] | None = None  # boxes that need not be found, and are no false alarm
    title: str = ""
    notes: Sequence[str] = ()  # what a reader of the results must know
