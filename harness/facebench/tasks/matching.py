"""Going through a job's rounds: fit, enroll, and stream the probes past the gallery."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Fold
from facebench.contracts.recognizers import Matches, Model
from facebench.errors import blame, counted
from facebench.linalg import blocks, compact
from facebench.registry.specs import Spec
from facebench.results.run import Cell
from facebench.samples.labels import grouped
from facebench.samples.splits import Round
from facebench.tasks.features import Features, features_for
from facebench.tasks.fitting import (
    Enrolled,
    Models,
    fit_and_enroll,
    fitted,
    spot_check,
)
from facebench.tasks.inputs import Inputs, Request, inputs_for
from facebench.tasks.task import STOPS, Arrays, Item, Outcome, Work

# With a large gallery, smaller batches keep the distances in the processor's cache.
_BATCH_DISTANCES = 1 << 20


# What to keep of one batch of probes, in one repeat of a round.
Keeper = Callable[[Enrolled, Matches, Request, Round], Arrays]


def collected(
    work: Work,
    one_round: Callable[[Round, Sequence[Item], bool], Iterator[tuple[Item, Outcome, bool]]],
) -> Iterator[tuple[Item, Outcome]]:
    """Each cell's outcome, from its parts on every round.

    `one_round` is given the cells that still go on, and whether the round is the first. With each
    part, it tells whether that is the cell's last of the round.
    """
    for perturb in dict.fromkeys(item.perturb for item in work.job.items):
        work.pipeline.check_steps(perturb)
    rounds = work.job.rounds()
    parts: dict[Item, list[Outcome]] = {item: [] for item in work.job.items}
    for number, each in enumerate(rounds, 1):
        for item, part, is_last in one_round(each, list(parts), number == 1) if parts else ():
            if item in parts:
                parts[item].append(part)
                if part.status != "ok" or (is_last and number == len(rounds)):
                    yield item, Outcome.joined(parts.pop(item))


def one_by_one(
    work: Work,
    inputs: Inputs,
    fold: Fold,
    items: Sequence[Item],
    is_first: bool,
    scored: Callable[[Spec, Model, Features | None, Item], Arrays],
) -> Iterator[tuple[Item, Outcome, bool]]:
    """A round of `collected` in which no whole gallery is enrolled: fit, and score each cell."""
    by_method, labels = grouped(items, lambda item: item.method), work.job.split.census.labels
    with work.costs.fitting():
        models = fitted(list(by_method), work.job.split, fold, inputs, work.training)
    for spec, model in models.items():
        features = None
        for item in by_method[spec]:
            try:
                if isinstance(model, Exception):
                    raise model
                if is_first and spec.third_party:
                    spot_check(spec, model, inputs, labels, fold)
                features = features or features_for(spec, model, inputs)
                _measure(work, features, inputs)
                yield item, Outcome(scored(spec, model, features, item)), True
            except STOPS as error:
                yield item, Outcome.stopped(error), True


def matched(work: Work, keep: Keeper) -> Iterator[tuple[Item, Outcome]]:
    """For each round, fit and enroll. Then match the probes with everyone who is enrolled."""
    job, census = work.job, work.job.split.census
    used = np.zeros(len(census), bool)
    for each in job.split.rounds:
        used[each.fold.train] = used[each.fold.enrolled] = True
    methods = (item.method for item in job.items)
    # Short coordinates hold for one dataset only, and are not what a method would cost in use.
    plain = work.training or job.timed or job.split.templates
    inputs = functools.cache(
        partial(Inputs, work.pipeline, job.split.templates)
        if plain
        else partial(inputs_for, methods, work.pipeline, np.flatnonzero(used))
    )

    @functools.lru_cache(maxsize=1)
    def transferred(recognizers: tuple[Spec, ...]) -> Models:
        """A fit on another dataset serves every round."""
        return fitted(recognizers, job.split, job.split.rounds[0].fold, inputs(), work.training)

    done, total = 0, sum(len(each.fold.probes) * len(each.repeats) for each in job.rounds())
    total *= len({item.perturb for item in job.items})

    def one_round(
        current: Round, items: Sequence[Item], is_first: bool
    ) -> Iterator[tuple[Item, Outcome, bool]]:
        nonlocal done
        recognizers, probes = list(dict.fromkeys(x.method for x in items)), current.fold.probes
        with work.costs.fitting():
            models = transferred(tuple(recognizers)) if work.training else None
            ready = fit_and_enroll(recognizers, inputs(), census.labels, current.fold, models)
        for spec, enrolled in ready.items():
            if job.timed and isinstance(enrolled, Enrolled):
                _measure(work, features_for(spec, enrolled.model, inputs()), inputs())
            if is_first and spec.third_party and isinstance(enrolled, Enrolled):
                try:
                    enrolled.check(probes)
                except STOPS as error:
                    ready[spec] = error
        live = {}
        for item in items:
            if isinstance(enrolled := ready[item.method], Exception):
                yield item, Outcome.stopped(enrolled), True
            else:
                live[item] = enrolled
                if len(failed := enrolled.failed):
                    yield item, Outcome({"failed_references": failed}), False
        by_perturb = grouped(live, lambda item: item.perturb)
        size = min(inputs().batch_size, max(_BATCH_DISTANCES // len(current.fold.enrolled), 128))
        # Clean probes are the same in every repeat, and are matched once.
        requests = [
            Request(probes[part], perturb, repeat)
            for perturb in by_perturb
            for repeat in (current.repeats if perturb else current.repeats[-1:])
            for part in blocks(len(probes), size)
        ]
        with_faces = [replace(x, images=x.images[inputs().acquired(x.images)]) for x in requests]
        batches = inputs().probes(x for x in with_faces if len(x.images))
        for request, acquired in zip(requests, with_faces, strict=True):
            batch = next(batches) if len(acquired.images) else partial(np.zeros, 0)
            is_last = request.repeat == current.repeats[-1] and request.images[-1] == probes[-1]
            repeats = [request.repeat] if request.perturb else current.repeats
            for item in filter(live.__contains__, by_perturb[request.perturb]):
                try:
                    found = live[item].match_all(request.images, acquired, batch)
                    with blame(item.method.label, "distances"):
                        kept = [
                            keep(live[item], found, replace(request, repeat=x), current)
                            for x in repeats
                        ]
                    part = Outcome.joined(list(map(Outcome, kept)))
                except STOPS as error:
                    part = Outcome.stopped(error)
                    del live[item]
                yield item, part, is_last
            done += len(request.images) * len(repeats)
            work.progress(done / total)

    return collected(work, one_round)


def _measure(work: Work, features: Features | None, inputs: Inputs) -> None:
    """The size of a template, at four bytes a number or one for a grey level."""
    if work.job.timed and features:
        (row,) = compact(features.of_images.rows(inputs, Request(inputs.pipeline.example())))
        work.costs.template_bytes = row.size * min(row.itemsize, 4)


def failed_references(arrays: Arrays) -> dict[str, Array]:
    """Of a cell's arrays, the gallery images that gave no features, each once."""
    return {name: np.unique(arrays[name]) for name in arrays if name == "failed_references"}


def failures_in_words(cell: Cell, count: int, noun: str, fate: str) -> str:
    said = [f"{counted(count, noun)} failed to acquire, counted as {fate}"] * bool(count)
    if references := len(cell.arrays.get("failed_references", ())):
        said.append(
            f"{counted(references, f'gallery {cell.split.census.noun}')} could not be enrolled"
        )
    return "; ".join(said)
