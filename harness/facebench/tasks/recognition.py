"""What identification and verification share: their cells, and probes streamed past galleries."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census, Training
from facebench.contracts.recognizers import Matches
from facebench.errors import PluginError, blame, counted
from facebench.io.cache import Cache
from facebench.linalg import blocks
from facebench.options import Experiment
from facebench.registry.specs import Spec, chain_label
from facebench.results.run import Cell
from facebench.samples.labels import grouped
from facebench.samples.loading import Loaded, load
from facebench.samples.pixels import Pixels
from facebench.samples.splits import Round, Split, make_split, trainings
from facebench.samples.table import Samples
from facebench.tasks.fitting import Enrolled, fit_and_enroll
from facebench.tasks.inputs import Request, inputs_for
from facebench.tasks.task import STOPS, Arrays, Item, Outcome, PlannedCell, Task, Work

# With a large gallery, smaller batches keep the distances in the processor's cache.
_BATCH_DISTANCES = 1 << 20

# What to keep of one batch of probes, in one repeat of a round.
Keeper = Callable[[Enrolled, Matches, Request, Round], Arrays]


class Setting(NamedTuple):
    """One set of probes."""

    labels: dict[str, str]  # of the axes that tell how it was split
    data: Loaded
    split: Split
    failure: str = ""


class Recognition(Task):
    method = "recognizer"

    def plan(self, experiment: Experiment, cache: Cache | None) -> Iterator[PlannedCell]:
        colours = sorted({bool(spec.plugin.colour) for spec in experiment.recognizer})
        for dataset, size in product(experiment.dataset, experiment.size):
            samples = functools.cache(partial(Samples, dataset))

            def loaded(
                listed_images: Callable[[Census], Array] | None,
                samples: Any = samples,
                size: Size | None = size,
            ) -> Loaded:
                wanted = listed_images(samples().census) if listed_images else None
                return load(samples(), size, colours, wanted, cache)

            for labels, data, split, failure in self.settings(experiment, dataset.label, loaded):
                for preprocess, perturb, recognizer in product(
                    experiment.preprocess, experiment.perturb, experiment.recognizer
                ):
                    yield PlannedCell(
                        {"dataset": dataset.label, "size": data.census.size, **labels}
                        | {"preprocess": chain_label(preprocess), "perturb": chain_label(perturb)}
                        | {"recognizer": recognizer.label},
                        split,
                        data.pixels[bool(recognizer.plugin.colour)],
                        recognizer,
                        preprocess,
                        perturb,
                        failure=failure,
                    )

    def settings(self, experiment: Experiment, dataset: str, loaded: "Loader") -> Iterator[Setting]:
        """Those that the protocols and `--train` give, on one dataset at one size."""
        data, unloaded = tried_loading(dataset, loaded, None)
        drawn = experiment.test, experiment.seed, experiment.repeats
        for protocol, train in product(experiment.protocol, experiment.train):
            chosen = [(train or "", Training())] if unloaded else trainings(train, data, protocol)
            for label, training in chosen:
                split, failure = Split(data.census, (), "nothing", ()), unloaded
                try:
                    split = (
                        split if unloaded else make_split(data.census, protocol, training, *drawn)
                    )
                except PluginError as error:
                    failure = str(error)
                yield Setting({"protocol": protocol.label, "train": label}, data, split, failure)

    def shared_work(self, method: Spec) -> object:
        if method.plugin.gram_only:
            return "one Gram matrix"
        return type(method.plugin) if hasattr(method.plugin, "fit_many") else method


# It reads a dataset: all of it, or the images that a function of its census lists.
Loader = Callable[[Callable[[Census], Array] | None], Loaded]


def tried_loading(
    dataset: str, loaded: Loader, listed_images: Callable[[Census], Array] | None
) -> tuple[Loaded, str]:
    """If the dataset's plugin fails: no images, so that its cells still have their
    rows, and why.
    """
    try:
        return loaded(listed_images), ""
    except PluginError as error:
        none = np.zeros(0, np.int32)
        census = Census((), none, (), none, (), none, size="0x0", title=dataset)
        return Loaded(census, dict.fromkeys((False, True), Pixels(none))), str(error)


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


def matched(work: Work, keep: Keeper) -> Iterator[tuple[Item, Outcome]]:
    """For each round, fit and enroll. Then match the probes with everyone who is enrolled."""
    job, census = work.job, work.job.split.census
    used = np.zeros(len(census), bool)
    for each in job.split.rounds:
        used[each.fold.train] = used[each.fold.enrolled] = True
    methods = (item.method for item in job.items)
    inputs = functools.cache(lambda: inputs_for(methods, work.pipeline, np.flatnonzero(used)))
    done, total = 0, sum(len(each.fold.probes) * len(each.repeats) for each in job.rounds())
    total *= len({item.perturb for item in job.items})

    def one_round(
        current: Round, items: Sequence[Item], is_first: bool
    ) -> Iterator[tuple[Item, Outcome, bool]]:
        nonlocal done
        recognizers, probes = list(dict.fromkeys(x.method for x in items)), current.fold.probes
        ready = fit_and_enroll(recognizers, inputs(), census.labels, current.fold)
        for spec, enrolled in ready.items():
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
        for request, batch in zip(requests, inputs().probes(requests), strict=True):
            is_last = request.repeat == current.repeats[-1] and request.images[-1] == probes[-1]
            repeats = [request.repeat] if request.perturb else current.repeats
            for item in filter(live.__contains__, by_perturb[request.perturb]):
                try:
                    found = live[item].match(request, batch)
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


def failed_references(arrays: Arrays) -> dict[str, Array]:
    """Of a cell's arrays, the gallery images that gave no features, each once."""
    return {name: np.unique(arrays[name]) for name in arrays if name == "failed_references"}


def failures_in_words(cell: Cell, count: int, noun: str, fate: str) -> str:
    said = [f"{counted(count, noun)} failed to acquire, counted as {fate}"] * bool(count)
    if references := len(cell.arrays.get("failed_references", ())):
        said.append(f"{counted(references, 'gallery image')} could not be enrolled")
    return "; ".join(said)
