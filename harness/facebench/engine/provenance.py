"""What a reader needs to trust a run, or to repeat it."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import PIL

import facebench
from facebench.engine.plan import Experiment, PlannedCell
from facebench.registry.specs import Spec


def versions() -> dict[str, str]:
    return {
        "facebench": facebench.__version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
        "pillow": PIL.__version__,
    }


def settings(specs: Iterable[Spec]) -> dict[str, Any]:
    """Every parameter of each spec, defaults included, by its label."""
    return {spec.label: spec.settings() for spec in specs}


def provenance(experiment: Experiment, cells: Sequence[PlannedCell]) -> dict[str, Any]:
    return {
        "versions": versions(),
        "seed": experiment.seed,
        "repeats": experiment.repeats,
        "test": experiment.test,
        "digests": {cell.labels["dataset"]: cell.split.census.digest for cell in cells},
        "datasets": settings(experiment.datasets),
        "protocols": settings(experiment.protocols),
        "preprocessors": settings(step for chain in experiment.preprocess for step in chain),
        "perturbations": settings(step for chain in experiment.perturb for step in chain),
        "recognizers": settings(experiment.recognizers),
        "in_colour": [spec.label for spec in experiment.recognizers if spec.plugin.colour],
    }
