"""Exporters."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from facebench.results.base import Results


class Exporter(ABC):
    """An output format. `--format` picks it by name, and `-o` by extension."""

    extensions: ClassVar[tuple[str, ...]] = ()  # such as (".csv",)

    @abstractmethod
    def export(self, results: "Results[Any]") -> str | bytes:
        """The content of the file."""
