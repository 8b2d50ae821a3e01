"""Doing jobs in this process. Every executor ends in `Workspace.work`, and nothing else differs."""

import time
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from facebench.registry.fingerprint import Fingerprints
from facebench.registry.specs import chain_label
from facebench.samples.labels import grouped
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Images
from facebench.tasks.task import STOPS, Item, Job, Outcome, Work

Finished = Iterator[tuple[int, Outcome]]  # a cell's place in the plan, and a part of its outcome
Progress = Callable[[float], None]  # told how many cells' worth of a job is done


class Executor(typing.Protocol):
    @property
    def workers(self) -> int: ...

    def run(
        self, jobs: Iterable[Job], images: Mapping[str, Images], progress: Progress
    ) -> Finished: ...

    def close(self) -> None: ...


class Workspace:
    """The serial executor, and the inside of every worker."""

    workers = 1

    def __init__(self, fingerprints: Fingerprints | None) -> None:
        self._fingerprints = fingerprints
        self._pipelines: dict[object, Pipeline] = {}

    def run(
        self, jobs: Iterable[Job], images: Mapping[str, Images], progress: Progress
    ) -> Finished:
        for job in jobs:
            yield from self.work(job, images, progress)

    def work(
        self, job: Job, images: Mapping[str, Images], progress: Progress | None = None
    ) -> Finished:
        """Evaluate a job, and stamp each outcome with the code that really produced it."""
        key = job.images, chain_label(job.preprocess)
        if key not in self._pipelines or job.timed:
            self._pipelines = {key: Pipeline(images[job.images], job.preprocess, job.seed)}
        training = Pipeline(images[job.training], job.preprocess) if job.training else None
        waiting = dict.fromkeys(job.items)

        def report(share: float) -> None:
            if progress:
                progress(share * len(job.items) - (len(job.items) - len(waiting)))

        def code(item: Item) -> str:
            specs = (*item.perturb, *job.preprocess, item.method)
            return self._fingerprints.of(specs) if self._fingerprints else ""

        for item in job.items:
            code(item)  # Read the files before the work, which may be long.
        started = time.perf_counter()
        for item, outcome in _outcomes(Work(job, self._pipelines[key], training, report)):
            del waiting[item]
            seconds = time.perf_counter() - started if job.timed else None
            yield item.cell, replace(outcome, seconds=seconds, code=code(item))

    def close(self) -> None:
        self._pipelines.clear()


def _outcomes(work: Work) -> Iterator[tuple[Item, Outcome]]:
    job, waiting = work.job, dict.fromkeys(work.job.items)
    try:
        for item, outcome in job.task.evaluate(work):
            del waiting[item]
            yield item, outcome
    except STOPS as error:
        # A step failed. If the cells have different perturbations, that may spare some.
        by_perturb = grouped(waiting, lambda item: item.perturb)
        if len(by_perturb) == 1:
            yield from ((item, Outcome.stopped(error)) for item in waiting)
        else:
            for items in by_perturb.values():
                yield from _outcomes(work._replace(job=replace(job, items=tuple(items))))
