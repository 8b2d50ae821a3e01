"""Exporters."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar


class Exporter(ABC):
    """An output format. `--format` picks it by name, and `-o` by extension."""

    extensions: ClassVar[tuple[str, ...]] = ()  # such as (".csv",)
    # Ask the run to keep every distance, and not only each probe's top five.
    needs_scores: ClassVar[bool] = False

    @abstractmethod
    def export(self, results: Any) -> str | bytes:
        """The content of the file: from `facebench.Results`, such as its `records()`."""

    def holds_faces(self, results: Any) -> bool:
        """Whether the file shows people. If so, the user is told."""
        return False
