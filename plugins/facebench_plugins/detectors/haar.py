from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facebench import Array, Detector, InputError, parameter
from facebench.errors import require
from facebench.scanning import pyramid

# OpenCV merges boxes whose sides differ by less than this share of their size.
_SIMILAR = 0.2


@dataclass(frozen=True)
class Haar(Detector):
    """OpenCV's ready-trained cascade: the yardstick. It ignores the crops.

    Viola and Jones, "Rapid object detection using a boosted cascade of simple features", CVPR
    2001. The score is the number of windows that agree on a face.
    """

    cascade: Literal["alt2", "alt", "default"] = parameter("alt2", "which frontal-face cascade")
    step: float = parameter(1.1, "ratio between neighbouring scales", low=1.01, high=2)

    def fit(self, faces: Sequence[Array]) -> "Cascade":
        return self.pretrained()

    def pretrained(self) -> "Cascade":
        cv2 = require("cv2", "opencv", "The haar detector")
        folder = Path(cv2.__file__).parent / "data"
        file = folder / f"haarcascade_frontalface_{self.cascade}.xml"
        if not hasattr(cv2, "CascadeClassifier") or not file.is_file():
            raise InputError(
                f"This OpenCV ({cv2.__version__}) lacks Haar cascades. Uninstall it, then in the "
                'facebench folder run: pip install ".[opencv]"'
            )
        # From memory, because OpenCV cannot open a path with accents on Windows.
        storage = cv2.FileStorage(file.read_text("utf-8"), cv2.FILE_STORAGE_MEMORY)
        classifier = cv2.CascadeClassifier()
        classifier.read(storage.getFirstTopLevelNode())
        return Cascade(classifier, self.step, classifier.getOriginalWindowSize())


@dataclass(frozen=True)
class Cascade:
    classifier: Any
    step: float
    window: tuple[int, int]
    threshold: float = 4  # OpenCV's own default: more than three neighbours

    def find(self, image: Array, scales: Sequence[float] | None = None) -> Array:
        grey = np.rint(255 * image).astype(np.uint8)
        if scales is None:
            boxes, votes = self.classifier.detectMultiScale2(grey, self.step, minNeighbors=1)
        else:
            boxes, votes = self._at_scales(grey, scales)
        found = np.column_stack([np.reshape(boxes, (-1, 4)), np.ravel(votes)]).astype(float)
        # OpenCV's threads report in any order, so place settles ties.
        return found[np.lexsort((found[:, 0], found[:, 1], -found[:, 4]))]

    def _at_scales(self, grey: Array, scales: Sequence[float]) -> tuple[Any, Any]:
        import cv2

        windows = []
        for level in pyramid(grey, scales, self.window):
            hits = self.classifier.detectMultiScale(level.pixels, 2, 0, maxSize=self.window)
            x, y = np.reshape(hits, (-1, 4)).T[:2]
            windows += level.boxes(x, y, self.window, x)[:, :4].round().astype(int).tolist()
        return cv2.groupRectangles(windows, 1, _SIMILAR)
