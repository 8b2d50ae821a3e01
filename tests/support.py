"""Helpers for tests."""

import csv
import io
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        """The output of `--format csv`."""
        assert self.out, self.err
        return list(csv.DictReader(io.StringIO(self.out)))


def spawn(line, *more, cwd=None, encoding="utf-8", **environment):
    """Runs a command line in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-m", "facebench", *line.split(), *map(str, more)],
        capture_output=True,
        encoding=encoding,
        cwd=cwd,
        env=os.environ | {"PYTHONIOENCODING": encoding} | environment,
        timeout=300,
    )
    return Finished(done.returncode, done.stdout, done.stderr)


def toy_faces(people=4, each=5, shape=(12, 10), seed=0, noise=40):
    """uint8 images that scatter around a random picture for each person, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(people), each)
    images = rng.uniform(60, 200, (people, *shape))[labels]
    images += rng.normal(0, noise, images.shape)
    return images.clip(0, 255).astype(np.uint8), labels


def toy_vectors(people=4, each=5, length=16, seed=0, noise=1.2):
    """Vectors that scatter around a random one for each person, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(people), each)
    return rng.normal(size=(people, length))[labels] + rng.normal(
        0, noise, (len(labels), length)
    ), labels


def pooled(results):
    """The row over all probes of each cell."""
    return [row for row in results.rows() if row["group"] == "all"]
