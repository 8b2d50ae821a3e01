"""`facebench.run`, `verify` and `detect`. Their keywords are the options of the commands."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import PIL

import facebench
from facebench.contracts.abilities import HasVectors
from facebench.contracts.datasets import Faces
from facebench.contracts.detectors import Scenes
from facebench.engine.runner import run_task
from facebench.errors import InputError
from facebench.options import PAIR_SCHEMES, Execution, Experiment, Option, options_of
from facebench.registry.discovery import FOLDER_SECONDS, Registry, one_command
from facebench.registry.plugin_files import PluginFiles
from facebench.registry.specs import Spec, Unavailable, chain_label, resolve, resolve_chains
from facebench.registry.values import as_text
from facebench.results.view import View
from facebench.samples.table import are_vectors
from facebench.tasks.task import Task
from facebench.views.results import Results
from facebench.workflows.options import (
    DEFAULT_PROTOCOL,
    InMemory,
    alternatives,
    datasets,
    detectors_or_none,
    parse_scales,
    parse_size,
    unless_none,
)

MOST_REPEATS = 10_000

_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "recognizer": ("euclidean", "eigen", "fisher", "subspace"),
    "detector": ("facespace", "hog"),
    "protocol": (DEFAULT_PROTOCOL,),
}


def task_of(command: str) -> Task:
    """Only the one that is wanted is imported."""
    folder = {"run": "identification", "verify": "verification", "detect": "detection"}[command]
    return getattr(import_module(f"facebench.tasks.{folder}.task"), folder.upper())


def _with_options(function: Callable[..., Results[Any]]) -> Callable[..., Results[Any]]:
    """Show a command's options as the function's keywords, in `help` and in editors."""
    own = dict(inspect.signature(function).parameters)
    del own["options"]
    for name, declared in options_of(Experiment, Execution, command=function.__name__).items():
        default = None if declared.many else declared.default
        own.setdefault(
            name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        )
    vars(function)["__signature__"] = inspect.Signature(list(own.values()))
    return function


@_with_options
def run(recognizer: Any = None, dataset: Any = None, **options: Any) -> Results[Any]:
    """Compare recognizers at identifying people. The options are those of `facebench run`.

    Each takes a spec such as "eigen:components=9,30", a plugin object, or a list of these to
    compare. A tuple of steps is a chain. `dataset` also takes `Faces` or `(images, subjects)`.
    With `keep_scores`, each cell holds every distance, not only the top five. With `timed`, each
    runs alone and uncached, for the metric "time".

    Raises `InputError` for bad input. A cell that is skipped or fails says so in its status.
    """
    return compare("run", options | {"recognizer": recognizer, "dataset": dataset})


@_with_options
def verify(
    recognizer: Any = None, dataset: Any = None, *, threshold: Any = None, **options: Any
) -> Results[Any]:
    """Compare recognizers at accepting true claims and rejecting false ones.

    `pairs` is "all" (each probe against every person), "previous" (against its own person and the
    preceding one), "images" (every two), or a file of pairs. `threshold` is a number, a list or a
    range such as "0..900+50". The other options are those of `facebench.run`.
    """
    view = View().changed(threshold=threshold)
    return replace(
        compare("verify", options | {"recognizer": recognizer, "dataset": dataset}), view=view
    )


@_with_options
def detect(detector: Any = None, dataset: Any = None, **options: Any) -> Results[Any]:
    """Compare detectors at finding faces. The options are those of `facebench detect`.

    They are given as to `facebench.run`. `dataset` also takes `Scenes` or `(photos, boxes)`, and
    `faces` whatever `facebench.run` takes as a dataset.
    """
    return compare("detect", options | {"detector": detector, "dataset": dataset})


def compare(command: str, given: Mapping[str, Any], reference: str | None = None) -> Results[Any]:
    """`reference` is a method that others are checked against, and so is added to the run."""
    declared, local = (options_of(each, command=command) for each in (Experiment, Execution))
    for name in given.keys() - declared.keys() - local.keys():
        raise TypeError(f"{command}() got an unexpected keyword argument {name!r}")
    execution = Execution(**{name: value for name, value in given.items() if name in local})
    with one_command(execution.timeout):
        experiment = _experiment(command, declared, given, reference)
    places = [Path(x).expanduser().resolve() for x in alternatives(given.get("plugin"))]
    if any(map(Path.is_dir, places)):  # Any of a folder's files may crash or hang.
        execution = replace(execution, timeout=execution.timeout or FOLDER_SECONDS)
    made = run_task(task_of(command), experiment, execution)
    values = {name: getattr(experiment, name) for name in declared} | {"plugin": places}
    return replace(
        Results.of(made),
        provenance=_provenance(values, declared) | made.provenance,
        recipe=_recipe(command, values, declared),
    )


def _experiment(
    command: str, declared: Mapping[str, Option], given: Mapping[str, Any], reference: str | None
) -> Experiment:
    """Resolve every option, so that a misspelling is refused before any work."""
    registry = Registry(alternatives(given.get("plugin")))
    values: dict[str, Any] = {}
    for name, each in declared.items():
        value = given.get(name, None if each.many else each.default)
        read = _READERS.get(name, lambda value: value)
        several = alternatives(value, *_DEFAULTS.get(name, [None]))
        if name == "faces" and not alternatives(value):
            values[name] = []  # Each detector has its own default.
        elif name == "learn_from":  # None stands for `none`, as among detectors.
            named = [x for x in alternatives(value) if unless_none(x) is not None]
            values[name] = [None] * (len(named) < len(several)) + (
                datasets(registry, named) if named else []
            )
        elif name == "by":
            values[name] = list(dict.fromkeys(map(str, alternatives(value))))
        elif each.plugin == "dataset":
            kind = Scenes if (command, name) == ("detect", "dataset") else Faces
            values[name] = datasets(registry, value, kind)
        elif name == "detector" and command != "detect":
            values[name] = detectors_or_none(registry, value)
            values["faces"] = datasets(registry, None) if any(values[name]) else []
        elif each.plugin:
            values[name] = (resolve_chains if each.chain else resolve)(
                registry, each.plugin, several
            )
        else:
            values[name] = list(dict.fromkeys(map(read, several))) if each.many else read(value)
    values["plugin"] = registry.files
    method = task_of(command).method
    own = [x.plugin.content for x in values["dataset"] if isinstance(x.plugin, InMemory)]
    if sum(isinstance(x, Faces) and are_vectors(x) for x in own) == len(values["dataset"]) > 0:
        values[method] = resolve(registry, method, alternatives(given.get(method), "embeddings"))
    if values.get("tune"):
        values[method] = _sweeps(registry, alternatives(given.get(method)))
    if not alternatives(given.get(method)):
        theirs = _offered(registry, method)
        values[method] = [*values[method][: 0 if theirs and reference else None], *theirs]
    if reference and reference not in [spec.label for spec in values[method]]:
        values[method] = [*resolve(registry, method, [reference]), *values[method]]
    splitting = [name for name in ("train", "test", "protocol") if given.get(name)]
    if values.get("pairs") == [None] and splitting:
        values["pairs"] = ["all"]
    if "pairs" in values and not {*PAIR_SCHEMES[:2], None} & {*values["pairs"]}:
        for name in splitting:
            raise InputError(
                f"--pairs {Path(values['pairs'][0]).name} says what is compared: leave out "
                f"--{name}."
            )
        values["protocol"] = []
    return Experiment(**values)


def _offered(registry: Registry, kind: str) -> list[Spec]:
    """What the plugin files offer. One that cannot be used gets a row that says why."""
    helpers = set().union(*PluginFiles.latest.helpers.values()) if PluginFiles.latest else set()
    specs = []
    for file in map(str, registry.files):
        entries, stem = registry.offered_by(file), registry.stem(file)
        cause = registry.broken.get(file, "")
        if file in registry.from_folders and not (entries or cause or Path(file) in helpers):
            cause = (
                f"it offers nothing. It needs a function facebench_{kind}s with @facebench.hookimpl"
            )
        if cause:
            specs.append(
                Spec(stem, stem, Unavailable(f"{Path(file).name} failed to load: {cause}"))
            )
        for name in (entry.name for entry in entries if entry.kind == kind):
            try:
                specs += resolve(registry, kind, [name])
            except InputError as error:
                specs.append(Spec(name, name, Unavailable(str(error))))
    return specs


def _sweeps(registry: Registry, given: Sequence[Any]) -> list[Spec]:
    """For `--tune`: the recognizers, with each sweep as one that has `choices`."""
    specs = {
        spec.label: spec
        for spec in resolve(registry, "recognizer", [x for x in given if not isinstance(x, str)])
    }
    found: dict[str, Spec] = {}
    for item in given:
        if not isinstance(item, str):
            found |= specs
            continue
        first, *others = choices = resolve(registry, "recognizer", [item])
        if any(spec.plugin.frame != first.plugin.frame for spec in others):
            raise InputError(
                f"The settings of {item} ask for different crops, and cannot be tuned."
            )
        spec = replace(first, label=item.strip(), choices=tuple(choices)) if others else first
        found[spec.label] = spec
    if not any(spec.choices for spec in found.values()):
        raise InputError(
            "--tune chooses among a sweep's settings. Give one, as in -r eigen:components=5..50+5."
        )
    return list(found.values())


def _group_text(given: Any) -> str | None:
    if given is None:
        return None
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return ",".join(map(str, given)) if several else str(given).strip()


def _seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, at least 0, not {seed!r}.")
    return int(seed)


def _repeats(repeats: int) -> int:
    if not 1 <= repeats <= MOST_REPEATS:
        raise InputError(f"Repeats must be from 1 to {MOST_REPEATS:,}, not {repeats}.")
    return repeats


_READERS: dict[str, Callable[[Any], Any]] = {
    "pairs": lambda given: given and os.fspath(given),
    "train": _group_text,
    "test": _group_text,
    "tune": _group_text,
    "size": parse_size,
    "scale": parse_scales,
    "seed": _seed,
    "repeats": _repeats,
}


def _typed(value: Any, declared: Option) -> Any:
    """One resolved value, as it would be typed."""
    if declared.plugin:
        return (chain_label(value) or "none") if declared.chain else value.label
    return as_text(value) if isinstance(value, tuple) else value


def _recipe(
    command: str, values: Mapping[str, Any], declared: Mapping[str, Option]
) -> dict[str, Any]:
    """The config that repeats an experiment, with its sweeps written out."""
    recipe: dict[str, Any] = {"command": command}
    for name, each in declared.items():
        if each.many:
            recipe[name] = ["none" if x is None else _typed(x, each) for x in values[name]]
        else:
            recipe[name] = _typed(values[name], each)
    return {key: value for key, value in recipe.items() if value not in (None, [], ["none"])}


def _changes_nothing(step: Spec) -> bool:
    """The first parameter of a built-in perturbation is its level."""
    return not step.third_party and next(iter(step.settings()["parameters"].values())) == 0


def _provenance(values: Mapping[str, Any], declared: Mapping[str, Option]) -> dict[str, Any]:
    """What a reader needs to trust a run: every parameter of each plugin, defaults included."""
    versions = {"facebench": facebench.__version__, "python": sys.version.split()[0]}
    found: dict[str, Any] = {
        "versions": versions | {"numpy": np.__version__, "pillow": PIL.__version__}
    }
    for name, each in declared.items():
        if each.plugin:
            specs = (
                [step for chain in values[name] for step in chain] if each.chain else values[name]
            )
            title = f"{each.plugin}s" if each.chain or name == each.plugin else name
            found[title] = {
                x.label: x.settings() for spec in specs if spec for x in spec.choices or [spec]
            }
        elif not each.many:
            found[name] = _typed(values[name], each)
    if zeros := [chain_label(x) for x in values["perturb"] if x and all(map(_changes_nothing, x))]:
        found["at_level_zero"] = zeros
    if "recognizer" in values:
        found["in_colour"] = [spec.label for spec in values["recognizer"] if spec.plugin.colour]
        found["stored"] = [
            x.label for x in values["recognizer"] if isinstance(x.plugin, HasVectors)
        ]
    return found
