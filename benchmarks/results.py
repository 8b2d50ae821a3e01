"""The cost of results: metrics over ten million pairs, drawing a matrix, and opening a report.

The last two need `yaleb` in FACEBENCH_DATA, and the last needs Chromium and playwright.
"""

import io
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rich.console import Console

import facebench
from facebench.samples.splits import Split
from facebench.tasks.verification.cell import VerificationCell
from facebench.tasks.verification.pairs import Pairs
from facebench.tasks.verification.task import VERIFICATION

PAIRS = 10_000_000
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def pairs(mated_share: float, people: int = 1000, probes: int = 10_000) -> None:
    """Every default figure, interval and curve of `verify`. It runs in a process of its own."""
    rng = np.random.default_rng(0)
    labels = (np.arange(probes) % people).astype(np.int32)
    names = tuple(map(str, range(probes)))
    census = facebench.Census(names[:people], labels, (), 0 * labels, names, np.arange(probes))
    probe = np.repeat(np.arange(probes, dtype=np.int32), PAIRS // probes)
    mated = rng.random(PAIRS, np.float32) < mated_share
    claimed = (labels[probe] + ~mated * rng.integers(1, people, PAIRS, np.int32)) % people
    distances = rng.normal(size=PAIRS)
    distances -= np.float32(3) * mated
    cell = VerificationCell(
        labels={"dataset": "", "perturb": "", "recognizer": "random"},
        split=Split(census, (), "", ()),
        arrays={
            "distances": distances,
            **Pairs(probe, claimed, np.zeros(PAIRS, np.int16)).arrays(),
        },
    )
    results = facebench.Results(VERIFICATION, [cell], {"seed": 0})
    wall, processor = timed(lambda: (results.rows(), results.tables(), results.charts()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"| Ten million pairs, {mated_share:.1%} mated | "
        f"{wall:.2f} s ({processor:.2f} s of CPU), {megabytes:.0f} MB | 10 s, 1 GB |"
    )


def matrix(name: str, results: facebench.Results) -> None:
    def show() -> None:
        Console(file=io.StringIO(), width=80).print(results.viewed(), crop=False)

    print(f"| {name} | {1000 * min(timed(show)[1] for _ in range(5)):.1f} ms of CPU | |")


def report(results: facebench.Results) -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder) / "report.html"
        with warnings.catch_warnings(action="ignore"):
            results.export(path)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )

        def opening() -> float:
            page = browser.new_page()
            shown = "() => document.querySelector('#pictures img')?.naturalWidth > 0"
            return timed(lambda: (page.goto(path.as_uri()), page.wait_for_function(shown)))[0]

        seconds, size = np.median([opening() for _ in range(3)]), path.stat().st_size / 1e6
        print(f"| Opening the report of 38 people ({size:.1f} MB) | {seconds:.2f} s | 2 s |")


if __name__ == "__main__":
    if sys.argv[1:]:
        pairs(float(sys.argv[1]))
        raise SystemExit
    print("| Job | Measured | Target |\n|---|---|---|", flush=True)
    for share in ("0.001", "0.5"):
        subprocess.run([sys.executable, __file__, share], check=True)
    core = facebench.run(dataset="yaleb:people=38")
    matrix("The default matrix, with its marks", core)
    sweep = ["eigen:components=1..199+2", "euclidean", "fisher", "subspace"]
    matrix("A matrix of 103 rows, with its marks", facebench.run(sweep, "yaleb:people=38"))
    report(core)
