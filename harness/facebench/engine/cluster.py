"""`--scheduler`: a Dask cluster, each of whose threads drives a worker process."""

import os
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from facebench.engine.workers import JobWorker, PackedJob, Setup, sendable
from facebench.engine.workspace import Finished, Progress
from facebench.errors import InputError, describe, listed, require, tell
from facebench.registry.plugin_files import PluginFiles, files_in
from facebench.samples.pixels import Images
from facebench.tasks.task import Job, Outcome

_FIRST_WORKER_SECONDS = 60


def _edition_reader() -> Callable[[], str]:
    # Nested, so that it is sent whole and also runs where facebench is older or absent.
    def edition() -> str:
        import hashlib
        import importlib.util
        import pathlib

        state = hashlib.sha256()
        for package in ("facebench", "facebench_plugins"):
            if not ((spec := importlib.util.find_spec(package)) and spec.origin):
                return ""
            folder = pathlib.Path(spec.origin).parent
            for file in sorted(folder.rglob("*.py"), key=lambda x: x.parts):
                state.update(file.read_text("utf-8").encode())
            for file in sorted(folder.rglob("*.npz"), key=lambda x: x.parts):
                state.update(file.read_bytes())
        return state.hexdigest()

    return edition


def _another_facebench(workers: Iterable[str]) -> InputError:
    return InputError(
        f"The Dask worker {listed(workers)} has another facebench than this one, or none, so its "
        "figures could differ. Install the same facebench on every machine."
    )


@dataclass(frozen=True)
class RemoteSetup:
    """A run's setup, with the content of its plugin files and the code beside them."""

    run: str
    edition: str
    setup: Setup
    folders: dict[Path, dict[str, bytes]]

    @classmethod
    def of(cls, setup: Setup) -> "RemoteSetup":
        folders: dict[Path, dict[str, bytes]] = {}
        for file in setup.files.values():
            assert PluginFiles.latest
            home = file.parent
            packages = (x for marker in home.glob("*/__init__.py") for x in files_in(marker.parent))
            code = {file, *home.glob("*.py"), *packages, *PluginFiles.latest.helpers[file]}
            folder = folders.setdefault(home, {})
            folder |= {path.relative_to(home).as_posix(): path.read_bytes() for path in code}
        return cls(os.urandom(8).hex(), _edition_reader()(), setup, folders)

    def unpacked(self, root: Path) -> Setup:
        homes = {folder: root / str(at) for at, folder in enumerate(self.folders)}
        for folder, content in self.folders.items():
            for name, data in content.items():
                (homes[folder] / name).parent.mkdir(parents=True, exist_ok=True)
                (homes[folder] / name).write_bytes(data)
        files = {origin: homes[x.parent] / x.name for origin, x in self.setup.files.items()}
        return replace(self.setup, files=files)


class Cluster:
    def __init__(self, setup: Setup, address: str) -> None:
        dask = require("distributed", "dask", "--scheduler")
        self._remote, self._address = RemoteSetup.of(setup), address
        try:
            self._client = dask.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
        try:
            self._client.wait_for_workers(1, timeout=setup.timeout or _FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            self._client.close()
            raise InputError(f"The Dask scheduler at {address} has no workers.") from error
        editions = self._client.run(_edition_reader())
        if others := [name for name, found in editions.items() if found != self._remote.edition]:
            self._client.close()
            raise _another_facebench(others)
        self.workers = max(sum(self._client.nthreads().values()), 1)

    def run(
        self, jobs: Iterable[Job], images: Mapping[str, Images], progress: Progress
    ) -> Finished:
        executor, remote = self._client.get_executor(pure=False), self._sent(self._remote)
        datasets: dict[str, Any] = {}
        waiting = {}
        for job in map(PackedJob.of, jobs):
            for key in set(job.images) - datasets.keys():
                datasets[key] = self._sent(sendable(images[key], to_another_machine=True))
            waiting[executor.submit(_work, job, remote, *map(datasets.get, job.images))] = job
        timeout, deserted_at = self._remote.setup.timeout, None
        while waiting:
            for future in (done := wait(waiting, 0.5, FIRST_COMPLETED).done):
                job = waiting.pop(future)
                try:
                    yield from future.result()
                except InputError:
                    raise
                except Exception as error:
                    yield from job.failed(f"failed on the cluster: {describe(error)}")
            if done or self._has_workers():
                deserted_at = None
            elif deserted_at is None:
                deserted_at = time.monotonic()
                until = f"for {timeout:g} s" if timeout else "until one joins; Ctrl-C stops it"
                tell(f"Every worker has left {self._address}. The run waits {until}.")
            elif timeout and time.monotonic() - deserted_at > timeout:
                for job in waiting.values():
                    yield from job.failed(f"failed on the cluster: no worker for {timeout:g} s")
                return

    def _has_workers(self) -> bool:
        return self._client.status == "running" and bool(self._client.nthreads())

    def _sent(self, value: object) -> Any:
        # Not scattered: the scheduler keeps this copy, and so it outlives any worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_itself, value, pure=False)

    def close(self) -> None:
        try:
            if self._has_workers():
                self._client.run(_dismiss, self._remote.run, on_error="ignore")
        finally:
            self._client.close()


# On a Dask worker: the process and the folder of each run and thread.
_workers: dict[tuple[str, int], tuple[JobWorker, tempfile.TemporaryDirectory[str]]] = {}


def _itself(value: object) -> object:
    return value


def _work(job: PackedJob, remote: RemoteSetup, *images: Images) -> list[tuple[int, Outcome]]:
    key = remote.run, threading.get_ident()
    if key not in _workers:
        if _edition_reader()() != remote.edition:  # It may have joined during the run.
            raise _another_facebench(["that joined last"])
        folder = tempfile.TemporaryDirectory(prefix="facebench-")
        # Dask already runs a thread for each core, so each process gets one.
        _workers[key] = JobWorker(remote.unpacked(Path(folder.name)), os.cpu_count() or 1), folder
    return _workers[key][0].work(job, {each.key: each for each in images})


def _dismiss(run: str) -> None:
    for key in [key for key in _workers if key[0] == run]:
        worker, folder = _workers.pop(key)
        worker.close()
        folder.cleanup()
