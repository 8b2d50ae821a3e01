"""How detection is evaluated, and what it shows."""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np

from facebench.errors import InputError
from facebench.io.cache import Cache
from facebench.options import Experiment
from facebench.registry.discovery import Registry
from facebench.registry.specs import Chain, chain_label, resolve_one
from facebench.results.displays import Chart, Exhibit
from facebench.results.entries import Metric
from facebench.results.run import Run
from facebench.samples.pixels import Photos
from facebench.samples.search import FaceSizes, Search, crops_of, fit_detector, is_pretrained
from facebench.tasks.detection.cell import (
    ALARMS,
    AP,
    COLUMNS,
    FOUND,
    MARK,
    RECALL,
    SEARCH,
    SEARCH_TIME,
    DetectionCell,
    recall_metric,
)
from facebench.tasks.detection.displays import curve_charts, exhibits
from facebench.tasks.detection.metrics import as_boxes, match_boxes
from facebench.tasks.detection.scenes import SceneSplit, check_stays_put, load_scenes, moved_marks
from facebench.tasks.inputs import Request
from facebench.tasks.task import STOPS, Arrays, Item, Outcome, PlannedCell, Task, Work

_AT = {alarms: recall_metric(f"recall@{alarms}") for alarms in (0, 10, 100)}


class Detection(Task):
    name, method, cell = "detection", "detector", DetectionCell
    clusters = ("photo", "photos")
    METRICS = (AP, RECALL, ALARMS, SEARCH_TIME)
    FAMILIES = {"recall@10": recall_metric}  # noqa: RUF012
    # The time differs from run to run, so a choice of other metrics leaves it out.
    COLUMNS, IN_EVERY_ROW = COLUMNS, (AP, *_AT.values(), RECALL, ALARMS)
    DEFINITIONS = (
        "By falling score, each detection takes one free face. A box matches at an "
        "intersection over union of at least 0.5. Landmarks match if all lie in the box, and "
        "its width is 1.25 to 4 times the distance between the eyes.",
        "Average precision is the area under the precision envelope. Detections with equal "
        "scores are accepted together. False alarms are counted over all the photos. The time "
        "leaves out fitting, and reading the files.",
    )

    def plan(self, experiment: Experiment, cache: Cache | None) -> Iterator[PlannedCell]:
        if not experiment.dataset:
            raise InputError(
                "Name the photos and their marked faces, as in -d scenes:path=boxes.csv."
            )
        sizes = FaceSizes(experiment.scale, experiment.min_face)
        sets = [(x.label, *load_scenes(x, sizes, experiment.repeats)) for x in experiment.dataset]
        named = [(faces.label, crops_of(faces)) for faces in experiment.faces]
        crops: list[tuple[str, Photos | None]] = [*named] or [_default_crops(experiment)]
        for (dataset, split, photos), perturb, (faces, training), detector in product(
            sets, experiment.perturb, crops, experiment.detector
        ):
            labels = {"dataset": dataset, "faces": faces, "perturb": chain_label(perturb)}
            labels["detector"] = detector.label
            fitted_on = training if experiment.faces or not is_pretrained(detector) else None
            yield PlannedCell(labels, split, photos, detector, (), perturb, fitted_on)

    def evaluate(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        items, crops = work.job.items, work.training.images if work.training else None
        assert crops is None or isinstance(crops, Photos)
        search = fit_detector(items[0].method, crops)
        for done, item in enumerate(items):
            try:
                parts = []
                for share, part in _searches(work, search, item.perturb):
                    parts.append(Outcome(part))
                    work.progress((done + share) / len(items))
                yield item, Outcome.joined(parts)
            except STOPS as error:
                yield item, Outcome.stopped(error)

    def ordered(self, arrays: Arrays) -> Arrays:
        return {name: x[np.lexsort((x["photo"], x["repeat"]))] for name, x in arrays.items()}

    def usual_metrics(self, run: Run[DetectionCell]) -> list[Metric]:
        return [AP, _AT[10], RECALL, ALARMS, SEARCH_TIME]

    def charts(self, run: Run[DetectionCell], trends: dict[str, Chart]) -> dict[str, Chart]:
        curves = curve_charts(run)
        return trends | curves if next(iter(trends), "") == "sweep" else curves | trends

    def exhibits(self, run: Run[DetectionCell]) -> Iterator[Exhibit]:
        return exhibits(run)


DETECTION = Detection()


def _default_crops(experiment: Experiment) -> tuple[str, Photos | None]:
    """`dome`, for the detectors that are not pretrained. One label keeps all in one table."""
    pretrained = list(map(is_pretrained, experiment.detector))
    if all(pretrained):
        return "", None
    dome = resolve_one(Registry(), "dataset", "dome")
    return "dome, unless pretrained" if any(pretrained) else dome.label, crops_of(dome)


def _searches(work: Work, search: Search, perturb: Chain) -> Iterator[tuple[float, Arrays]]:
    """The arrays of each photo and repeat, with the share of the photos that is then done."""
    split, (current,) = work.job.split, work.job.rounds()
    assert isinstance(split, SceneSplit)
    for step in perturb:
        check_stays_put(step, work.pipeline.images[np.array([0])][0])
    for done, photo in enumerate(current.fold.probes.tolist(), 1):
        for repeat in current.repeats:
            if perturb or repeat == current.repeats[0]:  # A clean photo is searched once.
                request = Request(np.array([photo]), perturb, repeat)
                (pixels,) = work.pipeline.perturbed(request.images, perturb, repeat)
                faces, ignored = moved_marks(split, work.pipeline, request, pixels.shape)
                started = time.perf_counter()
                found = search.candidates(pixels, split.sizes)
                seconds = time.perf_counter() - started
                taken = match_boxes(found, faces, ignored)
            rows = zip(found, taken, strict=True)
            yield (
                done / len(current.fold.probes),
                {
                    "searches": np.array([(repeat, photo, seconds, search.threshold)], SEARCH),
                    "marks": np.array([(repeat, photo, box) for box in as_boxes(faces)], MARK),
                    "detections": np.array(
                        [(repeat, photo, x[:4], x[4], at) for x, at in rows], FOUND
                    ),
                },
            )
