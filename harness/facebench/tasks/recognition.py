"""What identification and verification share: their cells, and probes streamed past galleries."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from facebench.contracts.abilities import HasVectors
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census, Fold, Training
from facebench.contracts.recognizers import Matches, Model
from facebench.errors import InputError, PluginError, Skip, blame, counted
from facebench.io.cache import Cache
from facebench.linalg import blocks
from facebench.options import Experiment
from facebench.registry.specs import Chain, Spec, chain_label
from facebench.results.run import Cell
from facebench.samples.labels import grouped
from facebench.samples.loading import CROP_SIZE, Loaded, images_among, load, unread
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Pixels
from facebench.samples.splits import Round, Split, make_split, trainings
from facebench.samples.table import Samples, need_people
from facebench.samples.vectors import Vectors
from facebench.tasks.features import Features, features_for
from facebench.tasks.fitting import Enrolled, fit, fit_and_enroll, overrides_fit, spot_check
from facebench.tasks.inputs import Inputs, Request, inputs_for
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
        live = [spec for spec in experiment.recognizer if not isinstance(spec.plugin, HasVectors)]
        colours = sorted({bool(spec.plugin.colour) for spec in live})
        for dataset, size in product(experiment.dataset, experiment.size):
            samples = functools.cache(partial(Samples, dataset, needs_people=False))
            loader = Loader(dataset.label, samples, size, colours, cache, bool(live))
            loader.refuse_steps(experiment)
            # Every detector starts from the same photographs, so those are listed once.
            settings = {
                whole: list(
                    self.settings(experiment, loader._replace(colours=()) if whole else loader)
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
                    cell = partial(_planned, experiment, loader, setting, perturb, recognizer)
                    if recognizer in live:
                        yield cell(detector, preprocess)
                    # No step reaches stored vectors, so they get one row beside all the others.
                    elif (detector, preprocess) == (
                        experiment.detector[0],
                        experiment.preprocess[0],
                    ):
                        yield cell(None, ())

    def settings(self, experiment: Experiment, loader: "Loader") -> Iterator[Setting]:
        """Those that the protocols and `--train` give, on one dataset at one size."""
        data, unloaded = loader.load()
        need_people(data.census)
        test = experiment.test or (None if unloaded else loader.samples().listed.test)
        drawn = test, experiment.seed, experiment.repeats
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
                split = replace(split, templates=data.templates)
                yield Setting({"protocol": protocol.label, "train": label}, data, split, failure)

    def embeddings(self, cell: PlannedCell, pipeline: Pipeline) -> tuple[list[str], Array]:
        """The names and features of the images that a cell uses.

        What is slow comes from the cache.
        """
        split, spec = cell.split, cell.method
        if spec.plugin.learns and len(split.rounds) > 1:
            raise InputError(
                f"{spec.label} is fitted afresh for each of {len(split.rounds):,} folds, so "
                "an image "
                "has no one embedding. Use a protocol with one fold."
            )
        inputs = Inputs(pipeline, split.templates)
        trained, samples = inputs.images_of(split.rounds[0].fold.train)
        (model,) = fit(
            [spec], partial(inputs.known, trained), split.census.labels[samples]
        ).values()
        if isinstance(model, Exception) or not (features := features_for(spec, model, inputs)):
            raise InputError(f"{spec.label} gives no vector of features for an image.")
        images = split.used_images()
        with blame(spec.label, "embed"):
            rows = features.of_images.reader(inputs, images)(images)
        names = split.templates.names if split.templates else split.census.names
        once = {names[image]: at for at, image in enumerate(images.tolist())}
        return list(once), rows if len(once) == len(rows) else rows[list(once.values())]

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
    reads_pictures: bool = True

    def refuse_steps(self, experiment: Experiment) -> None:
        """Refuse an option that changes pictures, if no picture is read."""
        with suppress(PluginError):  # The cells will tell of it.
            if self.samples().are_vectors or not self.reads_pictures:
                for name in ("size", "detector", "preprocess", "perturb"):
                    if any(getattr(experiment, name)):
                        raise InputError(
                            f"--{name} works on pictures, and this run has only vectors. "
                            "Leave it out."
                        )

    def load(self, listed: Callable[[Census], Array] | None = None) -> tuple[Loaded, str]:
        """All the samples, or those that a function of the census lists.

        If the dataset's plugin fails: no images, so that its cells still have their rows, and why.
        """
        try:
            samples = self.samples()
            if samples.are_vectors or not self.reads_pictures:
                return unread(samples).pooled(samples.listed), ""
            wanted = images_among(samples, listed) if listed else None
            size = self.size if self.colours else None
            data = load(samples, size, self.colours, wanted, self.cache).pooled(samples.listed)
        except PluginError as error:
            none = np.zeros(0, np.int32)
            census = Census((), none, (), none, (), none, size="0x0", title=self.label)
            return Loaded(census, {}), str(error)
        if not self.colours:
            data = replace(data, census=replace(data.census, size=str(self.size or CROP_SIZE)))
        return data, ""


def _planned(
    experiment: Experiment,
    loader: Loader,
    setting: Setting,
    perturb: Chain,
    recognizer: Spec,
    detector: Spec | None,
    preprocess: Chain,
) -> PlannedCell:
    data, split = setting.data, setting.split
    cell = PlannedCell(
        {"dataset": loader.label, "size": data.census.size, **setting.labels}
        | {"detector": detector.label if detector else ""}
        | {"preprocess": chain_label(preprocess), "perturb": chain_label(perturb)}
        | {"recognizer": recognizer.label},
        split,
        Pixels(np.zeros(0)),
        recognizer,
        preprocess,
        perturb,
    )
    if setting.failure:
        return replace(cell, stopped=Outcome(status="failed", reason=setting.failure))
    if isinstance(recognizer.plugin, HasVectors) and perturb:
        return replace(cell, stopped=Outcome.stopped(Skip("stored vectors cannot be perturbed")))
    if isinstance(recognizer.plugin, HasVectors):
        return replace(cell, images=_stored(recognizer, loader.samples().listed, data, split))
    if detector and data.photos:
        size = Size.parse(data.census.size)
        framing = _framing(detector, experiment.faces[0], recognizer, size)
        return replace(cell, images=data.photos, framing=framing)
    return replace(cell, images=data.vectors or data.pixels[bool(recognizer.plugin.colour)])


def _stored(recognizer: Spec, faces: Faces, data: Loaded, split: Split) -> Vectors:
    """Only the images that the split uses need a vector."""
    used = split.used_images()
    with blame(recognizer.label, "load"):
        source, found = recognizer.plugin.vectors(faces, data.kept[used])
    rows = np.full(len(data.kept), found[0])
    rows[used] = found
    return Vectors(source, rows, recognizer.label)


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


def one_by_one(
    inputs: Inputs,
    labels: Array,
    fold: Fold,
    items: Sequence[Item],
    is_first: bool,
    scored: Callable[[Spec, Model, Features | None, Item], Arrays],
) -> Iterator[tuple[Item, Outcome, bool]]:
    """A round of `collected` in which no whole gallery is enrolled: fit, and score each cell."""
    by_method = grouped(items, lambda item: item.method)
    trained, samples = inputs.images_of(
        fold.train[: None if any(map(overrides_fit, by_method)) else 0]
    )
    for spec, model in fit(
        list(by_method), partial(inputs.known, trained), labels[samples]
    ).items():
        features = None
        for item in by_method[spec]:
            try:
                if isinstance(model, Exception):
                    raise model
                if is_first and spec.third_party:
                    spot_check(spec, model, inputs, labels, fold)
                features = features or features_for(spec, model, inputs)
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
    known = np.flatnonzero(used)
    inputs = functools.cache(
        partial(inputs_for, methods, work.pipeline, known, job.split.templates)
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
