"""Tasks: the cells that share work, and the parts that workers share out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from facebench.engine.plan import Experiment, PlannedCell
from facebench.registry.specs import Chain, Spec
from facebench.results.entries import grouped
from facebench.results.identification import Split


@dataclass(frozen=True, eq=False)
class Item:
    """A cell within a task."""

    cell: int  # its place in the plan
    recognizer: Spec
    perturb: Chain
    specs: tuple[Spec, ...]


@dataclass(frozen=True)
class Task:
    """Cells that are evaluated together. It names its pixels, and so is cheap to send."""

    items: tuple[Item, ...]
    pixels: str
    split: Split
    preprocess: Chain
    seed: int
    keep_scores: bool
    timed: bool
    share: tuple[int, int] = (0, 1)  # which of how many parts of the folds or probes to do


def plan_tasks(cells: dict[int, PlannedCell], experiment: Experiment) -> list[Task]:
    """Put cells together where they can share a Gram matrix, a fit or a draw of noise."""

    def shared_work(index: int) -> tuple[object, ...]:
        cell = cells[index]
        plugin = cell.recognizer.plugin
        family = type(plugin) if hasattr(plugin, "fit_many") else cell.recognizer
        together = index if experiment.timed else "gram" if plugin.gram_only else family
        return cell.data, cell.split, cell.preprocess, together

    tasks = []
    for members in grouped(cells, shared_work).values():
        first = cells[members[0]]
        tasks.append(
            Task(
                tuple(
                    Item(at, cells[at].recognizer, cells[at].perturb, cells[at].specs)
                    for at in members
                ),
                first.data.key,
                first.split,
                first.preprocess,
                experiment.seed,
                experiment.keep_scores,
                experiment.timed,
            )
        )
    return tasks


def spread(tasks: Sequence[Task], workers: int) -> list[Task]:
    """Cut the tasks that would leave workers idle at the end into a part for each worker."""
    whole = len(tasks) - len(tasks) % workers
    return [*tasks[:whole], *(part for task in tasks[whole:] for part in _parts(task, workers))]


def _parts(task: Task, count: int) -> list[Task]:
    by_perturb = list(grouped(task.items, lambda item: item.perturb).values())
    if len(by_perturb) % count == 0 or len(by_perturb) > 4 * count:
        dealt = (itertools.chain(*by_perturb[at::count]) for at in range(count))
        return [replace(task, items=tuple(items)) for items in dealt]
    rounds = task.split.rounds
    count = min(count, max(len(rounds), *(len(each.fold.probes) for each in rounds)))
    return [replace(task, share=(at, count)) for at in range(count)]
