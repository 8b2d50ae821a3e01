"""`find` on a folder of LFW photos, start-up included: the default against haar.

    python benchmarks/finding.py

It needs `lfw` in FACEBENCH_DATA, and OpenCV. Each command may use every core.
"""

import shutil
import tempfile

from tabulate import tabulate
from timing import FACEBENCH, race

from facebench.images import pictures_under
from facebench.io.files import data_folder

PHOTOS = 500

if __name__ == "__main__":
    photos = pictures_under(data_folder() / "lfw" / "lfw")
    with tempfile.TemporaryDirectory() as folder:
        for photo in photos[:: max(len(photos) // PHOTOS, 1)][:PHOTOS]:
            shutil.copy(photo, folder)
        find = [*FACEBENCH, "find", folder]
        costs = race({"hog": find, "haar": [*find, "--detector", "haar"]}, runs=3)
    print(tabulate(costs.items(), [f"{PHOTOS} photos", "cost"]))
    print(f"hog is {costs['haar'].seconds / costs['hog'].seconds:.1f} times as fast.")
