"""The accuracy and cost of the baselines on real data, at full size.

    python benchmarks/baselines.py [PART]...

The parts are lbph (seconds), lighting and wright (a minute each), and table, salt-pepper, src and
occlusion (five minutes each). With none named, all run. They need `yaleb` and `deck` in
FACEBENCH_DATA, and OpenCV for lbph. Times include loading the images, except in lbph.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from tabulate import tabulate

import facebench
from facebench.images import to_unit
from facebench_datasets.deck import Deck
from facebench_plugins.recognizers.lbph import LocalBinaryPatterns

ALL_PEOPLE = "yaleb:people=38"
WRIGHT = {"size": "84x96", "train": "1,2", "test": "3"}
TABLE = [
    *("euclidean", "nearest", "nearest:metric=correlation", "eigen", "eigen:whiten=true"),
    *("fisher", "fisher:ridge=0.1", "subspace", "lrc", "harmonic", "crc", "src", "lbph"),
    *("lighting", "robust"),
]
Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Run:
    wrong: facebench.Array
    people: facebench.Array  # of each probe, counted from 0
    seconds: str

    @property
    def errors(self) -> str:
        return f"{self.wrong.sum()} of {len(self.wrong)}"

    @property
    def right(self) -> str:
        return f"{1 - self.wrong.mean():.1%}"


def timed(work: Callable[[], Any]) -> tuple[Any, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, f"{time.perf_counter() - wall:.2f} ({time.process_time() - cpu:.2f} CPU)"


def run(recognizer: str, dataset: Any, **options: Any) -> Run:
    results, seconds = timed(lambda: facebench.run(recognizer, dataset, cache=False, **options))
    (cell,) = results.cells
    if cell.status != "ok":
        raise SystemExit(cell.reason)
    trials = cell.trials
    return Run(trials["rank"] > 1, cell.split.census.labels[trials["image"]], seconds)


def table() -> Rows:
    """The table of docs/methods.md: errors."""
    problems: dict[str, dict[str, Any]] = {
        "yaleb": {"dataset": "yaleb"},
        "deck": {"dataset": "deck", "train": 5},
        "noisy deck": {"dataset": "deck", "train": 5, "perturb": "corrupt:density=0.8"},
    }
    for name in TABLE:
        yield {"errors": name} | {at: run(name, **how).wrong.sum() for at, how in problems.items()}


def lighting() -> Rows:
    cases: dict[str, dict[str, Any]] = {
        "10 people": {"dataset": "yaleb"},
        "38 people": {"dataset": ALL_PEOPLE},
        "38, shifted 2 right": {"dataset": ALL_PEOPLE, "perturb": "shift:pixels=2,direction=0"},
        "38, shifted 2 anywhere": {"dataset": ALL_PEOPLE, "perturb": "shift:pixels=2"},
        "38, trained on subset 2": {"dataset": ALL_PEOPLE, "train": 2},
        "38, at 84x96": {"dataset": ALL_PEOPLE, "size": "84x96"},
    }
    for case, options in cases.items():
        done = run("lighting", **options)
        yield {
            "case": case,
            "errors": done.errors,
            "people 1-10": done.wrong[done.people < 10].sum(),
            "11-39": done.wrong[done.people >= 10].sum(),
            "seconds": done.seconds,
        }
    for name in ("lighting", "euclidean"):
        yield {"case": f"deck --train 5, {name}", "errors": run(name, "deck", train=5).errors}


def salt_pepper() -> Rows:
    for density in (0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95):
        options = {"perturb": f"salt-pepper:density={density}", "repeats": 20 if density else 1}
        rights = {name: run(name, "deck", **options).right for name in ("robust", "euclidean")}
        yield {"density": density} | rights


def wright() -> Rows:
    for density in (0.6, 0.7, 0.8, 0.9, 0.95):
        done = run("robust", ALL_PEOPLE, perturb=f"corrupt:density={density}", **WRIGHT)
        yield {
            "corrupted": density,
            "robust": done.right,
            "people 1-10": f"{1 - done.wrong[done.people < 10].mean():.1%}",
            "seconds": done.seconds,
        }


def src() -> Rows:
    for density, paper in {0.6: "99.3%", 0.7: "90.7%"}.items():
        done = run("src", ALL_PEOPLE, perturb=f"corrupt:density={density}", **WRIGHT)
        yield {"corrupted": density, "src": done.right, "paper": paper, "seconds": done.seconds}


def occlusion() -> Rows:
    for area in (0.3, 0.5):
        options = WRIGHT | {"perturb": f"occlude:area={area}"}
        yield {"area": area} | {n: run(n, ALL_PEOPLE, **options).right for n in ("robust", "src")}


def lbph() -> Rows:
    import cv2

    faces = Deck().load()
    images, labels = np.array(faces.images), np.unique(faces.subjects, return_inverse=True)[1]
    known = np.arange(len(images)) % 10 < 5

    def ours() -> Any:
        gallery = LocalBinaryPatterns().enroll(to_unit(images[known]), labels[known])
        return gallery.distances(to_unit(images[~known])).argmin(axis=1)

    def opencv() -> Any:
        model = cv2.face.LBPHFaceRecognizer_create()
        model.train(list(images[known]), labels[known].astype(np.int32))
        return [model.predict(probe)[0] for probe in images[~known]]

    for name, work in {"facebench": ours, "OpenCV": opencv}.items():
        guesses, seconds = timed(work)
        yield {"lbph": name, "errors": (guesses != labels[~known]).sum(), "seconds": seconds}


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (table, lighting, salt_pepper, wright, src, occlusion, lbph)
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        raise SystemExit(__doc__)
    for name in sys.argv[1:] or PARTS:
        print(tabulate(list(PARTS[name]()), "keys"), end="\n\n", flush=True)
