"""One spawned process, whose crash or overrun fails only the cell that caused it."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

import cloudpickle

from facebench.contracts.arrays import Array
from facebench.engine.executors.workspace import Finished
from facebench.engine.outcomes import Outcome
from facebench.engine.tasks import Task
from facebench.errors import describe

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@dataclass(frozen=True)
class Setup:
    """What a worker needs before its first task."""

    files: dict[str, str]  # each plugin file, and the name of its module
    fingerprint: bool
    timeout: float | None
    import_path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parcel:
    """A task as bytes, so that only the worker process imports its plugins."""

    packed: bytes  # the task, or why it cannot be pickled
    pixels: str
    recognizers: dict[int, str]  # the label for each cell to do

    @classmethod
    def of(cls, task: Task) -> "Parcel":
        labels = {item.cell: item.recognizer.label for item in task.items}
        try:
            packed = cloudpickle.dumps(task)
        except Exception as error:
            packed = cloudpickle.dumps(describe(error))
        return cls(packed, task.pixels, labels)


class Worker:
    def __init__(self, setup: Setup, workers: int) -> None:
        """`workers` is how many share this machine's cores."""
        self._setup, self._workers = setup, workers
        self._closed = False
        self._spawn()

    def work(self, parcel: Parcel, pixels: Array) -> Finished:
        waiting = dict(parcel.recognizers)
        trouble = yield from self._attempt(parcel, pixels, waiting)
        if len(waiting) == 1:
            yield waiting.popitem()[0], Outcome(status="failed", reason=trouble)
        # Any of several cells may be the culprit, so each gets a try of its own.
        for cell, label in waiting.items():
            yield from self.work(replace(parcel, recognizers={cell: label}), pixels)

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _attempt(
        self, parcel: Parcel, pixels: Array, waiting: dict[int, str]
    ) -> Generator[tuple[int, Outcome], None, str]:
        """Yield cells, and take them out of `waiting`. Returns what went wrong, if anything."""
        unsent = {} if parcel.pixels in self._sent else {parcel.pixels: pixels}
        self._sent.add(parcel.pixels)
        self._send((parcel.packed, list(waiting), unsent))
        plugin, stage, deadline = next(iter(waiting.values())), "start-up", None
        while True:
            try:
                patience = None if deadline is None else max(deadline - time.monotonic(), 0)
                kind, content = self._replies.get(timeout=patience)
            except queue.Empty:
                kind, content = "ended", f"it passed the timeout of {self._setup.timeout:g} s"
            if kind in ("started", "cell") and self._setup.timeout:
                deadline = time.monotonic() + self._setup.timeout
            if kind == "stage":
                plugin, stage = content
            elif kind == "cell":
                del waiting[content[0]]
                yield content
            elif kind == "done":
                return ""
            elif kind == "unreadable":
                return f"{plugin} cannot be sent to a worker: {content}"
            elif kind == "ended":
                if self._closed:
                    raise EOFError("the worker was closed")
                self._stop()
                self._spawn()
                return f"{plugin} failed in {stage}: {content}"

    def _spawn(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        threads = str(max((cores or 1) // self._workers, 1))
        # Not multiprocessing, which would run the user's script again in each worker.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "facebench.engine.executors.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_LIMITS, threads) | {"PYTHONUNBUFFERED": "1"},
        )
        self._sent: set[str] = set()
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(self._process, self._replies), daemon=True).start()
        self._send(self._setup)

    def _send(self, request: object) -> None:
        stream: IO[bytes] | None = self._process.stdin
        assert stream is not None
        with suppress(OSError, ValueError):  # If it has died, `_relay` will say so.
            pickle.dump(request, stream, pickle.HIGHEST_PROTOCOL)
            stream.flush()

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()


def _relay(process: "subprocess.Popen[bytes]", replies: "queue.SimpleQueue[Any]") -> None:
    assert process.stdout is not None
    with process.stdout, suppress(EOFError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(process.stdout))
    replies.put(("ended", f"the worker crashed, with exit status {process.wait()}"))
