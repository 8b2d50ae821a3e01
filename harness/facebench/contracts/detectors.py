"""Detectors: settings are fitted on face crops into a finder, which scans photographs."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Sequence

from facebench.contracts.arrays import Array


class Finder(typing.Protocol):
    def find(self, image: Array) -> Array:
        """Rows of x, y, width, height and score; higher is more like a face."""


class Detector(ABC):
    """A way to find faces."""

    @abstractmethod
    def fit(self, faces: Sequence[Array]) -> Finder:
        """Learn from crops of faces."""
