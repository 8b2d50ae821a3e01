"""The results of `run`: who each probe was taken for."""

import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.errors import counted
from facebench.results.base import Cell, Results
from facebench.results.matrix import POOLED, Entry


@dataclass(frozen=True, eq=False)
class Round:
    """A fold, and the repeats in which it comes up. It is fitted once for all of them."""

    fold: Fold
    number: int  # its place among the folds of a repeat
    repeats: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Split:
    census: Census
    rounds: tuple[Round, ...]
    trained_on: str
    groups: tuple[int, ...]  # those that hold probes, as indices into the census's names
    notes: tuple[str, ...] = ()

    def heading(self) -> tuple[str, ...]:
        census = self.census
        people = counted(len(census.people), "person", "people")
        return (
            f"{census.title}: {people}, {counted(len(census), 'image')} of {census.size}",
            f"Trained on {self.trained_on}",
            *census.notes,
            *self.notes,
        )


class Pictures(typing.Protocol):
    """A cell's images, by their index in the dataset, as its recognizer saw them."""

    def gallery(self, images: Array) -> Array: ...

    def probes(self, images: Array, repeat: int) -> Array: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class IdentificationCell(Cell):
    split: Split
    trials: Array  # of `metrics.trials.TRIAL`, by repeat, fold and image; empty unless ok
    # If asked for: (trials, people of the dataset) distances, NaN where a person is not enrolled.
    scores: Array | None = None
    pictures: Pictures | None = None

    def ranks_by_group(self) -> Iterator[tuple[str, Array]]:
        """The ranks of the probes of each group, then of all."""
        census, ranks = self.split.census, self.trials["rank"]
        groups = census.groups[self.trials["image"]]
        for group in self.split.groups:
            yield census.group_names[group], ranks[groups == group]
        yield POOLED, ranks


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Results[IdentificationCell]):
    def rows(self) -> list[dict[str, Any]]:
        return [row for cell in self.cells for row in self._rows_of(cell)]

    def _rows_of(self, cell: IdentificationCell) -> Iterator[dict[str, Any]]:
        ok = cell.status == "ok"
        for group, ranks in cell.ranks_by_group():
            probes, errors = int(np.count_nonzero(ranks)), int(np.count_nonzero(ranks > 1))
            yield {
                **cell.labels,
                "seed": self.provenance["seed"],
                "group": group,
                "status": cell.status,
                "probes": probes if ok else None,
                "errors": errors if ok else None,
                "error_rate": errors / probes if probes else None,
                "unenrolled": len(ranks) - probes if ok else None,
                "reason": cell.reason,
            }

    def caption(self) -> str:
        return "Error rate in % (errors)"

    def entries(self) -> list[Entry]:
        entries = []
        for cell in self.cells:
            rows = list(self._rows_of(cell))
            # The pool of a single group would only repeat it.
            for row in rows[:1] if len(cell.split.groups) == 1 else rows:
                rate = row["error_rate"]
                entries.append(
                    Entry(
                        labels={**cell.labels, "group": row["group"]},
                        heading=cell.split.heading(),
                        group_noun=cell.split.census.group_noun,
                        value=rate,
                        text="-" if rate is None else f"{100 * rate:.1f}",
                        detail="" if rate is None else str(row["errors"]),
                        probes=row["probes"],
                        status=cell.status,
                        reason=cell.reason,
                    )
                )
        return entries
