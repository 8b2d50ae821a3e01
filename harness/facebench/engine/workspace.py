"""Doing jobs in this process. Every executor ends in `Workspace.work`, and nothing else differs."""

import time
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from facebench.io.cache import Cache, Memo
from facebench.registry.fingerprint import Fingerprints
from facebench.registry.specs import Chain, Spec, chain_label
from facebench.samples.labels import grouped
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Images, Photos
from facebench.tasks.task import STOPS, Costs, Item, Job, Outcome, Work

if typing.TYPE_CHECKING:
    from facebench.samples.alignment.subjects import Framing, Subjects

Finished = Iterator[tuple[int, Outcome]]  # a cell's place in the plan, and a part of its outcome
Progress = Callable[[float], None]  # told how many cells' worth of a job is done


class Executor(typing.Protocol):
    @property
    def workers(self) -> int: ...

    def run(
        self, jobs: Iterable[Job], images: Mapping[str, Images], progress: Progress
    ) -> Finished: ...

    def close(self) -> None: ...


def pipeline_key(images: str, framing: "Framing | None", preprocess: Chain) -> object:
    return images, framing and (framing.detector.label, framing.key), chain_label(preprocess)


def steps_of(framing: "Framing | None", *others: Spec) -> Chain:
    """The plugins that an image goes through."""
    own = tuple(choice for spec in others for choice in spec.choices or [spec])
    return (framing.faces, framing.detector, *own) if framing else own


class Workspace:
    """The serial executor, and the inside of every worker."""

    workers = 1

    def __init__(self, fingerprints: Fingerprints | None) -> None:
        self._fingerprints = fingerprints
        self._pipelines: dict[object, Pipeline] = {}
        self._subjects: dict[object, Subjects] = {}
        self._left: dict[object, dict[object, Any]] = {}  # features that outlast `close`

    def run(
        self, jobs: Iterable[Job], images: Mapping[str, Images], progress: Progress
    ) -> Finished:
        for job in jobs:
            yield from self.work(job, images, progress)

    def work(
        self, job: Job, images: Mapping[str, Images], progress: Progress | None = None
    ) -> Finished:
        """Evaluate a job, and stamp each outcome with the code that really produced it."""
        key = pipeline_key(job.images, job.framing, job.preprocess)
        if key not in self._pipelines or job.timed:
            self._subjects = {} if job.timed else self._subjects
            self._pipelines = {
                key: self.pipeline(images[job.images], job.framing, job.preprocess, job.seed)
            }
        training = None
        if job.training:
            training = self.pipeline(images[job.training], job.framing, job.preprocess, job.seed)
        waiting = dict.fromkeys(job.items)

        def report(share: float) -> None:
            if progress:
                progress(share * len(job.items) - (len(job.items) - len(waiting)))

        def code(item: Item) -> str:
            specs = steps_of(job.framing, *item.perturb, *job.preprocess, item.method)
            return self._fingerprints.of(specs) if self._fingerprints else ""

        for item in job.items:
            code(item)  # Read the files before the work, which may be long.
        started = time.perf_counter()
        for item, outcome in _outcomes(
            Work(job, self._pipelines[key], training, report, costs := Costs())
        ):
            del waiting[item]
            seconds = time.perf_counter() - started if job.timed else None
            arrays = (
                {**outcome.arrays, **costs.arrays()}
                if job.timed and outcome.arrays
                else outcome.arrays
            )
            yield item.cell, replace(outcome, arrays=arrays, seconds=seconds, code=code(item))

    def pipeline(
        self, images: Images, framing: "Framing | None", preprocess: Chain, seed: int
    ) -> Pipeline:
        left = self._left.get(pipeline_key(images.key, framing, preprocess), {})
        if framing:
            from facebench.samples.alignment.subjects import AlignedFaces, Subjects

            assert isinstance(images, Photos)
            if (key := (images.key, framing.detector.label)) not in self._subjects:
                self._subjects[key] = Subjects(images, framing, self._memo(*steps_of(framing)))
            images = AlignedFaces(self._subjects[key], framing)
        before = steps_of(framing, *preprocess)
        made = Pipeline(images, preprocess, seed, partial(self._memo, *before, form=images.values))
        made.features |= left
        return made

    def _memo(self, *steps: Spec, form: object = None) -> Memo:
        if not self._fingerprints:
            return Memo()
        return Memo(Cache(self._fingerprints.edition), partial(self._fingerprints.of, steps), form)

    def close(self) -> None:
        # The cache may not have a third party's features, which may have taken hours.
        self._left = {
            key: {name: x for name, x in pipeline.features.items() if x.recognizer.third_party}
            for key, pipeline in self._pipelines.items()
        }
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
