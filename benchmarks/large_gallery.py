"""5,000 people with two 64x64 images each, and 20,000 probes, under 100 eigenfaces.

usage: large_gallery.py [--full]     (--full adds ten times the probes, and scikit-learn's full SVD)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

PEOPLE, SIDE, ENROLLED = 5000, 64, 2


def synthesise(path: Path, probes: int) -> None:
    """People and conditions vary along axes whose strength falls off as that of faces does."""
    rng = np.random.default_rng(0)
    axes = rng.standard_normal((400, SIDE * SIDE), np.float32)
    axes *= 18 / np.arange(1, 401, dtype=np.float32)[:, None] ** 0.7
    people = rng.standard_normal((PEOPLE, 400), np.float32)
    shots = ENROLLED + probes // PEOPLE
    images = np.lib.format.open_memmap(path, "w+", np.uint8, (shots * PEOPLE, SIDE, SIDE))
    for shot in images.reshape(shots, PEOPLE, -1):
        faces = (people + 0.6 * rng.standard_normal(people.shape, np.float32)) @ axes
        shot[:] = np.clip(128 + faces + 4 * rng.standard_normal(faces.shape, np.float32), 0, 255)
    images.flush()


def job(solver: str, path: str) -> None:
    images = np.load(path)
    labels, trained = np.arange(len(images)) % PEOPLE, ENROLLED * PEOPLE
    if solver == "facebench":
        import facebench

        results = facebench.run("eigen:components=100", (images, labels), train=ENROLLED)
        errors = results.rows()[0]["errors"]
    else:
        from sklearn.decomposition import PCA
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.pipeline import make_pipeline

        rows = images.reshape(len(images), -1).astype(np.float32)
        model = make_pipeline(PCA(100, svd_solver=solver, random_state=0), KNeighborsClassifier(1))
        model.fit(rows[:trained], labels[:trained])
        errors = (model.predict(rows[trained:]) != labels[trained:]).sum()
    print(f"{solver}: {errors} errors", file=sys.stderr)


def main(full: bool) -> None:
    import subprocess

    from tabulate import tabulate
    from timing import race

    script = [sys.executable, __file__]
    solvers = ["facebench", "covariance_eigh", "auto", *["full"] * full]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/faces.npy"
        subprocess.run([*script, "make", path, "20000"], check=True)
        costs = race({name: [*script, name, path] for name in solvers}, 1 if full else 3)
        if full:
            subprocess.run([*script, "make", path, "200000"], check=True)
            costs |= race({"facebench, 200,000 probes": [*script, "facebench", path]}, 1)
    ours = costs["facebench"].seconds
    rows = [[name, cost, f"{cost.seconds / ours:.1f}x"] for name, cost in costs.items()]
    print(tabulate(rows, ["facebench, or scikit-learn's solver", "Cost", "Time"], "github"))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", path, probes]:
            synthesise(Path(path), int(probes))
        case [solver, path]:
            job(solver, path)
        case options:
            main("--full" in options)
