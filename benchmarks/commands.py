"""Every command, on a small and a large input, as a whole process and as a Python call.

    python benchmarks/commands.py

It needs yaleb, lfw and mit-cmu in FACEBENCH_DATA. A call is timed after its imports, and with an
empty cache.
"""

import os
import re
import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from tabulate import tabulate
from timing import FACEBENCH, measure

import facebench
from facebench.io.files import data_folder

LARGE = {
    "faces": "yaleb:people=38",
    "photos": 400,
    "scenes": f"scenes:path={data_folder()}/mit-cmu",
}
SMALL = {"faces": "dome:people=6,seed=3", "photos": 12}
SMALL |= {"scenes": f"scenes:path={data_folder()}/course/group/boxes.csv"}


def jobs(faces: str, photos: int, scenes: str) -> Iterator[tuple[str, Any]]:
    """Each command line, and the same in Python."""
    files = sorted((data_folder() / "lfw").rglob("*_000[12].jpg"))
    for file in [x for x in files if x.with_name(f"{x.name[:-5]}2.jpg").exists()][:photos]:
        Path("photos", file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("photos", file.parent.name))
    on, folder = f"-d {faces}", "folder:path=photos"
    yield (
        f"run {on} --save saved",
        lambda: facebench.run(None, faces, keep_scores=True).save("kept"),
    )
    yield f"verify {on}", lambda: repr(facebench.verify(None, faces))
    yield f"compare {on}", lambda: repr(facebench.run(None, faces).viewed(table="differences"))
    yield (
        f"mistakes {on} -r eigen -o a.png",
        lambda: facebench.run("eigen", faces).export("b.png", plot="mistakes"),
    )
    yield "export saved -o a.tex", lambda: facebench.load("saved").export("b.tex")
    yield "export saved -o a.html", lambda: facebench.load("saved", images=True).export("b.html")
    yield f"run {on} --by azimuth", lambda: repr(facebench.run(None, faces, by="azimuth"))
    yield f"detect -d {scenes}", lambda: repr(facebench.detect(None, scenes))
    yield "find photos", lambda: facebench.find("photos")
    yield (
        f"align -d {folder} --detector hog -o crops",
        lambda: facebench.align(dataset=folder, detector="hog", output="cut"),
    )
    yield (
        "enroll a.npz photos --detector hog",
        lambda: facebench.enroll("b.npz", ["photos"], detector="hog"),
    )
    yield "identify a.npz photos", lambda: facebench.identify("b.npz", ["photos"])
    yield f"basis {on} -o basis.png", lambda: facebench.basis(dataset=faces)
    yield (
        f"preview {on} --perturb blur -o view.png",
        lambda: facebench.preview(dataset=faces, perturb="blur"),
    )
    first, last = ("yaleB01", "yaleB02") if "yale" in faces else ("p01", "p02")
    yield (
        f"reconstruct {first} {on} -o r.png",
        lambda: facebench.reconstruct([first], dataset=faces),
    )
    yield f"morph {first} {last} {on} -o m.png", lambda: facebench.morph(first, last, dataset=faces)
    yield f"data check {faces}", lambda: facebench.check_data(faces)


def timed(inputs: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for line, call in jobs(**inputs):
            cost = measure([*FACEBENCH, *line.split()])
            with tempfile.TemporaryDirectory() as cache, warnings.catch_warnings(action="ignore"):
                os.environ["FACEBENCH_CACHE"], started = cache, time.perf_counter()
                call()
                name = re.sub(r" (-d \S+|\S*[=\d]\S*)", "", line)
                yield name, f"{cost.seconds:.2f} s", f"{time.perf_counter() - started:.2f} s"


if __name__ == "__main__":
    for name in facebench.__all__:
        getattr(facebench, name)
    rows = [
        (*small, *large[1:]) for small, large in zip(list(timed(SMALL)), timed(LARGE), strict=True)
    ]
    print(tabulate(rows, ["command", "small", "in Python", "large", "in Python"]))
