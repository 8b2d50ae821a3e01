"""facebench beside scikit-learn and OpenCV, as whole processes on the data in FACEBENCH_DATA."""

import argparse
import os
import sys
from pathlib import Path

from tabulate import tabulate
from timing import FACEBENCH, race

OTHERS = "-r euclidean -r fisher -r subspace"
JOBS = {
    "matrix": f"-d yaleb -r eigen:components=9,30 {OTHERS}",
    "sweep": f"-d yaleb:people=38 -r eigen:components=1..199+2 {OTHERS}",
    "noise": "-d deck -r euclidean --perturb salt-pepper:density=0..1@100",
}
LIBRARIES = ("opencv", "sklearn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script", help="the peers' script, run as: SCRIPT LIBRARY JOB DATA")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--job", choices=JOBS, action="append")
    options = parser.parse_args()
    rows = []
    for job in options.job or JOBS:
        peers = {
            name: [sys.executable, options.script, name, job, os.environ["FACEBENCH_DATA"]]
            for name in LIBRARIES
        }
        trial = race(peers, 1)  # This also brings the files into memory, for everyone.
        faster = min(trial, key=lambda name: trial[name].seconds)
        ours, floor, peer = race(
            {
                "facebench": [*FACEBENCH, "run", *JOBS[job].split()],
                "floor": [sys.executable, str(Path(__file__).with_name("floor.py")), job],
                faster: peers[faster],
            },
            options.runs,
        ).values()
        ratio = f"{peer.seconds / ours.seconds:.1f}x"
        rows.append([job, ours, f"{faster}: {peer}", ratio, f"{floor.seconds:.2f} s"])
    print(tabulate(rows, ["Job", "facebench", "Faster peer", "Speed-up", "Floor"], "github"))


if __name__ == "__main__":
    main()
