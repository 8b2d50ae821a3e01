"""Running an experiment: take what the cache has, compute the rest, and store it as it comes."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from facebench.contracts.parameters import Size
from facebench.engine.plan import plan_cells, plan_jobs, shared_out
from facebench.engine.workspace import Executor, Finished, Progress, Workspace, steps_of
from facebench.errors import InputError, PluginError, counted, tell
from facebench.io.cache import Cache
from facebench.options import Execution, Experiment
from facebench.registry.fingerprint import Fingerprints
from facebench.registry.plugin_files import PluginFiles
from facebench.results.run import Cell, Run
from facebench.samples.pipeline import CellImages
from facebench.samples.vectors import Vectors
from facebench.tasks.task import Job, Outcome, PlannedCell, Task
from facebench.tasks.tuning import settled

MOST_JOBS = 256


def run_task(task: Task, experiment: Experiment, execution: Execution) -> Run[Any]:
    fingerprints = Fingerprints() if execution.cache and not execution.timed else None
    cache = Cache(fingerprints.edition) if fingerprints and fingerprints.edition else None
    outcomes: dict[int, Outcome] = {}
    with _stdout_guarded(), closing(_executor(execution, experiment, fingerprints)) as executor:
        planned = plan_cells(task, experiment, cache)

        def report(more: float = 0) -> None:
            if execution.progress:
                execution.progress(len(outcomes) + max(more, 0), len(planned))

        def key(cell: PlannedCell, code: str) -> object:
            images = (
                cell.images.key,
                cell.framing and cell.framing.key,
                cell.training and cell.training.key,
                cell.split.digest,
            )
            return (
                task.name,
                images,
                experiment.seed,
                execution.keep_scores,
                len(cell.perturb),
                code,
            )

        for at, cell in enumerate(planned):
            specs = steps_of(cell.framing, *cell.perturb, *cell.preprocess, cell.method)
            if cell.stopped:
                outcomes[at] = cell.stopped
            elif (
                cache
                and fingerprints
                and (code := fingerprints.of(specs))
                and (known := cache.get(key(cell, code)))
            ):
                outcomes[at] = Outcome(known)
        if recalled := sum(outcome.status == "ok" for outcome in outcomes.values()):
            tell(f"{recalled:,} of {counted(len(planned), 'result')} came from the cache.")
        report()
        to_do = {at: cell for at, cell in enumerate(planned) if at not in outcomes}
        jobs = plan_jobs(task, to_do, experiment.seed, execution)
        jobs = shared_out(jobs, 1 if execution.timed else executor.workers)
        for at, outcome in _computed(task, to_do, jobs, executor, report):
            if cache and outcome.code and outcome.status == "ok":
                cache.put(key(planned[at], outcome.code), outcome.arrays)
            outcomes[at] = outcome
            report()
    if cache:
        cache.prune()
    # It makes the pictures that a report shows, and the embeddings that a file holds.
    again = executor if isinstance(executor, Workspace) else Workspace(fingerprints)
    cells = [_cell(task, x, outcomes[at], again, experiment.seed) for at, x in enumerate(planned)]
    return Run(
        task, cells, {"digests": {x.labels["dataset"]: x.split.census.digest for x in planned}}
    )


def _computed(
    task: Task,
    cells: Mapping[int, PlannedCell],
    jobs: Sequence[Job],
    executor: Executor,
    progress: Progress,
) -> Finished:
    expected = Counter(item.cell for job in jobs for item in job.items)
    parts: dict[int, list[Outcome]] = {at: [] for at in cells}
    images = {x.key: x for cell in cells.values() for x in (cell.images, cell.training) if x}
    for at, part in executor.run(jobs, images, progress):
        parts[at].append(part)
        if len(parts[at]) == expected[at]:
            whole = Outcome.joined(parts.pop(at))
            try:
                yield at, replace(whole, arrays=whole.arrays and task.ordered(whole.arrays))
            except PluginError as error:
                yield (
                    at,
                    Outcome(status="failed", reason=f"{cells[at].method.label} failed: {error}"),
                )


def _cell(
    task: Task, planned: PlannedCell, outcome: Outcome, workspace: Workspace, seed: int
) -> Cell:
    pipelines = [
        workspace.pipeline(images, planned.framing, planned.preprocess, seed)
        for images in (planned.images, planned.training)
        if images is not None
    ]
    winners = outcome.arrays["chosen"][:, 1].tolist() if "chosen" in outcome.arrays else []
    chosen = [planned.method.choices[at] for at in winners]
    are_vectors = isinstance(planned.images, Vectors)
    cell = task.cell(
        labels=planned.labels,
        split=planned.split,
        status=outcome.status,
        reason=outcome.reason,
        seconds=outcome.seconds,
        arrays={**outcome.arrays, **planned.split.arrays} if outcome.status == "ok" else {},
        images=None
        if are_vectors
        else CellImages(pipelines[0], planned.perturb, planned.split.templates),
        embeddings=partial(
            task.embeddings,
            replace(planned, method=chosen[0]) if len(set(chosen)) == 1 else planned,
            *pipelines,
        ),
        chosen=tuple(spec.label for spec in chosen),
    )
    if cell.status == "skipped" and planned.framing:
        return replace(cell, reason=f"{cell.reason} (photographs with no face are left out)")
    if cell.status != "ok":
        return cell
    label = planned.method.label
    framing = planned.framing
    whose = f"{label} after {framing.detector.label}" if framing else label
    remarks = [f"{whose}: {failures}."] if (failures := cell.failures()) else []
    if chosen:
        cell, of_tuning = settled(cell, planned.method.choices)
        remarks += of_tuning
    if framing and (size := str(Size(*framing.frame.size))) != cell.labels["size"]:
        remarks.append(f"{label} takes crops of its own, at {size}.")
    if are_vectors and (copies := cell.exact_matches()):
        remarks.append(
            f"{label}: two vectors of one person are equal in {counted(copies, 'comparison')}. "
            "If those come from copies of one picture, they flatter the figures."
        )
    if planned.method.third_party and cell.looks_reversed():
        remarks.append(
            f"{label} is far worse than chance, so its scores look reversed: they look like "
            "similarities. Return distances, where lower is closer."
        )
    return replace(cell, reason=" ".join(remarks)) if remarks else cell


def _executor(
    execution: Execution, experiment: Experiment, fingerprints: Fingerprints | None
) -> Executor:
    if not 1 <= execution.jobs <= MOST_JOBS:
        raise InputError(f"--jobs must be from 1 to {MOST_JOBS}, not {execution.jobs}.")
    if execution.scheduler and execution.jobs > 1:
        raise InputError("Give --jobs or --scheduler, not both.")
    if execution.jobs == 1 and not (execution.scheduler or execution.timeout):
        return Workspace(fingerprints)
    from facebench.engine.cluster import Cluster
    from facebench.engine.workers import Processes, Setup

    loaded = PluginFiles.latest.files if PluginFiles.latest else {}
    files = {origin: file for origin, file in loaded.items() if file in experiment.plugin}
    setup = Setup(files, fingerprints is not None, execution.timeout)
    if execution.scheduler:
        return Cluster(setup, execution.scheduler)
    # A timed cell has the cores to itself.
    return Processes(setup, 1 if execution.timed else execution.jobs)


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
