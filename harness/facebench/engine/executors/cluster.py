"""`--scheduler`: a Dask cluster, each of whose threads drives a worker process."""

import os
import tempfile
import threading
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from facebench.contracts.arrays import Array
from facebench.engine.executors.worker import Parcel, Setup, Worker
from facebench.engine.executors.workspace import Finished
from facebench.engine.outcomes import Outcome
from facebench.engine.tasks import Task
from facebench.errors import InputError, describe
from facebench.extras import require
from facebench.plugin_files import code_of


@dataclass(frozen=True)
class Shipment:
    """A run's setup, with the content of its plugin files and their helpers."""

    run: str
    setup: Setup
    folders: dict[str, tuple[str, dict[str, bytes]]]  # for each file: its name, and its folder

    @classmethod
    def of(cls, setup: Setup) -> "Shipment":
        folders = {}
        for origin in setup.files:
            file = Path(origin)
            helpers = (path for path in code_of(file) if path.is_relative_to(file.parent))
            content = {p.relative_to(file.parent).as_posix(): p.read_bytes() for p in helpers}
            folders[origin] = file.name, content
        return cls(os.urandom(8).hex(), setup, folders)

    def unpacked(self, root: Path) -> Setup:
        homes: dict[str, Path] = {}
        files = {}
        for origin, (name, content) in self.folders.items():
            home = homes.setdefault(origin.removesuffix(name), root / str(len(homes)))
            for relative, data in content.items():
                (home / relative).parent.mkdir(parents=True, exist_ok=True)
                (home / relative).write_bytes(data)
            files[str(home / name)] = self.setup.files[origin]
        return replace(self.setup, files=files)


class Cluster:
    def __init__(self, setup: Setup, address: str) -> None:
        self._dask = require("distributed", "dask", "--scheduler")
        self._shipment = Shipment.of(setup)
        try:
            self._client = self._dask.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
        try:
            self._client.wait_for_workers(1, timeout=60)
        except TimeoutError as error:
            self._client.close()
            raise InputError(f"The Dask scheduler at {address} has no workers.") from error
        self.workers = sum(self._client.nthreads().values())

    def run(self, tasks: Iterable[Task], pixels: Mapping[str, Array]) -> Finished:
        shipment = self._sent(self._shipment)
        datasets: dict[str, Any] = {}
        futures = {}
        for task in tasks:
            if task.pixels not in datasets:
                datasets[task.pixels] = self._sent(pixels[task.pixels])
            arguments = Parcel.of(task), datasets[task.pixels], shipment
            futures[self._client.submit(_work, *arguments, pure=False)] = task
        for future in self._dask.as_completed(futures, loop=self._client.loop):
            try:
                yield from future.result()
            except Exception as error:
                for item in futures[future].items:
                    reason = f"{item.recognizer.label} failed on the cluster: {describe(error)}"
                    yield item.cell, Outcome(status="failed", reason=reason)

    def _sent(self, value: object) -> Any:
        # Not scattered: the scheduler keeps this copy, and so it outlives any worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_itself, value, pure=False)

    def close(self) -> None:
        try:
            self._client.run(_dismiss, self._shipment.run, on_error="ignore")
        finally:
            self._client.close()


# On a Dask worker: the process and the folder of each run and thread.
_hired: dict[tuple[str, int], tuple[Worker, tempfile.TemporaryDirectory[str]]] = {}


def _itself(value: object) -> object:
    return value


def _work(parcel: Parcel, pixels: Array, shipment: Shipment) -> list[tuple[int, Outcome]]:
    key = shipment.run, threading.get_ident()
    if key not in _hired:
        folder = tempfile.TemporaryDirectory(prefix="facebench-")
        # Dask already runs a thread for each core, so each process gets one.
        _hired[key] = Worker(shipment.unpacked(Path(folder.name)), os.cpu_count() or 1), folder
    return list(_hired[key][0].work(parcel, pixels))


def _dismiss(run: str) -> None:
    for key in [key for key in _hired if key[0] == run]:
        worker, folder = _hired.pop(key)
        worker.close()
        folder.cleanup()
