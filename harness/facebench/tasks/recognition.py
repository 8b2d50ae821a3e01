"""What identification and verification share: their cells, and probes streamed past galleries."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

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
from facebench.samples.loading import CROP_SIZE, Loaded, load
from facebench.samples.pixels import Pixels
from facebench.samples.splits import Round, Split, make_split, trainings
from facebench.samples.table import Samples
from facebench.tasks.fitting import Enrolled, fit_and_enroll
from facebench.tasks.inputs import Request, inputs_for
from facebench.tasks.task import STOPS, Arrays, Item, Outcome, PlannedCell, Task, Work

if TYPE_CHECKING:
    from facebench.samples.alignment.subjects import Framing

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
            # Every detector starts from the same photographs, so those are listed once.
            settings = {
                whole: list(
                    self.settings(
                        experiment,
                        Loader(dataset.label, samples, size, () if whole else colours, cache),
                    )
                )
                for whole in dict.fromkeys(map(bool, experiment.detector))
            }
            for detector in experiment.detector:
                for setting, preprocess, perturb, recognizer in product(
                    settings[bool(detector)],
                    experiment.preprocess,
                    experiment.perturb,
                    experiment.recognizer,
                ):
                    data, colour = setting.data, bool(recognizer.plugin.colour)
                    framing = None
                    if detector and not setting.failure:
                        framing = _framing(
                            detector, experiment.faces[0], recognizer, Size.parse(data.census.size)
                        )
                    yield PlannedCell(
                        {"dataset": dataset.label, "size": data.census.size, **setting.labels}
                        | {"detector": detector.label if detector else ""}
                        | {"preprocess": chain_label(preprocess), "perturb": chain_label(perturb)}
                        | {"recognizer": recognizer.label},
                        setting.split,
                        data.photos if framing and data.photos else data.pixels[colour],
                        recognizer,
                        preprocess,
                        perturb,
                        framing=framing,
                        failure=setting.failure,
                    )

    def settings(self, experiment: Experiment, loader: "Loader") -> Iterator[Setting]:
        """Those that the protocols and `--train` give, on one dataset at one size."""
        data, unloaded = loader.load()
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


class Loader(NamedTuple):
    """Reads one dataset at one size. With no `colours`, a detector will cut faces of that size."""

    label: str
    samples: Callable[[], Samples]
    size: Size | None
    colours: Sequence[bool]
    cache: Cache | None

    def load(self, listed_images: Callable[[Census], Array] | None = None) -> tuple[Loaded, str]:
        """All the images, or those that a function of the census lists.

        If the dataset's plugin fails: no images, so that its cells still have their rows, and why.
        """
        try:
            wanted = listed_images(self.samples().census) if listed_images else None
            size = self.size if self.colours else None
            data = load(self.samples(), size, self.colours, wanted, self.cache)
        except PluginError as error:
            none = np.zeros(0, np.int32)
            census = Census((), none, (), none, (), none, size="0x0", title=self.label)
            return Loaded(census, dict.fromkeys((False, True), Pixels(none))), str(error)
        if not self.colours:
            data = replace(data, census=replace(data.census, size=str(self.size or CROP_SIZE)))
        return data, ""


def _framing(detector: Spec, faces: Spec, recognizer: Spec, size: Size) -> "Framing":
    from facebench.samples.alignment.subjects import Framing
    from facebench.samples.alignment.warp import standard_frame

    with blame(recognizer.label, "frame"):
        frame = recognizer.plugin.frame or standard_frame(size)
    return Framing(detector, faces, frame, bool(recognizer.plugin.colour))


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
    inputs = functools.cache(
        lambda: inputs_for(methods, work.pipeline, work.pipeline.acquired(np.flatnonzero(used)))
    )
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
        with_faces = [replace(x, images=work.pipeline.acquired(x.images)) for x in requests]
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


def failed_references(arrays: Arrays) -> dict[str, Array]:
    """Of a cell's arrays, the gallery images that gave no features, each once."""
    return {name: np.unique(arrays[name]) for name in arrays if name == "failed_references"}


def failures_in_words(cell: Cell, count: int, noun: str, fate: str) -> str:
    said = [f"{counted(count, noun)} failed to acquire, counted as {fate}"] * bool(count)
    if references := len(cell.arrays.get("failed_references", ())):
        said.append(f"{counted(references, 'gallery image')} could not be enrolled")
    return "; ".join(said)
