"""What a job cannot do without: start-up, reading the files, and one float32 matrix product.

usage: floor.py JOB
"""

import os
import sys
from pathlib import Path

import numpy as np
import rich.table  # noqa: F401
import typer  # noqa: F401
from PIL import Image

# The files to read, and how many training images are multiplied with how many probes.
JOBS = {
    "matrix": ("yaleb/**/yaleB*_P00A*.pgm", 640, 70, 570),
    "sweep": ("yaleb/**/yaleB*_P00A*.pgm", 2414, 263, 2151),
    "noise": ("deck/**/*.pgm", 400, 360, 4000),
}

pattern, files, trained, probes = JOBS[sys.argv[1]]
paths = sorted(Path(os.environ["FACEBENCH_DATA"]).glob(pattern))[:files]
images = [np.asarray(Image.open(path)).ravel() for path in paths]
train = np.array(images[:trained], np.float32)
batch = np.array(images[-400:], np.float32)
for start in range(0, probes, len(batch)):
    batch[: probes - start] @ train.T
