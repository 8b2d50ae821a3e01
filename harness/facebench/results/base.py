"""What all results have in common, whether of `run`, `verify` or `detect`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from facebench.results.matrix import Entry, Table, pivot

if TYPE_CHECKING:
    from rich.console import RenderableType

Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """One combination of the options."""

    labels: dict[str, str]  # what was typed for each axis, such as {"recognizer": "fisher"}
    status: Status = "ok"
    reason: str = ""  # why it was skipped or failed
    seconds: float | None = None  # only where the cell was timed on its own


CellType = TypeVar("CellType", bound=Cell, covariant=True)


@dataclass(frozen=True, eq=False)
class Results(ABC, Generic[CellType]):
    """A finished run. Exporters and the terminal read it through `rows` and `tables`."""

    cells: Sequence[CellType]
    provenance: dict[str, Any] = field(default_factory=dict)

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """One record for each cell and probe group, as in the CSV."""

    @abstractmethod
    def entries(self) -> list[Entry]:
        """The figures of the matrix."""

    @abstractmethod
    def caption(self) -> str:
        """What the figures of the matrix are."""

    def tables(self) -> list[Table]:
        """The matrix: one table for each set of probes."""
        return pivot(self.entries(), self.caption())

    @property
    def succeeded(self) -> bool:
        """False if a cell failed, or if all were skipped."""
        statuses = {cell.status for cell in self.cells}
        return "ok" in statuses and "failed" not in statuses

    def __rich__(self) -> "RenderableType":
        from facebench.results.terminal import Matrix

        return Matrix(self.tables())

    def __repr__(self) -> str:
        from facebench.results.terminal import as_plain_text

        return as_plain_text(self.tables())
