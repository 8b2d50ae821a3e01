"""Leave-one-out on deck, as whole commands, with every fold fitted afresh."""

import statistics
import subprocess
import time

from tabulate import tabulate
from timing import FACEBENCH

# Each recognizer, and the seconds that it may take.
TARGETS = {"euclidean": 2, "eigen:components=30": 10}


def main() -> None:
    rows = []
    for recognizer, target in TARGETS.items():
        options = f"run -r {recognizer} -d deck --protocol leave-one-out --no-cache --format csv"
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            output = subprocess.check_output([*FACEBENCH, *options.split()], text=True)
            seconds.append(time.perf_counter() - started)
        row = dict(zip(*(line.split(",") for line in output.splitlines()), strict=True))
        rows.append([recognizer, row["errors"], row["probes"], statistics.median(seconds), target])
    print(tabulate(rows, ["recognizer", "errors", "probes", "seconds", "target"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
