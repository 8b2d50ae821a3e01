"""How loading grows with the number of images, in each container, beside a plain Pillow loop."""

import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import savemat
from tabulate import tabulate

from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, resolve_one
from facebench.samples.loading import load
from facebench.samples.table import Samples

COUNTS = (300, 3000)


def write_sets(root: Path, count: int) -> dict[str, Callable[[], object]]:
    """Sets of deck's shape, and for each a function that loads it."""
    images = np.random.default_rng(0).integers(0, 256, (count, 112, 92), np.uint8)
    people = np.arange(count) // 10
    for at, image in enumerate(images):
        for kind in ("pgm", "png"):
            (folder := root / kind / f"s{at // 10}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{at % 10}.{kind}", compress_level=1)
    np.savez(root / "set.npz", images=images, labels=people)
    savemat(root / "set.mat", {"images": images.transpose(1, 2, 0), "labels": people})
    specs = {
        "PGM folder": f"folder:path={root / 'pgm'}",
        "PNG folder": f"folder:path={root / 'png'}",
        "zip": f"folder:path={shutil.make_archive(str(root / 'set'), 'zip', root / 'pgm')}",
        "tar.gz": f"folder:path={shutil.make_archive(str(root / 'set'), 'gztar', root / 'pgm')}",
        ".npz": f"mat:path={root / 'set.npz'}",
        ".mat": f"mat:path={root / 'set.mat'}",
    }
    registry = Registry()
    loaders: dict[str, Callable[[], object]] = {
        name: partial(read, resolve_one(registry, "dataset", spec)) for name, spec in specs.items()
    }
    return loaders | {"PGM folder, Pillow loop": partial(pillow_loop, root / "pgm")}


def read(spec: Spec) -> object:
    return load(Samples(spec))


def pillow_loop(folder: Path) -> object:
    return np.array([np.asarray(Image.open(path)) for path in sorted(folder.glob("*/*"))])


def cost(loader: Callable[[], object]) -> tuple[float, int]:
    """The least CPU time of three loads, and the peak of allocated bytes in a fourth."""
    seconds = []
    for _ in range(3):
        started = time.process_time()
        loader()
        seconds.append(time.process_time() - started)
    tracemalloc.start()
    loader()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def main() -> None:
    costs = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as root:
            costs.append({name: cost(x) for name, x in write_sets(Path(root), count).items()})
    small, large = costs
    stored = COUNTS[1] * 112 * 92
    rows = [
        [name, small[name][0], seconds, seconds / small[name][0], peak / stored]
        for name, (seconds, peak) in large.items()
    ]
    headings = ["container", *(f"CPU s, {count:,}" for count in COUNTS), "ratio", "peak / pixels"]
    print(tabulate(rows, headings, floatfmt=("", ".3f", ".3f", ".1f", ".2f")))


if __name__ == "__main__":
    main()
