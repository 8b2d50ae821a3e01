"""Running an experiment: take what the cache has, compute the rest, and store it as it comes."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import xxhash

from facebench.engine.cache import Cache
from facebench.engine.executors.workspace import Executor, Finished, Workspace
from facebench.engine.feed import CellPictures, Pipeline
from facebench.engine.outcomes import Outcome, merged
from facebench.engine.plan import Experiment, PlannedCell, plan_cells
from facebench.engine.provenance import provenance
from facebench.engine.spot_checks import similarities
from facebench.engine.tasks import plan_tasks, spread
from facebench.errors import InputError, counted, tell
from facebench.registry.fingerprint import Fingerprints, digest
from facebench.registry.plugin_files import PluginFiles
from facebench.results.identification import Identification, IdentificationCell, Split

MOST_JOBS = 256


@dataclass(frozen=True)
class Execution:
    """How a run is carried out. None of this changes its results."""

    jobs: int = 1
    scheduler: str | None = None
    timeout: float | None = None
    cache: bool = True
    plugin_files: tuple[Path, ...] = ()
    progress: Callable[[int, int], None] | None = None  # called with cells done, and in all

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= MOST_JOBS:
            raise InputError(f"--jobs must be from 1 to {MOST_JOBS}, not {self.jobs}.")
        if self.scheduler and self.jobs > 1:
            raise InputError("Give --jobs or --scheduler, not both.")


def run_experiment(experiment: Experiment, execution: Execution) -> Identification:
    fingerprints = Fingerprints() if execution.cache and not experiment.timed else None
    outcomes: dict[int, Outcome] = {}
    with (
        _stdout_guarded(),
        closing(_executor(execution, fingerprints, experiment.timed)) as executor,
    ):
        planned = plan_cells(experiment)
        report = execution.progress or (lambda done, total: None)
        report(0, len(planned))
        for at, outcome in _outcomes(planned, experiment, executor, fingerprints):
            outcomes[at] = outcome
            report(len(outcomes), len(planned))
    cells = [_cell(cell, outcomes[at], experiment.seed) for at, cell in enumerate(planned)]
    return Identification(cells, provenance(experiment, planned))


def _cell(cell: PlannedCell, outcome: Outcome, seed: int) -> IdentificationCell:
    made = IdentificationCell(
        labels=cell.labels,
        split=cell.split,
        status=outcome.status,
        reason=outcome.reason,
        seconds=outcome.seconds,
        trials=outcome.trials,
        scores=outcome.scores,
        pictures=CellPictures(Pipeline(cell.data.pixels, cell.preprocess, seed), cell.perturb),
    )
    if cell.recognizer.third_party and made.status == "ok" and made.looks_reversed():
        return replace(made, reason=similarities(cell.recognizer.label))
    return made


def _executor(execution: Execution, fingerprints: Fingerprints | None, timed: bool) -> Executor:
    if execution.jobs == 1 and not (execution.scheduler or execution.timeout):
        return Workspace(fingerprints)
    from facebench.engine.executors.cluster import Cluster
    from facebench.engine.executors.processes import Processes, Setup

    loaded = PluginFiles.latest.files if PluginFiles.latest else {}
    files = {origin: file for origin, file in loaded.items() if file in execution.plugin_files}
    setup = Setup(files, fingerprints is not None, execution.timeout)
    if execution.scheduler:
        return Cluster(setup, execution.scheduler)
    return Processes(setup, 1 if timed else execution.jobs)  # A timed cell has the cores to itself.


def _outcomes(
    planned: Sequence[PlannedCell],
    experiment: Experiment,
    executor: Executor,
    fingerprints: Fingerprints | None,
) -> Finished:
    store = Cache() if fingerprints else None
    split_digest = cache(_split_digest)

    def key(cell: PlannedCell, code: str) -> str:
        inputs = cell.data.key, split_digest(cell.split), experiment.seed, experiment.keep_scores
        return digest(inputs, len(cell.perturb), code)

    to_do = {}
    for at, cell in enumerate(planned):
        known = Outcome(status="failed", reason=cell.failure) if cell.failure else None
        if store and fingerprints and not known and (code := fingerprints.of(cell.specs)):
            known = store.get(key(cell, code))
        if known:
            yield at, known
        else:
            to_do[at] = cell
    if recalled := sum(not cell.failure for cell in planned) - len(to_do):
        tell(f"{recalled:,} of {counted(len(planned), 'cell')} came from the cache.")
    for at, outcome in _computed(to_do, experiment, executor):
        if store and outcome.code and outcome.status == "ok":
            store.put(key(planned[at], outcome.code), outcome)
        yield at, outcome
    if store:
        store.prune()


def _computed(
    cells: dict[int, PlannedCell], experiment: Experiment, executor: Executor
) -> Finished:
    tasks = spread(plan_tasks(cells, experiment), 1 if experiment.timed else executor.workers)
    expected = Counter(item.cell for task in tasks for item in task.items)
    parts: dict[int, list[Outcome]] = {at: [] for at in cells}
    for at, part in executor.run(tasks, {c.data.key: c.data.pixels for c in cells.values()}):
        parts[at].append(part)
        if len(parts[at]) == expected[at]:
            yield at, merged(parts.pop(at))


def _split_digest(split: Split) -> str:
    state = xxhash.xxh3_128()
    for each in split.rounds:
        indices = each.fold.train, each.fold.enrolled, each.fold.probes
        state.update(repr((each.number, each.repeats, [len(x) for x in indices])).encode())
        state.update(b"".join(x.tobytes() for x in indices))
    return state.hexdigest()


@contextmanager
def _stdout_guarded() -> Iterator[None]:
    """Send to stderr even what compiled code and child processes print."""
    if sys.__stdout__ is None:  # pythonw has none.
        yield
        return
    sys.__stdout__.flush()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        yield
    finally:
        with suppress(OSError):
            sys.__stdout__.flush()
        os.dup2(saved, 1)
        os.close(saved)
