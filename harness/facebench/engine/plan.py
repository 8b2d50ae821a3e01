"""From the options of a run to its cells, and to the tasks that share work between them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from facebench.contracts.parameters import Size
from facebench.contracts.recognizers import FitsMany
from facebench.engine.loading import Loaded, load
from facebench.engine.splits import make_split, trainings
from facebench.errors import InputError
from facebench.results.identification import Split
from facebench.results.matrix import grouped
from facebench.specs import Chain, Spec, chain_label

MOST_CELLS = 100_000


@dataclass(frozen=True)
class Experiment:
    """The alternatives on each axis. Their product is the cells."""

    datasets: Sequence[Spec]
    sizes: Sequence[Size | None]
    protocols: Sequence[Spec]
    trains: Sequence[str | None]
    preprocess: Sequence[Chain]
    perturb: Sequence[Chain]
    recognizers: Sequence[Spec]
    test: str | None = None
    seed: int = 0
    repeats: int = 1
    keep_scores: bool = False
    timed: bool = False  # Each cell runs alone, sharing nothing, so that its time is its own.


@dataclass(frozen=True, eq=False)
class PlannedCell:
    labels: dict[str, str]
    data: Loaded
    split: Split
    preprocess: Chain
    perturb: Chain
    recognizer: Spec


@dataclass(frozen=True)
class Item:
    """A cell within a task."""

    cell: int  # its place in the plan
    recognizer: Spec
    perturb: Chain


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


def plan_cells(experiment: Experiment) -> list[PlannedCell]:
    """Load and split every dataset, so that bad input is refused before any cell is run."""
    cells = list(itertools.islice(_cells(experiment), MOST_CELLS + 1))
    if len(cells) > MOST_CELLS:
        raise InputError(f"The options give more than {MOST_CELLS:,} cells, which is the limit.")
    return cells


def _cells(experiment: Experiment) -> Iterator[PlannedCell]:
    colours = sorted({bool(spec.plugin.colour) for spec in experiment.recognizers})
    for dataset, size in itertools.product(experiment.datasets, experiment.sizes):
        forms = dict(zip(colours, load(dataset, size, colours), strict=True))
        data = forms[colours[0]]
        for protocol, train in itertools.product(experiment.protocols, experiment.trains):
            for label, training in trainings(train, data, protocol):
                split = make_split(
                    data.census,
                    protocol,
                    training,
                    experiment.test,
                    experiment.seed,
                    experiment.repeats,
                )
                for preprocess, perturb, recognizer in itertools.product(
                    experiment.preprocess, experiment.perturb, experiment.recognizers
                ):
                    labels = {
                        "dataset": dataset.label,
                        "size": data.census.size,
                        "protocol": protocol.label,
                        "train": label,
                        "preprocess": chain_label(preprocess),
                        "perturb": chain_label(perturb),
                        "recognizer": recognizer.label,
                    }
                    form = forms[bool(recognizer.plugin.colour)]
                    yield PlannedCell(labels, form, split, preprocess, perturb, recognizer)


def plan_tasks(cells: dict[int, PlannedCell], experiment: Experiment) -> list[Task]:
    """Put cells together where they can share a Gram matrix, a fit or a draw of noise."""

    def shared_work(index: int) -> tuple[object, ...]:
        cell = cells[index]
        plugin = cell.recognizer.plugin
        family = type(plugin) if isinstance(plugin, FitsMany) else cell.recognizer
        together = index if experiment.timed else "gram" if plugin.gram_only else family
        return cell.data, cell.split, cell.preprocess, together

    tasks = []
    for members in grouped(cells, shared_work).values():
        first = cells[members[0]]
        tasks.append(
            Task(
                tuple(Item(at, cells[at].recognizer, cells[at].perturb) for at in members),
                first.data.key,
                first.split,
                first.preprocess,
                experiment.seed,
                experiment.keep_scores,
                experiment.timed,
            )
        )
    return tasks
