"""facebench beside scikit-learn and OpenCV, as whole processes on the data in FACEBENCH_DATA."""

import argparse
import compileall
import os
import sys
from importlib import import_module
from pathlib import Path

from tabulate import tabulate
from timing import FACEBENCH, race

OTHERS = "-r euclidean -r fisher -r subspace"
DATA = Path(os.environ["FACEBENCH_DATA"])
LFW = ["-d", f"folder:path={DATA / 'lfw/lfw'}", "--pairs", str(DATA / "lfw/pairs.txt")]
JOBS = {
    "matrix": f"run -d yaleb -r eigen:components=9,30 {OTHERS}".split(),
    "sweep": f"run -d yaleb:people=38 -r eigen:components=1..199+2 {OTHERS}".split(),
    "noise": ["run", "-d", "deck", "-r", "euclidean", "--perturb", "salt-pepper:density=0..1@100"],
    "lfw": ["verify", *LFW, "--size", "50x50", "-r", "euclidean"],
}
# It is timed with the cache that the job `lfw` has just left.
NEXT_METHOD = [*JOBS["lfw"][:-1], "nearest"]
LIBRARIES = ("opencv", "sklearn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", help="the peers' script, run as: SCRIPT LIBRARY JOB DATA")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--job", choices=JOBS, action="append")
    options = parser.parse_args()
    for name in ("facebench", "facebench_datasets", "facebench_plugins"):
        # As pip does for every installed package, the peers' included.
        compileall.compile_dir(import_module(name).__path__[0], quiet=1)
    rows = []
    for job in options.job or JOBS:
        peers = {name: [sys.executable, options.script, name, job, str(DATA)] for name in LIBRARIES}
        trial = race(peers, 1)  # This also brings the files into memory, for everyone.
        faster = min(trial, key=lambda name: trial[name].seconds)
        rivals = {job: [*FACEBENCH, *JOBS[job]], faster: peers[faster]}
        after = {}
        if job == "lfw":
            rivals["lfw, the next method"] = [*FACEBENCH, *NEXT_METHOD]
            after["lfw, the next method"] = rivals[job]
        costs = race(rivals, options.runs, after)
        peer = costs.pop(faster)
        for name, ours in costs.items():
            rows.append([name, ours, f"{faster}: {peer}", f"{peer.seconds / ours.seconds:.2f}x"])
    print(tabulate(rows, ["Job", "facebench", "Faster peer", "Speed-up"], "github"))


if __name__ == "__main__":
    main()
