"""`--jobs`: worker processes, in which a crash or an overrun fails only the cell that caused it."""

import pickle
import queue
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle

from facebench.contracts.arrays import Array, read_only
from facebench.engine.executors.workspace import Finished, Workspace
from facebench.engine.outcomes import Outcome
from facebench.engine.tasks import Task
from facebench.errors import blame, describe
from facebench.registry.fingerprint import Fingerprints
from facebench.registry.isolation import Crashed, Worker, restart_clock
from facebench.registry.plugin_files import PluginFiles


@dataclass(frozen=True)
class Setup:
    """What a worker needs before its first task."""

    files: dict[str, Path]  # each plugin file, by the path that the user gave
    fingerprint: bool
    timeout: float | None


@dataclass(frozen=True)
class PackedTask:
    """A task as bytes, so that only the worker process imports its plugins."""

    packed: bytes  # the task, or why it cannot be pickled
    pixels: str
    labels: dict[int, str]  # the recognizer of each cell to do

    @classmethod
    def of(cls, task: Task) -> "PackedTask":
        labels = {item.cell: item.recognizer.label for item in task.items}
        try:
            packed = cloudpickle.dumps(task)
        except Exception as error:
            packed = cloudpickle.dumps(describe(error))
        return cls(packed, task.pixels, labels)

    def failed(self, how: str) -> list[tuple[int, Outcome]]:
        return [
            (at, Outcome(status="failed", reason=f"{x} {how}")) for at, x in self.labels.items()
        ]


class TaskWorker(Worker):
    def __init__(self, setup: Setup, workers: int) -> None:
        super().__init__(setup.timeout, workers)
        self._setup = setup
        self._sent: set[str] = set()

    def work(self, task: PackedTask, pixels: Array) -> list[tuple[int, Outcome]]:
        unsent = None if task.pixels in self._sent else pixels
        self._sent.add(task.pixels)
        try:
            return self.call(_work, self._setup, task, unsent)
        except Crashed as crash:
            self._sent.clear()
            if len(task.labels) == 1:
                ((cell, label),) = task.labels.items()
                reason = f"{crash.culprit or f'{label} failed in start-up'}: {crash}"
                return [(cell, Outcome(status="failed", reason=reason))]
        # Any of several cells may be the culprit, so each gets a try of its own.
        alone = (replace(task, labels={cell: label}) for cell, label in task.labels.items())
        return [finished for each in alone for finished in self.work(each, pixels)]


class Processes:
    """The workers start at once, so that their imports overlap the loading of the data."""

    def __init__(self, setup: Setup, workers: int) -> None:
        self.workers = workers
        self._all = [TaskWorker(setup, workers) for _ in range(workers)]
        self._threads = ThreadPoolExecutor(workers)

    def run(self, tasks: Iterable[Task], pixels: Mapping[str, Array]) -> Finished:
        idle: queue.SimpleQueue[TaskWorker] = queue.SimpleQueue()
        for worker in self._all:
            idle.put(worker)

        def work(task: Task) -> list[tuple[int, Outcome]]:
            worker = idle.get()
            try:
                return worker.work(PackedTask.of(task), pixels[task.pixels])
            finally:
                idle.put(worker)

        for future in as_completed([self._threads.submit(work, task) for task in tasks]):
            yield from future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.close()


# In the worker process.
_workspace: Workspace | None = None
_datasets: dict[str, Array] = {}


def _work(setup: Setup, sent: PackedTask, pixels: Array | None) -> list[tuple[int, Outcome]]:
    global _workspace
    if pixels is not None:
        _datasets[sent.pixels] = read_only(pixels)
    if _workspace is None:
        with blame(", ".join(setup.files), "import"):
            PluginFiles(list(setup.files.values()), list(setup.files))
        _workspace = Workspace(Fingerprints() if setup.fingerprint else None)
    try:
        task = pickle.loads(sent.packed)
    except Exception as error:
        task = describe(error)
    if isinstance(task, str):
        return sent.failed(f"cannot be sent to a worker: {task}")
    task = replace(task, items=tuple(item for item in task.items if item.cell in sent.labels))
    finished = []
    restart_clock()
    for each in _workspace.work(task, _datasets[task.pixels]):
        finished.append(each)
        restart_clock()
    return finished
