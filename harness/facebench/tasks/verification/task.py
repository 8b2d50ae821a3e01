"""How verification is evaluated, and what it shows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.contracts.recognizers import Matches, Model
from facebench.errors import PluginError, blame
from facebench.linalg import blocks, distinct
from facebench.options import Experiment
from facebench.registry.specs import Spec
from facebench.results.displays import Chart, Exhibit, Listing
from facebench.results.entries import Metric
from facebench.results.run import TIME, Run
from facebench.results.view import View
from facebench.samples.labels import grouped
from facebench.samples.splits import Round, Split
from facebench.tasks.fitting import Enrolled, enroll, fit, overrides_fit
from facebench.tasks.inputs import Features, Inputs, Request, is_plain_embedder
from facebench.tasks.recognition import (
    Loader,
    Recognition,
    Setting,
    collected,
    failed_references,
    matched,
)
from facebench.tasks.task import STOPS, Arrays, Item, Outcome, Work
from facebench.tasks.verification.cell import (
    ACCURACY,
    AUC,
    BEST_TOTAL,
    COLUMNS,
    EER,
    TOTAL,
    VerificationCell,
    fnmr_metric,
)
from facebench.tasks.verification.displays import curve_charts, exhibits, thresholds
from facebench.tasks.verification.pair_files import PairFile
from facebench.tasks.verification.pairs import SCHEMES, Pairs, as_listed, by_scheme


class Verification(Recognition):
    name, cell = "verification", VerificationCell
    METRICS = (EER, AUC, TOTAL, BEST_TOTAL, ACCURACY, TIME)
    FAMILIES = {"fnmr@0.01": fnmr_metric}  # noqa: RUF012
    COLUMNS, IN_EVERY_ROW = COLUMNS, (EER, AUC)
    DEFINITIONS = (
        "A claim is accepted when its distance is at most the threshold. FMR is the share of "
        "non-mated pairs that are accepted, and FNMR that of mated pairs that are rejected. "
        "EER is where the two cross on the ROC polyline.",
        "Unless a figure is labelled as hindsight, its threshold was chosen on the other folds "
        "of a pairs file, or on the pairs among the other four fifths of the people.",
    )

    def settings(self, experiment: Experiment, loader: Loader) -> Iterator[Setting]:
        asked = [each or _usual_pairs(loader) for each in experiment.pairs]
        files = {x: PairFile(Path(x).expanduser()) for x in asked if x not in SCHEMES}
        splits = list(super().settings(experiment, loader)) if len(files) < len(asked) else []
        for pairs in asked:
            axis = {"pairs": pairs} if len(asked) > 1 else {}
            for setting in (
                splits if pairs in SCHEMES else [_listed(files[pairs], experiment, loader)]
            ):
                if pairs in SCHEMES and not setting.failure:
                    setting = setting._replace(split=by_scheme(setting.split, pairs))
                yield setting._replace(labels=setting.labels | axis)

    def evaluate(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        pairs = Pairs._make(map(work.job.split.arrays.get, Pairs._fields))
        if pairs.reference is None:
            return matched(work, partial(_picked, pairs))
        return collected(work, partial(_image_pairs, work, pairs))

    def ordered(self, arrays: Arrays) -> Arrays:
        distances = np.empty_like(arrays["distances"])
        distances[arrays["places"]] = arrays["distances"]
        if (distances == np.inf).all():
            raise PluginError("the distance of every pair is NaN")
        return {"distances": distances, **failed_references(arrays)}

    def usual_metrics(self, run: Run[VerificationCell]) -> list[Metric]:
        cell = next((cell for cell in run.cells if cell.status == "ok"), None)
        rates = [self.metric(name) for name in ("fnmr@0.1", "fnmr@0.01", "fnmr@0.001")]
        resolved = [rate for rate in rates if cell and cell.figures(rate)[-1]["value"] is not None]
        if cell and cell.pairs.reference is not None:
            return [ACCURACY, EER, AUC, *resolved[-1:]]
        return [EER, AUC, *resolved[-1:], TOTAL, BEST_TOTAL]

    def implied_table(self, view: View) -> str | None:
        return "thresholds" if view.threshold else None

    def listings(self, run: Run[VerificationCell]) -> dict[str, Callable[[], Listing]]:
        return {"thresholds": partial(thresholds, run)}

    def charts(self, run: Run[VerificationCell], trends: dict[str, Chart]) -> dict[str, Chart]:
        charts = curve_charts(run) | trends
        sweeps = "sweep" in charts and max(len(each.x) for each in charts["sweep"].series) > 3
        first = "thresholds" if run.view.threshold else "sweep" if sweeps else "roc"
        return dict(sorted(charts.items(), key=lambda named: named[0] != first))

    def exhibits(self, run: Run[VerificationCell]) -> Iterator[Exhibit]:
        return exhibits(run)


VERIFICATION = Verification()


def _usual_pairs(loader: Loader) -> str:
    with suppress(PluginError):  # The cells will tell of it.
        return str(loader.samples().faces.pairs or "all")
    return "all"


def _listed(file: PairFile, experiment: Experiment, loader: Loader) -> Setting:
    found = []

    def used(census: Census) -> Array:
        found.append(file.images(census))
        return np.bincount(found[0].ravel(), minlength=len(census)) > 0

    data, failure = loader.load(used)
    split = Split(data.census, (), "nothing", ())
    if not failure:
        split = as_listed(data.census, found[0], file, experiment.repeats)
    return Setting({"protocol": f"pairs:{file.path.name}", "train": ""}, data, split, failure)


def _picked(
    pairs: Pairs, enrolled: Enrolled, matches: Matches, request: Request, current: Round
) -> Arrays:
    """Of a batch's distances to everyone enrolled, those that the pairs name."""
    start, stop = 0, len(pairs.probe)
    for column, first, last in (
        (pairs.repeat, request.repeat, request.repeat),
        (pairs.gallery, current.number, current.number),
        (pairs.probe, request.images[0], request.images[-1]),
    ):
        if column is not None:
            bounds = np.array([first, last + 1], column.dtype)
            start, stop = start + np.searchsorted(column[start:stop], bounds)
    rows = np.searchsorted(request.images, pairs.probe[start:stop])
    columns = np.searchsorted(enrolled.people, pairs.claimed[start:stop])
    return {"distances": matches.distances[rows, columns], "places": np.arange(start, stop)}


def _image_pairs(
    work: Work, pairs: Pairs, current: Round, items: Sequence[Item], is_first: bool
) -> Iterator[tuple[Item, Outcome, bool]]:
    """Score the pairs of one fold. No pair's distance depends on another pair."""
    assert pairs.reference is not None
    labels, fold, inputs = work.job.split.census.labels, current.fold, Inputs(work.pipeline)
    listed = len(pairs.probe) // len(current.repeats)
    own = np.isin(pairs.probe[:listed], fold.probes, kind="table")
    places = np.flatnonzero(
        own if pairs.fold is None else own & (pairs.fold[:listed] == current.number)
    )
    references, probes = pairs.reference[places], pairs.probe[places]
    acquired = work.pipeline.images.acquired
    faces = acquired(references) & acquired(probes)
    references, probes = references[faces], probes[faces]
    by_method = grouped(items, lambda item: item.method)
    learning = any(map(overrides_fit, by_method))
    trained = work.pipeline.acquired(fold.train if learning else fold.train[:0])
    models = fit(list(by_method), partial(inputs.known, trained), labels[trained])
    for spec, model in models.items():
        features = None
        for item in by_method[spec]:
            try:
                if isinstance(model, Exception):
                    raise model
                if is_first and spec.third_party and len(references):
                    few = distinct(references)[: 4 if is_plain_embedder(model) else 1]
                    enroll(spec, model, inputs, labels, few).check(fold.probes)
                if is_plain_embedder(model):
                    features = features or inputs.features(spec, model) or Features(spec, model)
                    score = partial(_by_features, spec, features)
                else:
                    score = partial(_by_galleries, spec, model, labels)
                found = np.full((len(current.repeats), len(places)), np.inf)
                found[:, faces] = [
                    score(inputs, references, Request(probes, item.perturb, repeat))
                    for repeat in (current.repeats if item.perturb else [0])
                ]
                every = np.concatenate([places + repeat * listed for repeat in current.repeats])
                yield item, Outcome({"distances": found.ravel(), "places": every}), True
            except STOPS as error:
                yield item, Outcome.stopped(error), True
    work.progress((current.number + 1) / len(work.job.split.rounds))


def _by_features(
    spec: Spec, features: Features, inputs: Inputs, references: Array, probes: Request
) -> Array:
    distances = np.empty(len(references))
    with blame(spec.label, "distances"):
        wanted = references if probes.perturb else np.concatenate([references, probes.images])
        table = features.clean(inputs, distinct(wanted))
        for part in blocks(len(references), inputs.batch_size):
            images, which = np.unique(probes.images[part], return_inverse=True)
            request = replace(probes, images=images)
            theirs, places = features.probes(inputs, request, next(inputs.probes([request])))
            distances[part] = table.paired(references[part], theirs, places[which])
        if np.isnan(distances).any():
            raise ValueError("the distances hold NaN or infinity")
    return distances


def _by_galleries(
    spec: Spec, model: Model, labels: Array, inputs: Inputs, references: Array, probes: Request
) -> Array:
    """Each reference is a gallery of its own."""
    distances = np.empty(len(references))
    for reference, places in grouped(range(len(references)), references.item).items():
        enrolled = enroll(spec, model, inputs, labels, np.array([reference]))
        distances[places] = enrolled.match(replace(probes, images=probes.images[places])).distances[
            :, 0
        ]
    return distances
