"""Reading the options that several workflows share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.datasets import Dataset, Faces
from facebench.contracts.parameters import Size
from facebench.engine.plan import Experiment
from facebench.errors import InputError
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, Unavailable, chain_label, resolve, resolve_chains

DEFAULT_DATASET = "dome"
DEFAULT_PROTOCOL = "split"
CORE_RECOGNIZERS = ("euclidean", "eigen", "fisher", "subspace")
MOST_REPEATS = 10_000


def alternatives(given: Any, *default: Any) -> list[Any]:
    """A list holds alternatives to compare. Anything else is one of them."""
    if isinstance(given, list | range):
        return list(given) or list(default)
    return list(default) if given is None else [given]


@dataclass(frozen=True)
class Arrays(Dataset):
    """Faces that are passed in Python."""

    faces: Faces

    def load(self) -> Faces:
        return self.faces


def datasets(registry: Registry, given: Any) -> list[Spec]:
    """Specs, `Dataset` objects, `Faces`, or tuples of (images, subjects) and perhaps groups."""
    specs: list[Spec] = []
    for item in alternatives(given, DEFAULT_DATASET):
        if isinstance(item, tuple) and len(item) in (2, 3) and not isinstance(item[0], str):
            item = Faces(*item)
        if isinstance(item, Faces):
            label = item.title or "arrays"
            if any(spec.label == label for spec in specs):
                label += f" #{len(specs) + 1}"
            specs.append(Spec(label, label, Arrays(item)))
        else:
            known = {spec.label for spec in specs if isinstance(item, str)}
            specs += [s for s in resolve(registry, "dataset", [item]) if s.label not in known]
    return specs


def checked_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, at least 0, not {seed!r}.")
    return int(seed)


def parse_size(given: str | tuple[int, int] | None) -> Size | None:
    if given is None or given in ("", "none"):
        return None
    return Size.parse(given if isinstance(given, str) else "x".join(map(str, given)))


def _group_text(given: Any) -> str | None:
    if given is None:
        return None
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return ",".join(map(str, given)) if several else str(given).strip()


def experiment(
    registry: Registry,
    *,
    recognizer: Any = None,
    dataset: Any = None,
    train: Any = None,
    test: Any = None,
    size: Any = None,
    protocol: Any = None,
    preprocess: Any = None,
    perturb: Any = None,
    seed: int = 0,
    repeats: int = 1,
    keep_scores: bool = False,
    timed: bool = False,
) -> Experiment:
    """Resolve every option, so that a misspelling is refused before any work."""
    if not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"Repeats must be from 1 to {MOST_REPEATS:,}, not {repeats}.")
    recognizers = resolve(registry, "recognizer", alternatives(recognizer, *CORE_RECOGNIZERS))
    if not alternatives(recognizer):  # What a stalled file offers is unknown, so it gets one row.
        recognizers += [
            Spec(name, name, Unavailable(f"{file} failed to load: {registry.broken[file]}"))
            for file in registry.stalled
            if (name := Path(file).stem)
        ]
    return Experiment(
        datasets=datasets(registry, dataset),
        sizes=list(dict.fromkeys(map(parse_size, alternatives(size, None)))),
        protocols=resolve(registry, "protocol", alternatives(protocol, DEFAULT_PROTOCOL)),
        trains=list(dict.fromkeys(map(_group_text, alternatives(train, None)))),
        preprocess=resolve_chains(registry, "preprocessor", alternatives(preprocess, None)),
        perturb=resolve_chains(registry, "perturbation", alternatives(perturb, None)),
        recognizers=recognizers,
        test=_group_text(test),
        seed=checked_seed(seed),
        repeats=repeats,
        keep_scores=keep_scores,
        timed=timed,
    )


def recipe(command: str, planned: Experiment, registry: Registry) -> dict[str, Any]:
    """The config that repeats an experiment, with its sweeps written out."""
    options = {
        "command": command,
        "recognizer": [spec.label for spec in planned.recognizers],
        "dataset": [spec.label for spec in planned.datasets],
        "train": [train for train in planned.trains if train],
        "test": planned.test,
        "size": [str(size).lower() for size in planned.sizes],
        "protocol": [spec.label for spec in planned.protocols],
        "preprocess": [chain_label(chain) or "none" for chain in planned.preprocess],
        "perturb": [chain_label(chain) or "none" for chain in planned.perturb],
        "seed": planned.seed,
        "repeats": planned.repeats,
        "plugin": list(registry.files),
    }
    return {key: value for key, value in options.items() if value not in (None, [], ["none"])}
