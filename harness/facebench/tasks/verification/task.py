"""How verification is evaluated, and what it shows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import PairList
from facebench.contracts.matching import FeatureTable
from facebench.contracts.protocols import Census
from facebench.contracts.recognizers import Matches, Model
from facebench.errors import InputError, PluginError, Skip, blame
from facebench.linalg import distinct
from facebench.options import Experiment
from facebench.registry.specs import Spec
from facebench.results.curves import Curve
from facebench.results.displays import Chart, Exhibit, Listing
from facebench.results.entries import Metric
from facebench.results.run import COSTS, Run
from facebench.results.view import View
from facebench.samples.attributes import Attribute
from facebench.samples.labels import grouped
from facebench.samples.splits import Round, Split
from facebench.samples.table import need_people
from facebench.tasks.features import Features
from facebench.tasks.fitting import Enrolled, enroll
from facebench.tasks.galleries import LargeGallery
from facebench.tasks.inputs import Inputs, Request
from facebench.tasks.loader import Loader
from facebench.tasks.matching import collected, failed_references, matched, one_by_one
from facebench.tasks.recognition import Recognition, Setting
from facebench.tasks.task import Arrays, Item, Outcome, Work
from facebench.tasks.tuning import CV, choices_made
from facebench.tasks.verification.cell import (
    ACCURACY,
    AUC,
    BEST_TOTAL,
    COLUMNS,
    EER,
    TOTAL,
    VerificationCell,
    fnmr_metric,
    tar_metric,
)
from facebench.tasks.verification.displays import curve_charts, exhibits, thresholds
from facebench.tasks.verification.pair_files import read_pairs
from facebench.tasks.verification.pairs import (
    IMAGES,
    SCHEMES,
    STREAMED,
    Pairs,
    as_listed,
    by_scheme,
    every_two,
)
from facebench.tasks.verification.streaming import Stream


class Verification(Recognition):
    name, cell = "verification", VerificationCell
    METRICS = (EER, AUC, TOTAL, BEST_TOTAL, ACCURACY, *COSTS)
    FAMILIES = {"tar@0.001": tar_metric, "fnmr@0.01": fnmr_metric}  # noqa: RUF012
    COLUMNS, IN_EVERY_ROW = COLUMNS, (EER, AUC)
    TUNED_FOR = "the lowest EER"
    DEFINITIONS = (
        "A claim is accepted when its distance is at most the threshold. FMR is the share of "
        "non-mated pairs that are accepted, and FNMR that of mated pairs that are rejected. "
        "EER is where the two cross on the ROC polyline.",
        "Unless a figure is a TAR or is labelled as hindsight, its threshold was chosen on "
        "the other folds "
        "of a pairs file, or on the pairs among the other four fifths of the people.",
    )

    def settings(self, experiment: Experiment, loader: Loader) -> Iterator[Setting]:
        asked = [each or _usual_pairs(loader) for each in experiment.pairs]
        schemes = [each for each in asked if isinstance(each, str) and each in SCHEMES]
        splits = list(super().settings(experiment, loader)) if schemes else []
        for pairs in asked:
            if isinstance(pairs, str) and pairs in SCHEMES:
                found = [
                    x if x.failure else x._replace(split=by_scheme(x.split, pairs)) for x in splits
                ]
            else:
                found = [_of_samples(pairs, experiment, loader)]
            name = pairs if isinstance(pairs, str) else pairs.name
            axis = {"pairs": name} if len(asked) > 1 else {}
            yield from (each._replace(labels=each.labels | axis) for each in found)

    def scored(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        if STREAMED in work.job.split.arrays:
            return collected(work.undivided(), partial(_streamed, work))
        pairs = Pairs.among(work.job.split.arrays)
        if pairs.reference is None:
            return matched(work, partial(_picked, pairs))
        return collected(work, partial(_image_pairs, work, pairs))

    def loss(self, mated: Array, others: Array, wrong: Array) -> float:
        return Curve(mated, others).eer

    def broken_down(self, split: Split, by: tuple[Attribute, ...]) -> Split:
        if by and STREAMED in split.arrays:  # Its counts then depend on the attributes.
            split = replace(split, arrays={**split.arrays, "by": np.array([x.codes for x in by])})
        return super().broken_down(split, by)

    def ordered(self, arrays: Arrays) -> Arrays:
        arrays = dict(arrays)
        if "places" in arrays:
            distances = np.empty_like(arrays["distances"])
            distances[arrays.pop("places")] = arrays["distances"]
            arrays["distances"] = distances
        if "counted" in arrays:
            arrays |= {"counted": arrays["counted"].sum(axis=0), "edge": arrays["edge"][:1]}
        if arrays["distances"].min() == np.inf:
            raise PluginError("the distance of every pair is NaN")
        return arrays | failed_references(arrays) | choices_made(arrays)

    def usual_metrics(self, run: Run[VerificationCell]) -> list[Metric]:
        cell = next((cell for cell in run.cells if cell.status == "ok"), None)
        mated, others = cell.scored.counts if cell else (1, 0)
        of_samples = cell and (cell.pairs.reference is not None or not cell.split.census.named)
        if (cell and cell.is_streamed) or (of_samples and others >= max(10 * mated, 1000)):
            # As papers on large sets give them: the finest rates with ten false accepts or more.
            powers = [power for power in range(2, 7) if others >= 10 * 10**power]
            return [*(self.metric(f"tar@1e-{power}") for power in powers[-3:]), EER]
        rates = [self.metric(name) for name in ("fnmr@0.1", "fnmr@0.01", "fnmr@0.001")]
        resolved = [rate for rate in rates if cell and cell.figures(rate)[-1]["value"] is not None]
        return (
            [ACCURACY, EER, AUC, *resolved[-1:]]
            if of_samples
            else [EER, AUC, *resolved[-1:], TOTAL, BEST_TOTAL]
        )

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


def _usual_pairs(loader: Loader) -> str | PairList:
    with suppress(PluginError):  # The cells will tell of it.
        own = loader.samples().listed.pairs
        return own if isinstance(own, PairList) else str(own or "all")
    return "all"


def _of_samples(pairs: str | PairList, experiment: Experiment, loader: Loader) -> Setting:
    """Pairs of two images, or of two templates."""
    found: list[PairList] = []
    path = Path(pairs if isinstance(pairs, str) else pairs.name).expanduser()

    def listed(census: Census) -> PairList:
        if not found:
            found.append(read_pairs(path, census) if isinstance(pairs, str) else pairs)
        return found[0]

    def used(census: Census) -> Array:
        mask = np.zeros(len(census), bool)
        mask[listed(census).first] = mask[listed(census).second] = True
        return mask

    if isinstance(pairs, str) and pairs != IMAGES and not path.is_file():
        raise InputError(
            f"--pairs is all, previous, images or a file, and there is no file {path}."
        )
    data, failure = loader.load(None if pairs == IMAGES else used)
    if experiment.tune not in (None, CV):
        raise InputError(f"--pairs {path.name} leaves no group to tune on. Use --tune cv.")
    if failure:
        split = Split(data.census, (), "nothing", ())
    elif pairs != IMAGES:
        split = as_listed(data.census, listed(data.census), experiment.repeats)
    else:
        need_people(data.census)
        split = every_two(data.census, experiment.repeats)
    labels = {"protocol": IMAGES if pairs == IMAGES else f"pairs:{path.name}", "train": ""}
    split = replace(split, templates=data.templates)
    if failure or not (others := loader.others(data)):
        return Setting(labels, data, split, failure)
    return Setting(labels, data, others.teaching(split, as_listed=True), others=others)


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
    job, fold, labels = work.job, current.fold, work.job.split.census.labels
    listed = len(pairs.probe) // len(current.repeats)
    references, probes, places = pairs.reference[:listed], pairs.probe[:listed], None
    if pairs.fold is not None or job.share[1] > 1:
        own = np.isin(probes, fold.probes, kind="table")
        places = np.flatnonzero(
            own if pairs.fold is None else own & (pairs.fold[:listed] == current.number)
        )
        references, probes = references[places], probes[places]
    inputs = Inputs(work.pipeline, job.split.templates)
    shared = job.share[1] > 1
    used = distinct(np.concatenate([references if shared else fold.enrolled, fold.probes]))
    has_face = np.ones(len(labels), bool)
    has_face[used] = inputs.acquired(used)
    faces = None if has_face.all() else has_face[references] & has_face[probes]
    if faces is not None:
        references, probes, used = references[faces], probes[faces], used[has_face[used]]

    def scored(spec: Spec, model: Model, features: Features | None, item: Item) -> Arrays:
        score = partial(_by_galleries, spec, model, labels)
        with blame(spec.label, "distances"):
            found = [
                (partial(_by_features, features, used) if features else score)(
                    inputs, references, Request(probes, item.perturb, repeat)
                )
                for repeat in (current.repeats if item.perturb else [0])
            ]
        distances = found[0]
        if faces is not None or len(current.repeats) > 1:
            distances = np.full(
                (len(current.repeats), len(probes if faces is None else faces)), np.inf
            )
            distances[:, slice(None) if faces is None else faces] = found
        if places is None:
            return {"distances": distances.ravel()}
        every = np.concatenate([places + repeat * listed for repeat in current.repeats])
        return {"distances": distances.ravel(), "places": every}

    yield from one_by_one(work, inputs, fold, items, is_first, scored)
    work.progress((current.number + 1) / len(job.split.rounds))


def _streamed(
    work: Work, current: Round, items: Sequence[Item], is_first: bool
) -> Iterator[tuple[Item, Outcome, bool]]:
    split, fold, labels = work.job.split, current.fold, work.job.split.census.labels
    inputs = Inputs(work.pipeline, split.templates)
    references, probes = (
        x[np.argsort(labels[x], kind="stable")] for x in (fold.enrolled, fold.probes)
    )

    def scored(spec: Spec, model: Model, features: Features | None, item: Item) -> Arrays:
        if not features:
            raise Skip("it gives no vector of features, which so many pairs need")
        with blame(spec.label, "distances"):
            metric = features.embedder.distance
            gallery = LargeGallery(
                references, labels[references], features.reader(inputs, references), metric
            )
            table = FeatureTable.of(features.rows(inputs, Request(probes, item.perturb)), metric)
            return Stream(split, gallery, probes, table).scored(
                work.job.share, work.progress_of(item)
            )

    return one_by_one(work, inputs, fold, items, is_first, scored)


def _by_features(
    features: Features, used: Array, inputs: Inputs, references: Array, probes: Request
) -> Array:
    """`used` has each sample of the pairs once."""
    if not len(references):
        return np.zeros(0)
    table = features.clean(inputs, distinct(references) if probes.perturb else used)
    theirs, places = table, probes.images
    if probes.perturb:
        images, places = np.unique(places, return_inverse=True)
        theirs = FeatureTable.of(
            features.rows(inputs, replace(probes, images=images)), table.metric
        )
    if np.isnan((distances := table.paired(references, theirs, places)).max()):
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
