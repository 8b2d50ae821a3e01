"""Calling a function in a process of its own, where a crash or a hang harms nothing else."""

import faulthandler
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import loky

from facebench import errors

Answer = TypeVar("Answer")

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class Crashed(Exception):
    """The process ended during a call. `culprit` is the plugin and the stage, if one had begun."""

    def __init__(self, cause: str, culprit: str) -> None:
        super().__init__(cause)
        self.culprit = culprit


class Worker:
    """One spawned process. It starts at once, and again after a crash."""

    def __init__(self, timeout: float | None, workers: int = 1) -> None:
        """`workers` is how many share this machine's cores."""
        self._timeout, self._threads = timeout, max(loky.cpu_count() // workers, 1)
        self._folder = tempfile.TemporaryDirectory(prefix="facebench-", ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "stage")
        self._closed = False
        self._spawn()

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        try:
            return self._pool.submit(_timed, function, *arguments).result()
        except loky.process_executor.TerminatedWorkerError as error:
            if self._closed:
                raise
            culprit, _, rest = self._log.read_text("utf-8", "replace").partition("\n")
            status = re.search(r"\{\w+\((-?\d+)\)\}", str(error))
            cause = f"the worker crashed, with exit status {status[1] if status else 'unknown'}"
            if rest.startswith("Timeout"):
                cause = f"it passed the timeout of {self._timeout:g} s"
            self._spawn()
            raise Crashed(cause, culprit) from None

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(kill_workers=True)
        self._folder.cleanup()

    def _spawn(self) -> None:
        # A Dask worker is a daemon, and Python lets no daemon start a process.
        multiprocessing.current_process().daemon = False
        self._log.write_bytes(b"")
        environment = dict.fromkeys(_THREAD_LIMITS, str(self._threads))
        # loky would take a dataset that the process keeps for a leak.
        environment |= {"PYTHONUNBUFFERED": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
        self._pool = loky.ProcessPoolExecutor(1, env=environment)
        self._pool.submit(_start, self._log, self._timeout, os.getpid())


# In the worker process.
_log: BinaryIO | None = None
_timeout: float | None = None


def _start(log: Path, timeout: float | None, parent: int) -> None:
    global _log, _timeout
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _log, _timeout = log.open("ab", buffering=0), timeout
    errors.stage_listeners.append(lambda plugin, stage: _note(f"{plugin} failed in {stage}"))
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    import numpy  # noqa: F401 (now, so that it counts against no timeout)


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(0)  # The parent was killed, so nobody wants the work in hand.


def _note(culprit: str) -> None:
    assert _log
    _log.truncate(0)
    _log.write(f"{' '.join(culprit.splitlines())}\n".encode(errors="replace"))


def _timed(function: Callable[..., Answer], *arguments: Any) -> Answer:
    _note("")
    restart_clock()
    try:
        return function(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
        with suppress(OSError, ValueError):
            sys.stdout.flush()


def restart_clock() -> None:
    """In a worker, allow the whole timeout again. The watchdog also stops compiled code."""
    if _log and _timeout:
        faulthandler.dump_traceback_later(_timeout, exit=True, file=_log)
