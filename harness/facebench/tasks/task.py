"""What a task gives the engine, and what it gets from it."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, PluginError, Skip
from facebench.io.cache import Cache
from facebench.options import Experiment
from facebench.registry.specs import Chain, Spec
from facebench.results.run import Scoring, Status
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Images
from facebench.samples.splits import Round, Split

if TYPE_CHECKING:
    from facebench.samples.alignment.subjects import Framing

# What ends a cell without ending the run.
STOPS = (Skip, PluginError, InputError)

Arrays = Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class PlannedCell:
    labels: dict[str, str]
    split: Split
    images: Images
    method: Spec
    preprocess: Chain = ()
    perturb: Chain = ()
    training: Images | None = None  # if the method is fitted on other images than these
    framing: "Framing | None" = None  # if `images` are photographs, in which faces must be found
    stopped: "Outcome | None" = None  # if it is known already that it cannot be run


@dataclass(frozen=True, eq=False)
class Item:
    """A cell within a job."""

    cell: int  # its place in the plan
    method: Spec
    perturb: Chain


@dataclass(frozen=True)
class Job:
    """Cells that are evaluated together. It names its images, and so is cheap to send."""

    task: "Task"
    items: tuple[Item, ...]
    split: Split
    images: str
    training: str | None
    preprocess: Chain
    seed: int
    keep_scores: bool
    timed: bool
    framing: "Framing | None" = None
    share: tuple[int, int] = (0, 1)  # which of how many parts of the folds or probes to do

    def rounds(self) -> Sequence[Round]:
        """This job's part of the work: some of the folds or, if those are few, of their probes."""
        (part, parts), rounds = self.share, self.split.rounds
        if len(rounds) >= parts:
            return rounds[part::parts]
        return [
            replace(each, fold=replace(each.fold, probes=probes))
            for each in rounds
            if len(probes := np.array_split(each.fold.probes, parts)[part])
        ]


class Costs:
    """What a job spends, for the cells that are timed."""

    def __init__(self) -> None:
        self.fit_seconds, self.template_bytes = 0.0, math.nan

    @contextmanager
    def fitting(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.fit_seconds += time.perf_counter() - started

    def arrays(self) -> Arrays:
        return (
            {"costs": np.array([self.fit_seconds, self.template_bytes])} if self.fit_seconds else {}
        )


class Work(NamedTuple):
    """A job, where it is being done."""

    job: Job
    pipeline: Pipeline
    training: Pipeline | None
    progress: Callable[[float], None]  # told the share of the job that is done
    costs: Costs

    def undivided(self) -> "Work":
        """With all the folds and probes, for a task that shares out something else."""
        return self._replace(job=replace(self.job, share=(0, 1)))

    def progress_of(self, item: Item) -> Callable[[float], None]:
        """What is told the share of one cell, where cells are done one after another."""
        items = self.job.items
        return lambda share: self.progress((items.index(item) + share) / len(items))


@dataclass(frozen=True, eq=False)
class Outcome:
    """What evaluating a cell, or a part of it, yields."""

    arrays: Arrays = field(default_factory=dict)
    seconds: float | None = None
    status: Status = "ok"
    reason: str = ""
    code: str = ""  # the fingerprint of the plugins that ran; empty if it must not be cached

    @classmethod
    def stopped(cls, error: Exception) -> "Outcome":
        return cls(status="skipped" if isinstance(error, Skip) else "failed", reason=str(error))

    @classmethod
    def joined(cls, parts: "Sequence[Outcome]") -> "Outcome":
        """The parts' arrays end to end, unless one has stopped."""
        if stopped := [part for part in parts if part.status != "ok"]:
            return min(stopped, key=lambda part: part.status)
        if len(parts) == 1:
            return parts[0]
        names = dict.fromkeys(name for part in parts for name in part.arrays)
        arrays = {
            x: _end_to_end([part.arrays[x] for part in parts if x in part.arrays]) for x in names
        }
        return cls(arrays, code=parts[0].code if len({part.code for part in parts}) == 1 else "")


def _end_to_end(arrays: Sequence[Array]) -> Array:
    # As raw bytes, which NumPy copies far faster than records field by field.
    raw = f"V{arrays[0].itemsize}" if arrays[0].dtype.names else arrays[0].dtype
    return np.concatenate([array.view(raw) for array in arrays]).view(arrays[0].dtype)


class Task(Scoring, ABC):
    """A question that methods are asked. The engine caches, spreads, times and saves the work."""

    @abstractmethod
    def plan(self, experiment: Experiment, cache: Cache | None) -> Iterator[PlannedCell]:
        """Load and split every dataset, so that bad input is refused before any cell is run."""

    def shared_work(self, method: Spec) -> object:
        """Equal for the methods that gain from being evaluated together."""
        return method

    def embeddings(
        self, cell: PlannedCell, pipeline: Pipeline, training: Pipeline | None = None
    ) -> Arrays:
        raise InputError("Only `run` and `verify` have embeddings.")

    @abstractmethod
    def evaluate(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        """Yield each cell's outcome on the job's rounds, as soon as it is finished."""

    @abstractmethod
    def ordered(self, arrays: Arrays) -> Arrays:
        """A cell's arrays in one order, however its work was cut. It may raise `PluginError`."""
