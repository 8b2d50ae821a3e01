"""Exporters."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from facebench.results.base import Results


class Exporter(ABC):
    """An output format. `--format` picks it by name, and `-o` by extension."""

    extensions: ClassVar[tuple[str, ...]] = ()  # such as (".csv",)
    # Ask the run to keep every distance, and not only each probe's top five.
    needs_scores: ClassVar[bool] = False

    @abstractmethod
    def export(self, results: "Results[Any]") -> str | bytes:
        """The content of the file: from `results.records()`, `tables()` or `charts()`."""

    def holds_faces(self, results: "Results[Any]") -> bool:
        """Whether the file shows people. If so, the user is told."""
        return False
