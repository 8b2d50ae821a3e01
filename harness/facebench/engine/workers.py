"""`--jobs`: worker processes, in which a crash or an overrun fails only the cell that caused it."""

import pickle
import queue
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle

from facebench.engine.workspace import Finished, Progress, Workspace
from facebench.errors import blame, describe
from facebench.registry.fingerprint import Fingerprints
from facebench.registry.isolation import Crashed, Worker, restart_clock
from facebench.registry.plugin_files import PluginFiles
from facebench.samples.pixels import Images, Photos
from facebench.tasks.task import Job, Outcome


@dataclass(frozen=True)
class Setup:
    """What a worker needs before its first job."""

    files: dict[str, Path]  # each plugin file, by the path that the user gave
    fingerprint: bool
    timeout: float | None


@dataclass(frozen=True)
class PackedJob:
    """A job as bytes, so that only the worker process imports its plugins."""

    packed: bytes  # the job, or why it cannot be pickled
    images: tuple[str, ...]  # the keys of those that it needs
    labels: dict[int, str]  # the method of each cell to do

    @classmethod
    def of(cls, job: Job) -> "PackedJob":
        labels = {item.cell: item.method.label for item in job.items}
        try:
            packed = cloudpickle.dumps(job)
        except Exception as error:
            packed = cloudpickle.dumps(describe(error))
        return cls(packed, (job.images, *filter(None, [job.training])), labels)

    def failed(self, how: str) -> list[tuple[int, Outcome]]:
        return [
            (at, Outcome(status="failed", reason=f"{x} {how}")) for at, x in self.labels.items()
        ]


def sendable(images: Images, to_another_machine: bool = False) -> Images:
    """Photographs are sent as pixels, unless the worker can read the same files."""
    if isinstance(images, Photos) and (to_another_machine or not images.by_name):
        return images.in_memory()
    return images


class JobWorker(Worker):
    def __init__(self, setup: Setup, workers: int) -> None:
        super().__init__(setup.timeout, workers)
        self._setup = setup
        self._sent: set[str] = set()

    def work(self, job: PackedJob, images: Mapping[str, Images]) -> list[tuple[int, Outcome]]:
        unsent = {key: images[key] for key in job.images if key not in self._sent}
        self._sent.update(unsent)
        try:
            return self.call(_work, self._setup, job, unsent)
        except Crashed as crash:
            self._sent.clear()
            if len(job.labels) == 1:
                ((cell, label),) = job.labels.items()
                reason = f"{crash.culprit or f'{label} failed in start-up'}: {crash}"
                return [(cell, Outcome(status="failed", reason=reason))]
        # Any of several cells may be the culprit, so each gets a try of its own.
        alone = (replace(job, labels={cell: label}) for cell, label in job.labels.items())
        return [finished for each in alone for finished in self.work(each, images)]


class Processes:
    """The workers start at once, so that their imports overlap the loading of the data."""

    def __init__(self, setup: Setup, workers: int) -> None:
        self.workers = workers
        self._all = [JobWorker(setup, workers) for _ in range(workers)]
        self._threads = ThreadPoolExecutor(workers)

    def run(
        self, jobs: Iterable[Job], images: Mapping[str, Images], progress: Progress
    ) -> Finished:
        images = {key: sendable(each) for key, each in images.items()}
        idle: queue.SimpleQueue[JobWorker] = queue.SimpleQueue()
        for worker in self._all:
            idle.put(worker)

        def work(job: Job) -> list[tuple[int, Outcome]]:
            worker = idle.get()
            try:
                return worker.work(PackedJob.of(job), images)
            finally:
                idle.put(worker)

        for future in as_completed([self._threads.submit(work, job) for job in jobs]):
            yield from future.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.close()


# In the worker process.
_workspace: Workspace | None = None
_images: dict[str, Images] = {}


def _work(setup: Setup, sent: PackedJob, images: Mapping[str, Images]) -> list[tuple[int, Outcome]]:
    global _workspace
    _images.update(images)
    if _workspace is None:
        with blame(", ".join(setup.files), "import"):
            PluginFiles(list(setup.files.values()), list(setup.files))
        _workspace = Workspace(Fingerprints() if setup.fingerprint else None)
    try:
        job = pickle.loads(sent.packed)
    except Exception as error:
        job = describe(error)
    if isinstance(job, str):
        return sent.failed(f"cannot be sent to a worker: {job}")
    job = replace(job, items=tuple(item for item in job.items if item.cell in sent.labels))
    finished = []
    restart_clock()
    for each in _workspace.work(job, _images):
        finished.append(each)
        restart_clock()
    return finished
