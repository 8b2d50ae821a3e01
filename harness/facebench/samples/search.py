"""A fitted detector behind a guard: it gets pixels as promised, and its answers are checked."""

import math
from dataclasses import dataclass

import numpy as np
import xxhash

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.detectors import Finder, FindsLandmarks, MapsHeat
from facebench.contracts.frames import Landmarks
from facebench.errors import InputError, blame
from facebench.images import fingerprint, resize, to_colour, to_grey, to_unit
from facebench.registry.specs import Spec
from facebench.samples.pixels import Photos
from facebench.samples.table import Samples

# A larger photograph is shrunk to this before the search, unless the user sets the scales.
USUAL_PIXELS = 2_000_000
MOST_SEARCHED_PIXELS = 26_000_000
MOST_SCALES = 500
MOST_BOXES = 10_000


@dataclass(frozen=True)
class FaceSizes:
    """Which sizes of face to look for. With neither field, the search chooses."""

    scales: tuple[float, ...] | None = None  # factors by which the photograph is resized
    min_face: float | None = None  # the width of the smallest box, in the photograph's pixels

    def __post_init__(self) -> None:
        if self.scales is not None and self.min_face is not None:
            raise InputError("Give --scale or --min-face, not both.")
        if self.min_face is not None and not 1 <= self.min_face < math.inf:
            raise InputError(f"--min-face is a width in pixels, at least 1, not {self.min_face:g}.")
        if self.scales is None:
            return
        if not 0 < len(self.scales) <= MOST_SCALES:
            raise InputError(f"Give 1 to {MOST_SCALES} scales, not {len(self.scales):,}.")
        if not all(0 < scale < math.inf for scale in self.scales):
            raise InputError("A scale is a factor above 0: at 0.5, the photo is half its size.")


AUTOMATIC = FaceSizes()


@dataclass(frozen=True, eq=False)
class Search:
    """Photographs are (h, w) or (h, w, 3) in any stored form, and boxes are in their pixels."""

    detector: Spec
    finder: Finder
    window: tuple[float, float]
    threshold: float

    def candidates(self, photo: Array, sizes: FaceSizes = AUTOMATIC) -> Array:
        """Rows of x, y, width, height and score, best first, also those below the threshold."""
        if self.obstacle(photo, sizes):
            return np.empty((0, 5))
        image = self._prepared(photo, sizes)
        with blame(self.detector.label, "find"):
            found = _checked_boxes(self.finder.find(image, sizes.scales), image)
        across, down = photo.shape[1] / image.shape[1], photo.shape[0] / image.shape[0]
        found = found * (across, down, across, down, 1)
        if sizes.min_face:  # The margin is for the rounding of sizes to whole pixels.
            found = found[found[:, 2] >= 0.95 * sizes.min_face]
        return found[np.argsort(-found[:, 4], kind="stable")]

    def faces(self, photo: Array, sizes: FaceSizes = AUTOMATIC, mark: int | None = None) -> Array:
        """The best `mark` candidates, or else those that reach the threshold."""
        return self.chosen(self.candidates(photo, sizes), mark)

    def chosen(self, found: Array, mark: int | None = None) -> Array:
        return found[found[:, 4] >= self.threshold] if mark is None else found[:mark]

    def landmarks(self, photo: Array, box: Array) -> Landmarks:
        """Of one of its faces. Empty if the detector gives only boxes."""
        if not isinstance(self.finder, FindsLandmarks):
            return {}
        with blame(self.detector.label, "landmarks"):
            given = self.finder.landmarks(_as_promised(photo, self.detector), box)
            found = {str(name): (float(x), float(y)) for name, (x, y) in given.items()}
            if not np.isfinite([*found.values()]).all() or len({*found.values()}) == 1 < len(found):
                raise ValueError("it returned NaN or infinite landmarks, or all in one place")
        return found

    @property
    def maps_heat(self) -> bool:
        return isinstance(self.finder, MapsHeat)

    def heatmap(self, photo: Array, sizes: FaceSizes = AUTOMATIC) -> Array:
        """The best score at each place, or -inf. It is smaller than a photo that was shrunk."""
        assert isinstance(self.finder, MapsHeat)
        if self.obstacle(photo, sizes):
            return np.full((1, 1), -np.inf)
        image = self._prepared(photo, sizes)
        with blame(self.detector.label, "heatmap"):
            heat = np.asarray(self.finder.heatmap(image, sizes.scales), np.float32)
            if heat.shape != image.shape[:2] or not (heat < np.inf).all():
                raise ValueError(f"it must return scores or -inf, of shape {image.shape[:2]}")
        return heat

    def zoom(self, photo: Array, sizes: FaceSizes) -> float:
        """The largest factor by which the photograph is resized for the search."""
        if sizes.scales:
            return max(sizes.scales)
        if sizes.min_face:
            return self.window[0] / sizes.min_face
        return min(1, math.sqrt(USUAL_PIXELS / (photo.shape[0] * photo.shape[1])))

    def obstacle(self, photo: Array, sizes: FaceSizes = AUTOMATIC) -> str:
        """Why no face can be found in this photograph, or nothing."""
        (height, width), zoom = photo.shape[:2], self.zoom(photo, sizes)
        if round(width * zoom) < self.window[0] or round(height * zoom) < self.window[1]:
            least = "x".join(f"{side / zoom:.0f}" for side in self.window)
            return f"at {width}x{height} it is smaller than the least face looked for, {least}"
        if (photo[0] == photo[0, 0]).all() and (photo == photo[0]).all():
            return "it is blank"
        return ""

    def _prepared(self, photo: Array, sizes: FaceSizes) -> Array:
        (height, width), zoom = photo.shape[:2], self.zoom(photo, sizes)
        if width * height * zoom**2 > MOST_SEARCHED_PIXELS:
            raise InputError(
                f"A search of a {width}x{height} photo at scale {zoom:.3g} covers more than "
                f"{MOST_SEARCHED_PIXELS / 1e6:.0f} megapixels. Raise --min-face, or lower --scale."
            )
        size = None if sizes.scales else (round(width * zoom), round(height * zoom))
        return _as_promised(photo, self.detector, size)


def crops_of(faces: Spec) -> Photos:
    """The images of a dataset, each at its own size, for a detector to learn from."""
    samples = Samples(faces)
    crops = [samples.image(at) for at in range(len(samples))]
    return Photos(crops, xxhash.xxh3_128_hexdigest("".join(map(fingerprint, crops)).encode()), True)


def is_pretrained(detector: Spec) -> bool:
    """Whether it has `pretrained()`, which gives a finder when the user names no crops."""
    return callable(getattr(detector.plugin, "pretrained", None))


def fit_detector(detector: Spec, crops: Photos | None) -> Search:
    """With no crops, its pretrained state. Raises its `Skip`, or a `PluginError` that names it."""
    given = None if crops is None else [_as_promised(crop, detector) for crop in crops.images]
    with blame(detector.label, "fit"):
        finder = detector.plugin.pretrained() if given is None else detector.plugin.fit(given)
        if lacking := [
            name for name in ("find", "window", "threshold") if not hasattr(finder, name)
        ]:
            raise TypeError(f"it must return a finder, and this has no {' or '.join(lacking)}")
        (width, height), threshold = map(float, finder.window), float(finder.threshold)
        if not (0 < width < math.inf and 0 < height < math.inf) or math.isnan(threshold):
            raise ValueError("the window must have a size, and the threshold must be a number")
    return Search(detector, finder, (width, height), threshold)


def _as_promised(pixels: Array, detector: Spec, size: tuple[int, int] | None = None) -> Array:
    colour = getattr(detector.plugin, "colour", False)
    pixels = resize(pixels if colour else to_grey(pixels), size or pixels.shape[1::-1])
    return read_only(to_unit(to_colour(pixels) if colour else pixels))


def _checked_boxes(answer: object, image: Array) -> Array:
    found = np.asarray(answer, float)
    if found.shape == (0,):
        return np.empty((0, 5))
    if found.ndim != 2 or found.shape[1] != 5:
        raise ValueError(f"it must return rows of x, y, width, height, score, not {found.shape}")
    if len(found) > MOST_BOXES:
        raise ValueError(f"it returned {len(found):,} boxes: the limit is {MOST_BOXES:,} a photo")
    if not np.isfinite(found).all():
        raise ValueError("it returned NaN or infinite values")
    if (found[:, 2:4] <= 0).any() or outside(found, image).any():
        raise ValueError("it returned a box that is empty, or outside the photo")
    return found


def outside(boxes: Array, image: Array) -> Array:
    """A mask of the boxes that share no pixel with the image."""
    corners, sides = boxes[:, :2], boxes[:, 2:4]
    return np.any((corners >= image.shape[1::-1]) | (corners + sides <= 0), axis=1)
