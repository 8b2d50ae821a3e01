"""`facebench.run`: identification."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from facebench.engine.run import Execution, run_experiment
from facebench.registry.discovery import Registry, one_command
from facebench.results.identification import Identification
from facebench.workflows.options import alternatives, experiment, recipe


def run(
    recognizer: Any = None,
    dataset: Any = None,
    *,
    train: Any = None,
    test: Any = None,
    size: Any = None,
    protocol: Any = None,
    preprocess: Any = None,
    perturb: Any = None,
    seed: int = 0,
    repeats: int = 1,
    keep_scores: bool = False,
    timed: bool = False,
    plugin: Any = None,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    cache: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> Identification:
    """Compare recognizers at identifying people. The options are those of `facebench run`.

    Each takes a spec such as "eigen:components=9,30", a plugin object, or a list of these to
    compare. A tuple of steps is a chain. `dataset` also takes `Faces` or `(images, subjects)`.
    With `keep_scores`, each cell holds every distance, not only the top five. With `timed`, each
    runs alone and uncached, for the metric "time".

    Raises `InputError` for bad input. A cell that is skipped or fails says so in its status.
    """
    with one_command(timeout):
        registry = Registry(alternatives(plugin))
        planned = experiment(
            registry,
            recognizer=recognizer,
            dataset=dataset,
            train=train,
            test=test,
            size=size,
            protocol=protocol,
            preprocess=preprocess,
            perturb=perturb,
            seed=seed,
            repeats=repeats,
            keep_scores=keep_scores,
            timed=timed,
        )
    execution = Execution(jobs, scheduler, timeout, cache, registry.files, progress)
    results = run_experiment(planned, execution)
    return replace(results, recipe=recipe("run", planned, registry))
