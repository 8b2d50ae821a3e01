"""Running an experiment."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from facebench.engine.evaluate import evaluate
from facebench.engine.feed import CellPictures, Feed
from facebench.engine.plan import Experiment, plan_cells, plan_tasks
from facebench.engine.provenance import provenance
from facebench.results.identification import Identification, IdentificationCell


@dataclass(frozen=True)
class Execution:
    """How a run is carried out. None of this changes its results."""

    jobs: int = 1
    scheduler: str | None = None
    timeout: float | None = None
    cache: bool = True
    plugin_files: tuple[Path, ...] = ()
    progress: Callable[[int, int], None] | None = None  # called with cells done, and in all


def run_experiment(experiment: Experiment, execution: Execution) -> Identification:
    with redirect_stdout(sys.stderr):
        planned = plan_cells(experiment)
        pixels = {cell.data.key: cell.data.pixels for cell in planned}
        outcomes = {}
        for task in plan_tasks(dict(enumerate(planned)), experiment):
            for at, outcome in evaluate(
                task, Feed(pixels[task.pixels], task.preprocess, task.seed)
            ):
                outcomes[at] = outcome
                if execution.progress:
                    execution.progress(len(outcomes), len(planned))
    cells = [
        IdentificationCell(
            labels=cell.labels,
            split=cell.split,
            pictures=CellPictures(
                Feed(cell.data.pixels, cell.preprocess, experiment.seed), cell.perturb
            ),
            **vars(outcomes[at]),
        )
        for at, cell in enumerate(planned)
    ]
    return Identification(cells, provenance(experiment, planned))
