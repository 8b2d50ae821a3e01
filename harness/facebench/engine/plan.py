"""From cells to jobs: those that share work, in the parts that workers share out."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from facebench.engine.workspace import pipeline_key
from facebench.errors import InputError
from facebench.io.cache import Cache
from facebench.options import Execution, Experiment
from facebench.samples.labels import grouped
from facebench.tasks.task import Item, Job, PlannedCell, Task

MOST_CELLS = 100_000


def plan_cells(task: Task, experiment: Experiment, cache: Cache | None) -> list[PlannedCell]:
    cells = list(islice(task.plan(experiment, cache), MOST_CELLS + 1))
    if len(cells) > MOST_CELLS:
        raise InputError(f"The options have over {MOST_CELLS:,} combinations, which is the limit.")
    return cells


def plan_jobs(
    task: Task, cells: Mapping[int, PlannedCell], seed: int, execution: Execution
) -> list[Job]:
    """Put cells together where they can share a Gram matrix, a fit or a draw of noise."""

    def shared_work(at: int) -> tuple[object, ...]:
        cell = cells[at]
        return cell.split, cell.training, at if execution.timed else task.shared_work(cell.method)

    jobs = []
    # Those that see the same images follow each other, and so share the work on those images.
    for alike in grouped(
        cells,
        lambda at: pipeline_key(cells[at].images.key, cells[at].framing, cells[at].preprocess),
    ).values():
        for members in grouped(alike, shared_work).values():
            first = cells[members[0]]
            items = tuple(Item(at, cells[at].method, cells[at].perturb) for at in members)
            training = first.training.key if first.training else None
            jobs.append(
                Job(
                    task,
                    items,
                    first.split,
                    first.images.key,
                    training,
                    first.preprocess,
                    seed,
                    execution.keep_scores,
                    execution.timed,
                    first.framing,
                )
            )
    return jobs


def shared_out(jobs: Sequence[Job], workers: int) -> list[Job]:
    """Cut the jobs that would leave workers idle at the end into a part for each worker."""
    whole = len(jobs) - len(jobs) % workers
    return [*jobs[:whole], *(part for job in jobs[whole:] for part in _parts(job, workers))]


def _parts(job: Job, count: int) -> list[Job]:
    by_perturb = list(grouped(job.items, lambda item: item.perturb).values())
    if len(by_perturb) % count == 0 or len(by_perturb) > 4 * count:
        dealt = (itertools.chain(*by_perturb[at::count]) for at in range(count))
        return [replace(job, items=tuple(items)) for items in dealt]
    rounds = job.split.rounds
    count = min(count, max(len(rounds), *(len(each.fold.probes) for each in rounds)))
    return [replace(job, share=(at, count)) for at in range(count)]
