"""Running tasks in this process."""

import typing
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from facebench.contracts.arrays import Array
from facebench.engine.evaluate import evaluate
from facebench.engine.feed import Pipeline
from facebench.engine.outcomes import Outcome
from facebench.engine.tasks import Task
from facebench.registry.fingerprint import Fingerprints
from facebench.registry.specs import chain_label

Finished = Iterator[tuple[int, Outcome]]  # a cell's place in the plan, and a part of its outcome


class Executor(typing.Protocol):
    @property
    def workers(self) -> int: ...

    def run(self, tasks: Iterable[Task], pixels: Mapping[str, Array]) -> Finished: ...

    def close(self) -> None: ...


class Workspace:
    """The serial executor, and the inside of every worker."""

    workers = 1

    def __init__(self, fingerprints: Fingerprints | None) -> None:
        self._fingerprints = fingerprints
        self._feeds: dict[tuple[str, str], Pipeline] = {}

    def run(self, tasks: Iterable[Task], pixels: Mapping[str, Array]) -> Finished:
        for task in tasks:
            yield from self.work(task, pixels[task.pixels])

    def work(self, task: Task, pixels: Array) -> Finished:
        """Evaluate a task, and stamp each outcome with the code that really produced it."""
        key = task.pixels, chain_label(task.preprocess)
        if key not in self._feeds or task.timed:
            self._feeds = {key: Pipeline(pixels, task.preprocess, task.seed)}
        outcomes = evaluate(task, self._feeds[key])
        if self._fingerprints is None:
            yield from outcomes
            return
        specs = {item.cell: item.specs for item in task.items}
        for each in specs.values():
            self._fingerprints.of(each)  # Read the files before the work, which may be long.
        for cell, outcome in outcomes:
            yield cell, replace(outcome, code=self._fingerprints.of(specs[cell]))

    def close(self) -> None:
        self._feeds.clear()
