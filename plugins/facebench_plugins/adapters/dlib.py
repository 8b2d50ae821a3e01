"""dlib's face detector, landmarks and network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from facebench import Array, Detector, Embedder, Frame, InputError, parameter
from facebench.contracts.frames import Landmarks
from facebench.errors import require
from facebench.images import resize, to_colour
from facebench_plugins.adapters.files import stamp

_SHAPE = "shape_predictor_5_face_landmarks.dat"
_NETWORK = "dlib_face_recognition_resnet_model_v1.dat"
_SOURCE = (
    f"Download {_SHAPE}.bz2 and {_NETWORK}.bz2 from dlib.net/files, unpack both into one folder, "
    "and name it as dlib:models=FOLDER"
)
_HELP = "the folder of dlib's two model files, from dlib.net/files"

# dlib's five points in its order, and where `get_face_chip` puts them in a unit square.
_POINTS = {
    "right_eye_outer": (0.8595674595992, 0.2134981538014),
    "right_eye_inner": (0.6460604764104, 0.2289674387677),
    "left_eye_outer": (0.1205750620789, 0.2137274526848),
    "left_eye_inner": (0.3340850613712, 0.2290642403242),
    "nose_base": (0.4901123135679, 0.6277975316475),
}
_CHIP, _PADDING = 150, 0.25
_BOX = 73  # the side of the smallest box: the detector's window of 80, less its border
_STEP = 1.2  # between the levels of its pyramid
_LOWEST = -1.0  # the score at which candidates end


@dataclass(frozen=True)
class DlibDetector(Detector):
    """dlib's ready-trained HOG detector, with five landmarks. It ignores the crops.

    King, "Max-margin object detection", 2015. The landmarks are by Kazemi and Sullivan, "One
    millisecond face alignment with an ensemble of regression trees", CVPR 2014.
    """

    models: Path | None = parameter(None, _HELP)
    upsample: int = parameter(0, "doublings of the photo, for faces under 73 pixels", low=0, high=3)

    colour = True
    threshold = 0.0

    def __post_init__(self) -> None:
        _file(self.models, _SHAPE)

    def fit(self, faces: Sequence[Array]) -> "DlibDetector":
        return self.pretrained()

    def pretrained(self) -> "DlibDetector":
        _dlib()
        return self

    @property
    def window(self) -> tuple[float, float]:
        return _BOX / 2**self.upsample, _BOX / 2**self.upsample

    def find(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        if scales is None:
            return self._scan(_bytes(image))
        # dlib makes its own pyramid, so only the two ends of the range can be honoured.
        size = np.rint(np.multiply(image.shape[1::-1], max(scales, default=0))).astype(int)
        if not size.all():
            return np.empty((0, 5))
        found = self._scan(resize(_bytes(image), tuple(size)))
        found[:, :4] *= np.tile(image.shape[1::-1] / size, 2)
        return found[found[:, 2] < _STEP * self.window[0] / min(scales)]

    def landmarks(self, image: Array, box: Array) -> Landmarks:
        x, y, width, height = (round(float(each)) for each in box[:4])
        place = _dlib().rectangle(x, y, x + width - 1, y + height - 1)
        shape = _model("shape_predictor", self.models, _SHAPE)(_bytes(image), place)
        return _named(np.array([(point.x, point.y) for point in shape.parts()]))

    def _scan(self, pixels: Array) -> Array:
        boxes, scores, _ = _frontal().run(pixels, self.upsample, _LOWEST)
        sides = [(box.left(), box.top(), box.width(), box.height()) for box in boxes]
        return np.column_stack([np.reshape(sides, (-1, 4)), scores]).astype(float)


@dataclass(frozen=True)
class DlibNetwork(Embedder):
    """dlib's ready-trained ResNet: 128 numbers, compared by L2. Use it with a --detector.

    King, "High quality face recognition with deep metric learning", 2017.
    """

    models: Path | None = parameter(None, _HELP)

    colour = True

    def __post_init__(self) -> None:
        _file(self.models, _NETWORK)
        _dlib()

    @property
    def frame(self) -> Frame:
        unit = (np.array(list(_POINTS.values())) + _PADDING) / (1 + 2 * _PADDING)
        # dlib measures these from the corner of the first pixel, and a frame from its centre.
        return Frame((_CHIP, _CHIP), _named(_CHIP * unit - 0.5))

    def embed(self, images: Array) -> Array:
        network = _model("face_recognition_model_v1", self.models, _NETWORK)
        chips = (to_colour(resize(_bytes(image), (_CHIP, _CHIP))) for image in images)
        return np.array([network.compute_face_descriptor(chip) for chip in chips], np.float32)


def _named(points: Array) -> Landmarks:
    """The five points by name, and the middle of each eye, which other plugins know."""
    eyes = points[:4].reshape(2, 2, 2).mean(axis=1)
    names = *_POINTS, "right_eye", "left_eye"
    return {n: (float(x), float(y)) for n, (x, y) in zip(names, [*points, *eyes], strict=True)}


def _bytes(image: Array) -> Array:
    return np.ascontiguousarray(np.rint(255 * image.clip(0, 1)), np.uint8)


def _dlib() -> Any:
    return require("dlib", "dlib", "The dlib plugin")


def _file(folder: Path | None, name: str) -> Path:
    if folder is None:
        raise InputError(f"dlib needs its models. {_SOURCE}")
    if not (path := Path(folder) / name).is_file():
        missing = f"file {path}" if Path(folder).is_dir() else f"folder {folder}"
        raise InputError(f"there is no {missing}. {_SOURCE}")
    return path


def _model(kind: str, folder: Path | None, name: str) -> Any:
    path = _file(folder, name)
    return _opened(kind, path.absolute(), stamp(path))


@lru_cache(maxsize=4)
def _opened(kind: str, path: Path, stamp: object) -> Any:
    try:
        return getattr(_dlib(), kind)(str(path))
    except (RuntimeError, UnicodeError, MemoryError) as error:
        raise InputError(f"{path} is damaged, or is still packed. {_SOURCE}") from error


@cache
def _frontal() -> Any:
    return _dlib().get_frontal_face_detector()
