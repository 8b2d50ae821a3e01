"""What identification and verification share: how their cells are planned."""

import functools
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from facebench.contracts.abilities import HasVectors
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Training
from facebench.errors import InputError, PluginError, Skip, blame
from facebench.io.cache import Cache
from facebench.options import Experiment
from facebench.registry.specs import Chain, Spec, chain_label
from facebench.samples.attributes import Attribute, attribute
from facebench.samples.loading import Loaded
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Pixels
from facebench.samples.splits import Split, make_split, trainings
from facebench.samples.table import Samples, need_people
from facebench.samples.transfer import Others
from facebench.samples.vectors import Vectors
from facebench.tasks.features import features_for
from facebench.tasks.fitting import fitted
from facebench.tasks.inputs import Inputs
from facebench.tasks.loader import Loader
from facebench.tasks.task import Arrays, Item, Outcome, PlannedCell, Task, Work
from facebench.tasks.tuning import CV, tuned

if TYPE_CHECKING:
    from facebench.samples.alignment.subjects import Framing


class Setting(NamedTuple):
    """One set of probes."""

    labels: dict[str, str]  # of the axes that tell how it was split
    data: Loaded
    split: Split
    failure: str = ""
    others: Others | None = None


class Recognition(Task):
    method = "recognizer"
    TUNED_FOR: ClassVar[str]  # the least `loss`, in words

    @abstractmethod
    def scored(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        """`evaluate`, for methods that are not tuned."""

    @abstractmethod
    def loss(self, mated: Array, others: Array, wrong: Array) -> float:
        """What `--tune` makes least. It is a `tuning.Loss`."""

    def evaluate(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        return (
            tuned(work, self.scored, self.loss)
            if work.job.items[0].method.choices
            else self.scored(work)
        )

    def plan(self, experiment: Experiment, cache: Cache | None) -> Iterator[PlannedCell]:
        live = [spec for spec in experiment.recognizer if not isinstance(spec.plugin, HasVectors)]
        colours = sorted({bool(spec.plugin.colour) for spec in live})
        first_steps = experiment.detector[0], experiment.preprocess[0]
        for dataset, size, teacher in product(
            experiment.dataset, experiment.size, experiment.learn_from
        ):
            samples = functools.cache(partial(Samples, dataset, needs_people=False))
            loader = Loader(dataset.label, samples, size, colours, cache, bool(live), teacher)
            loader.refuse_steps(experiment)
            # Every detector starts from the same photographs, so those are listed once.
            settings = {
                whole: [
                    self._completed(experiment, loader, setting)
                    for setting in self.settings(
                        experiment, loader._replace(colours=()) if whole else loader
                    )
                ]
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
                    elif (detector, preprocess) == first_steps:
                        yield cell(None, ())

    def _completed(self, experiment: Experiment, loader: Loader, setting: Setting) -> Setting:
        """With what `--learn-from`, `--tune` and `--by` add to any split."""
        labels, data, split = setting.labels, setting.data, setting.split
        if any(experiment.learn_from):
            labels = labels | {"learn_from": loader.teacher.label if loader.teacher else ""}
        if experiment.tune:
            on = "cross-validation inside the training images"
            on = (
                on
                if experiment.tune == CV
                else f"{data.census.group_noun} {experiment.tune}, which is not probed"
            )
            split = replace(
                split, notes=(*split.notes, f"Each sweep is tuned for {self.TUNED_FOR}, by {on}")
            )
        if experiment.by and not setting.failure:
            by = (
                attribute(x, loader.samples().listed, data.kept, data.templates)
                for x in experiment.by
            )
            split = self.broken_down(split, tuple({each.name: each for each in by}.values()))
        return setting._replace(labels=labels, split=split)

    def broken_down(self, split: Split, by: tuple[Attribute, ...]) -> Split:
        return replace(split, by=by)

    def settings(self, experiment: Experiment, loader: "Loader") -> Iterator[Setting]:
        """Those that the protocols and `--train` give, on one dataset at one size."""
        data, unloaded = loader.load()
        need_people(data.census)
        test = experiment.test or (None if unloaded else loader.samples().listed.test)
        others = None if unloaded else loader.others(data)
        validation = None if experiment.tune == CV else experiment.tune
        drawn = (
            test,
            experiment.seed,
            experiment.repeats,
            validation,
            others.learned() if others else None,
        )
        for protocol, train in product(experiment.protocol, experiment.train):
            chosen = [(train or "", Training())] if unloaded else trainings(train, data, protocol)
            for label, training in chosen:
                labels = {"protocol": protocol.label, "train": label}
                try:
                    if unloaded:
                        raise PluginError(unloaded)
                    split = make_split(data.census, protocol, training, *drawn)
                except PluginError as error:
                    yield Setting(labels, data, Split(data.census, (), "nothing", ()), str(error))
                    continue
                split = replace(split, templates=data.templates)
                yield Setting(
                    labels, data, others.teaching(split) if others else split, others=others
                )

    def embeddings(
        self, cell: PlannedCell, pipeline: Pipeline, training: Pipeline | None = None
    ) -> Arrays:
        """The images that a cell uses, and their distance. Slow features come from the cache."""
        split, spec = cell.split, cell.method
        if len(split.rounds) > 1 and (spec.choices or (spec.plugin.learns and not training)):
            raise InputError(
                f"{spec.label} is fitted afresh for each of {len(split.rounds):,} folds, so an "
                "image has no one embedding. Use a protocol with one fold."
            )
        inputs = Inputs(pipeline, split.templates)
        (model,) = fitted([spec], split, split.rounds[0].fold, inputs, training).values()
        if isinstance(model, Exception) or not (features := features_for(spec, model, inputs)):
            raise InputError(f"{spec.label} gives no vector of features for an image.")
        images = split.used_images()
        with blame(spec.label, "embed"):
            rows = features.of_images.reader(inputs, images)(images)
        names = split.templates.names if split.templates else split.census.names
        once = {names[image]: at for at, image in enumerate(images.tolist())}
        if len(once) < len(rows):
            if not np.array_equal(rows, rows[[once[names[x]] for x in images]], equal_nan=True):
                raise InputError(
                    "A picture is listed twice with different vectors, and an .npz holds one "
                    "for each name."
                )
            rows = rows[list(once.values())]
        metric = "other" if callable(features.embedder.distance) else features.embedder.distance
        return {"names": np.array(list(once), str), "embeddings": rows, "metric": np.array(metric)}

    def shared_work(self, method: Spec) -> object:
        if method.choices:
            return method
        if method.plugin.gram_only:
            return "one Gram matrix"
        return type(method.plugin) if hasattr(method.plugin, "fit_many") else method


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
    colour, size = bool(recognizer.plugin.colour), data.census.size
    framing = (
        _framing(detector, experiment.faces[0], recognizer, Size.parse(size)) if detector else None
    )
    images = data.images(colour, bool(detector))
    training = setting.others.data.images(colour, bool(detector)) if setting.others else None
    return replace(cell, images=images, training=training, framing=framing)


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
