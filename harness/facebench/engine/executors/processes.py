"""`--jobs`: worker processes on this machine."""

import queue
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from facebench.contracts.arrays import Array
from facebench.engine.executors.worker import Parcel, Setup, Worker
from facebench.engine.executors.workspace import Finished
from facebench.engine.outcomes import Outcome
from facebench.engine.tasks import Task


class Processes:
    """The workers start at once, so that their imports overlap the loading of the data."""

    def __init__(self, setup: Setup, workers: int) -> None:
        self.workers = workers
        setup = replace(setup, import_path=tuple(sys.path))
        self._pool = [Worker(setup, workers) for _ in range(workers)]

    def run(self, tasks: Iterable[Task], pixels: Mapping[str, Array]) -> Finished:
        waiting: queue.SimpleQueue[Task] = queue.SimpleQueue()
        finished: queue.SimpleQueue[tuple[int, Outcome] | Exception] = queue.SimpleQueue()
        expected = 0
        for task in tasks:
            waiting.put(task)
            expected += len(task.items)

        def serve(worker: Worker) -> None:
            try:
                with suppress(queue.Empty):
                    while task := waiting.get_nowait():
                        for result in worker.work(Parcel.of(task), pixels[task.pixels]):
                            finished.put(result)
            except Exception as error:
                finished.put(error)

        for worker in self._pool:
            threading.Thread(target=serve, args=(worker,), daemon=True).start()
        while expected:
            # Windows delivers Ctrl-C only between waits.
            with suppress(queue.Empty):
                if isinstance(result := finished.get(timeout=0.2), Exception):
                    raise result
                expected -= 1
                yield result

    def close(self) -> None:
        for worker in self._pool:
            worker.close()
