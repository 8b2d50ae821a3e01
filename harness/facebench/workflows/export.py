"""`facebench.load`: saved runs and score files as results, with no recognizer run again."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError, PluginError
from facebench.io.writing import RUN_FILE
from facebench.registry.discovery import Registry
from facebench.registry.specs import chain_label, resolve_chains
from facebench.results.merging import merged
from facebench.results.privacy import scrubber
from facebench.results.run import Run
from facebench.results.saved import read_run
from facebench.samples import loading
from facebench.samples.loading import Loaded, images_among
from facebench.samples.pipeline import CellImages, Pipeline
from facebench.samples.splits import Split
from facebench.samples.table import Samples
from facebench.tasks.detection.first_release import upgraded
from facebench.tasks.detection.task import DETECTION
from facebench.tasks.identification.task import IDENTIFICATION
from facebench.tasks.recognition import Recognition
from facebench.tasks.score_files import as_verification
from facebench.tasks.score_runs import alone, beside, read_scores
from facebench.tasks.task import Task
from facebench.tasks.verification.task import VERIFICATION
from facebench.views.results import Results
from facebench.workflows.options import alternatives, datasets, parse_size


def load(
    *sources: str | os.PathLike[str], images: bool = False, plugin: Any = None, **view: Any
) -> Results[Any]:
    """Saved runs and score files, as one set of results. Other keywords set its view.

    With `images`, the datasets are read again, for a report or a picture of the mistakes.
    """
    if not sources:
        raise InputError("Name a saved run or a score file.")
    metrics = alternatives(view.get("metric"))
    paths = [Path(source) for source in sources]
    return gather(paths, view, metrics, plugin, lambda _: images, warnings.warn).viewed(**view)


def gather(
    sources: Sequence[Path],
    view: Mapping[str, Any],
    metrics: Sequence[str],
    plugin: Any,
    wants_faces: Callable[[Results[Any]], bool],
    warn: Callable[[str], None],
) -> Results[Any]:
    """The sources as the kind of results that the view asks for."""
    for path in sources:
        if not path.exists():
            raise InputError(f"There is no saved run or score file {path}.")
    folders = [path.parent if path.name == RUN_FILE else path for path in sources]
    kind = _kind_asked(view, metrics)
    runs = []
    for folder in filter(Path.is_dir, folders):
        results = read_run(folder, (IDENTIFICATION, VERIFICATION, DETECTION), {"figures": upgraded})
        if kind is VERIFICATION and results.task is IDENTIFICATION:
            results = as_verification(results)
        runs.append((folder.resolve().name, results))
    for path in folders:
        if not path.is_dir():
            scores = read_scores(path)
            joined = beside(scores, runs[0][1]) if runs else alone(scores, kind is IDENTIFICATION)
            runs.append((path.stem, joined))
    whole = Results.of(merged(runs))
    if not wants_faces(whole):
        return replace(whole, loaded_from=tuple(sources))
    registry = Registry(alternatives(plugin))
    whole = Results.of(merged([(x, _with_images(run, x, registry, warn)) for x, run in runs]))
    return replace(whole, loaded_from=tuple(sources))


def _kind_asked(view: Mapping[str, Any], metrics: Sequence[str]) -> Task | None:
    """Scores serve both identification and verification. What is asked of them tells which."""
    names = {view.get("plot"), view.get("table")}
    if view.get("threshold") is not None or names & {"roc", "det", "thresholds", "wrong-decisions"}:
        return VERIFICATION
    if (
        names & {"cmc", "open-set", "people", "confusion", "agreement", "strangers"}
        or view.get("table") == "mistakes"
    ):
        return IDENTIFICATION
    fitting: list[Task] = []
    for kind in (IDENTIFICATION, VERIFICATION):
        with suppress(InputError):
            fitting += [kind] * all(kind.metric(name) for name in metrics)
    return fitting[0] if len(fitting) == 1 else None


def _with_images(
    results: Run[Any], name: str, registry: Registry, warn: Callable[[str], None]
) -> Run[Any]:
    """A saved run holds no faces. They come from its datasets, if those are here and unchanged."""
    if not isinstance(results.task, Recognition) or not results.recipe:
        return results
    recipe = results.recipe

    @cache
    def loaded(split: Split, colour: bool, as_listed: bool) -> Loaded:
        census, cause = split.census, "its images have changed"
        used = np.bincount(split.used_images(), minlength=len(census)) > 0

        def listed(found: Census) -> Array:
            # The first release read every image for a list of pairs, and kept no rounds.
            return used if used.any() and len(found) == len(used) else np.ones(len(found), bool)

        for spec in datasets(registry, recipe.get("dataset")):
            try:
                samples = Samples(spec, needs_people=False)
                wanted = images_among(samples, listed) if as_listed else None
                data = loading.load(samples, parse_size(census.size), [colour], wanted).pooled(
                    samples.listed
                )
            except InputError as error:
                cause = str(error)
            else:
                if data.census.digest == census.digest:
                    return data
        raise InputError(cause)

    try:
        if any(cell.labels["detector"] for cell in results.cells):
            raise InputError("a detector cut its faces, and a saved run does not keep where")
        steps = {}
        for axis, kind in (("preprocess", "preprocessor"), ("perturb", "perturbation")):
            chains = resolve_chains(registry, kind, alternatives(recipe.get(axis), None))
            labels = [chain_label(chain) for chain in chains]
            steps[axis] = dict(zip(scrubber(labels)(labels), chains, strict=True))
        cells = []
        for cell in results.cells:
            if (
                cell.status == "ok"
                and cell.labels["recognizer"] not in results.provenance.get("stored", ())
                and cell.labels["size"]
            ):
                labels_ = cell.labels
                colour = labels_["recognizer"] in results.provenance.get("in_colour", ())
                preprocess, perturb = (steps[axis][labels_[axis]] for axis in steps)
                data = loaded(cell.split, colour, labels_["protocol"].startswith("pairs:"))
                pipeline = Pipeline(data.pixels[colour], preprocess, results.provenance["seed"])
                cell = replace(cell, images=CellImages(pipeline, perturb, data.templates))
            cells.append(cell)
    except (InputError, PluginError, KeyError) as error:
        warn(f"The pictures of {name} are left out: {str(error).rstrip('.')}.")
        return results
    return replace(results, cells=cells)
