"""Stored embeddings at the sizes of IJB-C, LFW and MegaFace, beside the field's usual scripts.

    python benchmarks/scale.py SCRIPT [--runs 3] [--seed 0] [--share 1] [--alone] [--job JOB]...

`SCRIPT make JOB FOLDER SEED SHARE` must write a job's list.csv, embeddings.npy and pairs.txt, and
`SCRIPT PEER JOB FOLDER` must do the job. The peers need pandas, scikit-learn and faiss-cpu. The
files take up to 2 GB in the temporary folder.
"""

import argparse
import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate
from timing import FACEBENCH, race

import facebench

RATES = "--metric tar@1e-4 --metric tar@1e-6"
JOBS = {
    "templates": ("numpy", f"verify --pairs {{}}/pairs.txt {RATES}"),
    "all-pairs": ("sklearn", f"verify --pairs images {RATES}"),
    "distractors": ("faiss", "run --train gallery"),
}
INPUTS = "-d folder:path={}/list.csv -r embeddings:path={}/embeddings.npy --format csv"


def raced(job: str, given: argparse.Namespace) -> dict[str, object]:
    peer, line = JOBS[job]
    script = [sys.executable, given.script]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*script, "make", job, folder, given.seed, given.share], check=True)
        ours = [*FACEBENCH, *(word.format(folder) for word in f"{line} {INPUTS}".split())]
        commands = {"facebench": ours} | (
            {} if given.alone else {peer: [*script, peer, job, folder]}
        )
        costs = race(commands, given.runs)
    row: dict[str, object] = {"job": job, "facebench": str(costs["facebench"])}
    if not given.alone:
        ratio = costs[peer].seconds / costs["facebench"].seconds
        row |= {"peer": f"{peer}: {costs[peer]}", "speed-up": f"{ratio:.2f}x"}
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("script")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--share", default="1")
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--job", action="append", choices=JOBS)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(facebench.__file__).parent, quiet=1)  # as pip does on installing
    print(tabulate([raced(job, arguments) for job in arguments.job or JOBS], "keys"))
