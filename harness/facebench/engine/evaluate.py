"""Evaluating one task: for each fold, fit and enroll, then stream the probes past the galleries."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from facebench.contracts.arrays import Array
from facebench.engine.feed import Pipeline
from facebench.engine.fitting import STOPS, Enrolled, enroll_all
from facebench.engine.inputs import Coordinates, Embeddings, Pixels, Request
from facebench.engine.outcomes import Outcome, merged, stopped
from facebench.engine.tasks import Item, Task
from facebench.linalg import blocks
from facebench.results.entries import grouped
from facebench.results.identification import Round

# With a large gallery, smaller batches keep the distances in the processor's cache.
_BATCH_DISTANCES = 1 << 20


def evaluate(task: Task, pipeline: Pipeline) -> Iterator[tuple[int, Outcome]]:
    """Yield each cell's place in the plan and its outcome, as soon as the cell is finished."""
    started = time.perf_counter()
    waiting = {item.cell: item for item in task.items}
    try:
        for cell, outcome in _outcomes(task, pipeline):
            del waiting[cell]
            yield (
                cell,
                replace(outcome, seconds=time.perf_counter() - started if task.timed else None),
            )
    except STOPS as error:
        # A step failed. If the cells have different perturbations, that may spare some.
        by_perturb = grouped(waiting.values(), lambda item: item.perturb)
        if len(by_perturb) == 1:
            yield from ((cell, stopped(error)) for cell in waiting)
        else:
            for items in by_perturb.values():
                yield from evaluate(replace(task, items=tuple(items)), pipeline)


def _outcomes(task: Task, pipeline: Pipeline) -> Iterator[tuple[int, Outcome]]:
    for perturb in dict.fromkeys(item.perturb for item in task.items):
        pipeline.check_steps(perturb)
    inputs = _inputs(task, pipeline)
    rounds = _share_of_rounds(task)
    parts: dict[Item, list[Outcome]] = {item: [] for item in task.items}
    for each in rounds:
        for item, part, is_last in _round(task, list(parts), each, inputs, each is rounds[0]):
            if item not in parts:
                continue
            parts[item].append(part)
            if part.status != "ok" or (is_last and each is rounds[-1]):
                yield item.cell, merged(parts.pop(item))
        if not parts:
            return


def _inputs(task: Task, pipeline: Pipeline) -> Pixels:
    pixels = Pixels(pipeline)
    used = np.zeros(len(task.split.census), bool)
    for each in task.split.rounds:
        used[each.fold.train] = used[each.fold.enrolled] = True
    known, recognizer = np.flatnonzero(used), task.items[0].recognizer
    if recognizer.plugin.gram_only:
        return Coordinates(pipeline, known) if pixels.worth_a_span(known) else pixels
    alone = all(item.recognizer is recognizer for item in task.items)
    if len(task.split.rounds) > 1 and alone and Embeddings.suit(recognizer.plugin):
        return Embeddings(pipeline, known, recognizer)
    return pixels


def _share_of_rounds(task: Task) -> Sequence[Round]:
    """This task's part of the work: some of the folds or, if those are few, of their probes."""
    part, parts = task.share
    rounds = task.split.rounds
    if len(rounds) >= parts:
        return rounds[part::parts]
    return [
        replace(each, fold=replace(each.fold, probes=probes))
        for each in rounds
        if len(probes := np.array_split(each.fold.probes, parts)[part])
    ]


def _round(
    task: Task, items: Sequence[Item], current: Round, inputs: Pixels, is_first: bool
) -> Iterator[tuple[Item, Outcome, bool]]:
    """Yield each cell's outcome on each batch, and whether that batch is its last of this fold."""
    recognizers = list(dict.fromkeys(item.recognizer for item in items))
    ready = enroll_all(recognizers, inputs, task.split.census, current.fold)
    for spec, enrolled in ready.items():
        if is_first and spec.third_party and isinstance(enrolled, Enrolled):
            try:
                few = current.fold.probes[:: max(len(current.fold.probes) // 5, 1)][:6]
                (batch,) = inputs.probes([Request(few, (), 0)])
                enrolled.check(batch, inputs.known(enrolled.images[:2]))
            except STOPS as error:
                ready[spec] = error
    live = {}
    for item in items:
        if isinstance(enrolled := ready[item.recognizer], Exception):
            yield item, stopped(enrolled), True
        else:
            live[item] = enrolled
    by_perturb = grouped(live, lambda item: item.perturb)
    probes: Array = current.fold.probes
    batch_size = min(inputs.batch_size, max(_BATCH_DISTANCES // len(current.fold.enrolled), 128))
    requests = [
        Request(probes[part], perturb, repeat)
        for perturb in by_perturb
        for repeat in current.repeats
        for part in blocks(len(probes), batch_size)
    ]
    for request, batch in zip(requests, inputs.probes(requests), strict=True):
        is_last = request.repeat == current.repeats[-1] and request.images[-1] == probes[-1]
        for item in by_perturb[request.perturb]:
            if item not in live:
                continue
            try:
                part = live[item].trials(batch, request.images, task.keep_scores)
                part.trials["repeat"], part.trials["fold"] = request.repeat, current.number
            except STOPS as error:
                part = stopped(error)
                del live[item]
            yield item, part, is_last
