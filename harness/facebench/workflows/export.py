"""`facebench.load`: saved runs and score files as results, with no recognizer run again."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from facebench.engine import loading
from facebench.engine.feed import CellPictures, Pipeline
from facebench.errors import InputError, PluginError
from facebench.io.writing import RUN_FILE
from facebench.registry.discovery import Registry
from facebench.registry.specs import chain_label, resolve_chains
from facebench.results.base import Results
from facebench.results.identification import Identification
from facebench.results.joining import alone, beside
from facebench.results.merging import merged
from facebench.results.pairing import paired
from facebench.results.privacy import scrubber
from facebench.results.saving import read_run
from facebench.results.score_files import ScoreFile
from facebench.results.verification import Verification
from facebench.workflows.options import alternatives, datasets, parse_size


def load(
    *sources: str | os.PathLike[str], images: bool = False, plugin: Any = None, **view: Any
) -> Results[Any]:
    """Saved runs and bob score files, as one set of results. Other keywords set its view.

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
        results = read_run(folder)
        if kind is Verification and isinstance(results, Identification):
            results = paired(results)
        runs.append((folder.resolve().name, results))
    for path in folders:
        if not path.is_dir():
            scores = ScoreFile(path)
            joined = beside(scores, runs[0][1]) if runs else alone(scores, kind is Identification)
            runs.append((path.stem, joined))
    whole = merged(runs)
    if not wants_faces(whole):
        return replace(whole, loaded_from=tuple(sources))
    registry = Registry(alternatives(plugin))
    whole = merged([(name, _with_pictures(run, name, registry, warn)) for name, run in runs])
    return replace(whole, loaded_from=tuple(sources))


def _kind_asked(view: Mapping[str, Any], metrics: Sequence[str]) -> type[Results[Any]] | None:
    """Scores serve both identification and verification. What is asked of them tells which."""
    names = {view.get("plot"), view.get("table")}
    if view.get("threshold") is not None or names & {"roc", "det", "thresholds"}:
        return Verification
    if names & {"cmc", "open-set", "people", "confusion"} or view.get("table") == "mistakes":
        return Identification
    fitting: list[type[Results[Any]]] = []
    for kind in (Identification, Verification):
        with suppress(InputError):
            fitting += [kind] * all(kind.metric(name) for name in metrics)
    return fitting[0] if len(fitting) == 1 else None


def _with_pictures(
    results: Results[Any], name: str, registry: Registry, warn: Callable[[str], None]
) -> Results[Any]:
    """A saved run holds no faces. They come from its datasets, if those are here and unchanged."""
    if not isinstance(results, Identification | Verification) or not results.recipe:
        return results
    recipe = results.recipe
    as_listed = results.cells[0].labels["protocol"].startswith("pairs:")

    @cache
    def pixels(digest: str, size: str, colour: bool) -> Any:
        cause = "its images have changed"
        for spec in datasets(registry, recipe.get("dataset")):
            try:
                (data,) = loading.load(spec, parse_size(size), [colour], as_listed)
            except InputError as error:
                cause = str(error)
            else:
                if data.census.digest == digest:
                    return data.pixels
        raise InputError(cause)

    try:
        steps = {}
        for axis, kind in (("preprocess", "preprocessor"), ("perturb", "perturbation")):
            chains = resolve_chains(registry, kind, alternatives(recipe.get(axis), None))
            labels = [chain_label(chain) for chain in chains]
            steps[axis] = dict(zip(scrubber(labels)(labels), chains, strict=True))
        cells = []
        for cell in results.cells:
            if cell.status == "ok":
                census, labels_ = cell.split.census, cell.labels
                colour = labels_["recognizer"] in results.provenance.get("in_colour", ())
                preprocess, perturb = (steps[axis][labels_[axis]] for axis in steps)
                images = pixels(census.digest, census.size, colour)
                pipeline = Pipeline(images, preprocess, results.provenance["seed"])
                cell = replace(cell, pictures=CellPictures(pipeline, perturb))
            cells.append(cell)
    except (InputError, PluginError, KeyError) as error:
        warn(f"The pictures of {name} are left out: {str(error).rstrip('.')}.")
        return results
    whole: Results[Any] = results
    return replace(whole, cells=cells)
