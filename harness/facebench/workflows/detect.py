"""`facebench.detect`: detectors on photographs with marked faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from facebench.contracts.datasets import Dataset
from facebench.contracts.detectors import Scenes
from facebench.engine.detection.measure import Trial, measure
from facebench.engine.provenance import settings, versions
from facebench.errors import InputError
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, chain_label, resolve, resolve_chains
from facebench.results.detection.comparison import Detection
from facebench.workflows.find import face_sizes
from facebench.workflows.options import alternatives, checked_seed, datasets

DEFAULT_DETECTORS = ("facespace", "hog")


def detect(
    detector: Any = None,
    dataset: Any = None,
    *,
    faces: Any = None,
    perturb: Any = None,
    scale: str | float | Sequence[float] | None = None,
    min_face: float | None = None,
    seed: int = 0,
    plugin: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Detection:
    """Compare detectors at finding faces. The options are those of `facebench detect`.

    Each takes a spec, a plugin object, or a list of these to compare. `dataset` also takes
    `Scenes` or `(photos, boxes)`, and `faces` whatever `facebench.run` takes as a dataset.

    Raises `InputError` for bad input. A cell that is skipped or fails says so in its status.
    """
    registry = Registry(alternatives(plugin))
    trial = Trial(
        detectors=resolve(registry, "detector", alternatives(detector, *DEFAULT_DETECTORS)),
        scenes=_scenes(registry, alternatives(dataset)),
        faces=datasets(registry, faces),
        perturb=resolve_chains(registry, "perturbation", alternatives(perturb, None)),
        sizes=face_sizes(scale, min_face),
        seed=checked_seed(seed),
    )
    cells = measure(trial, progress)
    scales = ",".join(map(str, trial.sizes.scales or ())) or None
    provenance = {
        "versions": versions(),
        "seed": trial.seed,
        "scale": scales,
        "min_face": min_face,
        "digests": {cell.labels["dataset"]: cell.photos.digest for cell in cells},
        "datasets": settings(trial.scenes),
        "faces": settings(trial.faces),
        "perturbations": settings(step for chain in trial.perturb for step in chain),
        "detectors": settings(trial.detectors),
    }
    recipe = {
        "command": "detect",
        "detector": [spec.label for spec in trial.detectors],
        "dataset": [spec.label for spec in trial.scenes],
        "faces": [spec.label for spec in trial.faces],
        "perturb": [chain_label(chain) or "none" for chain in trial.perturb],
        "scale": scales,
        "min_face": min_face,
        "seed": trial.seed,
        "plugin": list(registry.files) or None,
    }
    return Detection(cells, provenance, recipe={k: v for k, v in recipe.items() if v is not None})


@dataclass(frozen=True)
class _InMemory(Dataset):
    scenes: Scenes

    def load(self) -> Scenes:
        return self.scenes


def _scenes(registry: Registry, given: list[Any]) -> list[Spec]:
    if not given:
        raise InputError("Name the photos and their marked faces, as in -d scenes:path=boxes.csv.")
    arrays = [
        Scenes(*x) if isinstance(x, tuple) else x for x in given if isinstance(x, Scenes | tuple)
    ]
    labels = [f"scenes #{number}" for number in range(1, len(arrays) + 1)]
    return [
        *resolve(registry, "dataset", [x for x in given if not isinstance(x, Scenes | tuple)]),
        *(Spec(label, label, _InMemory(x)) for label, x in zip(labels, arrays, strict=True)),
    ]
