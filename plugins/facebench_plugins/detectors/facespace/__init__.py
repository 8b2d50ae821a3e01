"""The face finder of eigenface courses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from facebench import Array, Detector, Size, Skip, parameter
from facebench.errors import counted
from facebench.images import resize, to_grey
from facebench.linalg import flatten, principal_axes, unit_rows
from facebench.scanning import Level, add_heat, peaks, pyramid, scales_for, suppress
from facebench_plugins.detectors.facespace import scores
from facebench_plugins.detectors.hog.clutter import clutter

_WINDOW_PIXELS = 600
_PEAKS_A_LEVEL = 300
# The threshold lets this many boxes through in a picture of synthetic clutter.
_CLUTTER_ALARMS = 3


@dataclass(frozen=True)
class FaceSpace(Detector):
    """Distance from face space, at every position and scale.

    Turk and Pentland, "Eigenfaces for recognition", J. Cognitive Neuroscience 3(1), 1991.
    """

    size: Size | None = parameter(None, "the window: by default 600 pixels, shaped like the crops")
    components: int = parameter(1, "eigenfaces; more also reconstruct more clutter", low=0)
    weighting: scores.Weighting = parameter(
        "unit", "unit standardises windows; variance is error x distance from mean / variance"
    )
    contrast: int = parameter(
        2, "radius within which contrast is levelled; 0 is off", low=0, high=50
    )
    surround: int = parameter(0, "radius of a centre-surround filter; 0 is off", low=0, high=50)
    skin: float = parameter(0.05, "weight of skin colour, in colour photos", low=0, high=100)
    step: float = parameter(1.15, "ratio between neighbouring scales", low=1.01, high=2)

    def __post_init__(self) -> None:
        if self.size and not 4 <= min(self.size) <= max(self.size) <= 200:
            raise ValueError("each side of size must be from 4 to 200")

    @property
    def colour(self) -> bool:  # type: ignore[override]
        return self.skin > 0

    def fit(self, faces: Sequence[Array]) -> "Scanner":
        window = self.size or _shaped_like(faces)
        crops = np.array([resize(to_grey(face), window) for face in faces])
        rows = flatten(np.array([scores.levelled(crop, self.contrast) for crop in crops], float))
        if self.weighting == "unit":
            rows = unit_rows(rows - rows.mean(axis=1, keepdims=True))
        pca = principal_axes(rows, max(self.components, 1))
        if len(pca.axes) < self.components:
            raise Skip(
                f"it needs {counted(self.components, 'eigenface')}, "
                f"and the {counted(len(faces), 'crop')} give only {len(pca.axes)}"
            )
        kernels = np.vstack([pca.mean, pca.axes[: self.components]]).astype(np.float32)
        space = scores.Space(kernels.reshape(-1, *crops.shape[1:]), self.weighting, self.contrast)
        scanner = Scanner(self, space, window)
        alarms = scanner.find(clutter(np.random.default_rng(0)))[:_CLUTTER_ALARMS, 4]
        return replace(scanner, threshold=float(alarms[-1]))


@dataclass(frozen=True)
class AsTaught(FaceSpace):
    """`facespace` as courses teach it, with none of its refinements."""

    size: Size | None = parameter(Size(25, 25), "the window")
    components: int = parameter(10, "eigenfaces", low=0)
    weighting: scores.Weighting = parameter("variance", "as for facespace")
    contrast: int = parameter(0, "as for facespace", low=0, high=50)
    skin: float = parameter(0.0, "as for facespace", low=0, high=100)


def _shaped_like(faces: Sequence[Array]) -> Size:
    aspect = np.median([face.shape[1] / face.shape[0] for face in faces]).clip(0.25, 4)
    return Size(round((_WINDOW_PIXELS * aspect) ** 0.5), round((_WINDOW_PIXELS / aspect) ** 0.5))


@dataclass(frozen=True)
class Scanner:
    settings: FaceSpace
    space: scores.Space
    window: Size
    threshold: float = -np.inf

    def find(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        found = [np.empty((0, 5))]
        for level, values in self.score_maps(image, scales):
            y, x = peaks(values)
            heights = values[y, x]
            best = np.argpartition(-heights, min(_PEAKS_A_LEVEL, len(x) - 1))[:_PEAKS_A_LEVEL]
            found.append(level.boxes(x[best], y[best], self.window, heights[best]))
        return suppress(np.concatenate(found))

    def heatmap(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        heat = np.full(image.shape[:2], -np.inf, np.float32)
        for level, values in self.score_maps(image, scales):
            add_heat(heat, level, values, (self.window.width / 2, self.window.height / 2))
        return heat

    def score_maps(
        self, image: Array, scales: Sequence[float] | None = None
    ) -> Iterator[tuple[Level, Array]]:
        """Each level of the pyramid, with the score of the window at each top left corner."""
        settings = self.settings
        if scales is None:
            scales = scales_for(image.shape, self.window, settings.step)
        # A grey photograph says nothing about skin, for or against.
        tinted = image.ndim == 3 and (image[..., 0] != image[..., 2]).any()
        skin = scores.skin_mask(image) if settings.skin and tinted else None
        for level in pyramid(to_grey(image), scales, self.window):
            values = self.space.scores(level.pixels)
            if settings.surround:
                values = scores.centre_surround(values, settings.surround)
            if skin is not None:
                mask = resize(skin, level.pixels.shape[::-1])
                values += settings.skin * scores.skin_scores(mask, *self.window)
            yield level, values
