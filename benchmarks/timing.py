"""Timing whole processes side by side. It reads peak memory from wait4, so it needs Unix."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

FACEBENCH = [sys.executable, "-m", "facebench"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(command: Sequence[str], after: Sequence[str] = ()) -> Cost:
    """One run of a command, with an empty facebench cache or the one that `after` leaves."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"FACEBENCH_CACHE": cache}
        if after:
            subprocess.run(after, stdout=subprocess.DEVNULL, env=environment, check=True)
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"Failed: {' '.join(command)}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def race(
    commands: dict[str, Sequence[str]], runs: int, after: dict[str, Sequence[str]] | None = None
) -> dict[str, Cost]:
    """The median time and the highest peak of each. They take turns, so drift hits all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            costs[name].append(measure(command, (after or {}).get(name, ())))
    return {
        name: Cost(statistics.median(c.seconds for c in each), max(c.megabytes for c in each))
        for name, each in costs.items()
    }
