"""The one fit-and-enroll, for runs, face spaces and calibration alike."""

import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.matching import NearestGallery
from facebench.contracts.protocols import Fold
from facebench.contracts.recognizers import (
    FitsMany,
    Gallery,
    Matches,
    MatchesImages,
    Model,
    Recognizer,
)
from facebench.errors import Skip, blame
from facebench.linalg import distinct
from facebench.registry.specs import Spec
from facebench.samples.labels import grouped
from facebench.samples.pipeline import Pipeline
from facebench.samples.splits import Split
from facebench.samples.spot_checks import check_batch
from facebench.tasks.features import Features, features_for, is_plain_embedder
from facebench.tasks.inputs import Inputs, Request
from facebench.tasks.task import STOPS

Models = dict[Spec, Model | Exception]


@dataclass(frozen=True, eq=False)
class Enrolled:
    """A recognizer that is ready for probes."""

    label: str
    model: Model
    gallery: Gallery
    images: Array  # the gallery's images or templates, as indices into the dataset
    people: Array  # for each column of the distances, a label of the dataset
    inputs: Inputs
    features: Features | None = None
    faceless: Array = field(default_factory=lambda: np.zeros(0, int))  # left out of `images`
    columns: Array | None = None  # of the gallery's people, if some have no image left

    @property
    def failed(self) -> Array:
        """The gallery images that gave no face, or no features."""
        if isinstance(self.gallery, NearestGallery):
            return np.concatenate([self.faceless, self.images[self.gallery.failed]])
        return self.faceless

    @property
    def _count(self) -> int:
        return len(self.people if self.columns is None else self.columns)

    def match_all(self, images: Array, request: Request, batch: Callable[[], Array]) -> Matches:
        """The distances of `images` to all `people`, where `request` is for those with a face."""
        whole = len(images) == len(request.images)
        if whole and self.columns is None:
            return self.match(request, batch)
        rows = np.isin(images, request.images)
        columns = np.arange(len(self.people)) if self.columns is None else self.columns
        distances = np.full((len(images), len(self.people)), np.inf)
        if not rows.any():
            return Matches(distances)
        found = self.match(request, batch)
        distances[np.ix_(rows, columns)] = found.distances

        def nearest_images(people: Array) -> Array:
            assert found.nearest_images
            own = np.searchsorted(columns, people[rows]) % len(columns)
            places = np.full(len(images), -1)
            places[rows] = np.where(columns[own] == people[rows], found.nearest_images(own), -1)
            return places

        return Matches(distances, found.nearest_images and nearest_images)

    def match(self, request: Request, batch: Callable[[], Array] | None = None) -> Matches:
        """The distances of a request, for which `batch` is what `inputs.probes` gave."""
        batch = batch or next(self.inputs.probes([request]))
        with blame(self.label, "distances"):
            if self.features and isinstance(self.gallery, NearestGallery):
                found = self.gallery.match_features(
                    *self.features.probes(self.inputs, request, batch)
                )
                return _checked(found, len(request.images), self._count, True)
            return match(self.gallery, batch(), self._count)

    def check(self, probes: Array) -> None:
        """See that a third party's distances for one probe do not depend on the others."""

        def distances(batch: Array) -> Array:
            return match(self.gallery, read_only(batch), self._count).distances

        few = self.inputs.images_of(probes[:: max(len(probes) // 5, 1)][:6])[0][:6]
        own = self.inputs.images_of(self.images[:2])[0][:2]
        batch = next(self.inputs.probes([Request(few if len(few) else own[:1])]))()
        if len(batch) < 3:  # Upside down, since a distance of zero is all rounding error.
            batch = np.concatenate([batch, *[self.inputs.known(own)[:, ::-1]] * 2])
        with blame(self.label, "distances"):
            whole = distances(batch)
        with blame(self.label, "a spot check"):
            check_batch(distances, batch, whole)


def match(gallery: Gallery, probes: Array, people: int) -> Matches:
    """A gallery's answer, checked. A probe that failed to acquire is infinitely far from all."""
    if hasattr(gallery, "match"):  # A quicker test than isinstance, in a hot loop.
        matches = typing.cast(MatchesImages, gallery).match(probes)
    else:
        matches = Matches(gallery.distances(probes))
    return _checked(matches, len(probes), people, isinstance(gallery, NearestGallery))


def _checked(matches: Matches, probes: int, people: int, marks_failures: bool) -> Matches:
    distances = np.asarray(matches.distances, np.float64)
    if distances.shape != (probes, people):
        raise ValueError(
            f"distances must have shape (probes, people) = {(probes, people)}, not "
            f"{distances.shape}"
        )
    if not np.isfinite(distances).all():
        failed = np.isnan(distances).all(axis=1, keepdims=True) & (not marks_failures)
        if not (np.isfinite(distances) | failed | ((distances == np.inf) & marks_failures)).all():
            raise ValueError("the distances hold NaN or infinity")
        distances = np.where(failed, np.inf, distances)
    return Matches(distances, matches.nearest_images)


def fit_and_enroll(
    recognizers: Sequence[Spec],
    inputs: Inputs,
    labels: Array,
    fold: Fold,
    models: Models | None = None,
) -> dict[Spec, Enrolled | Exception]:
    """`labels` are of the whole dataset. A recognizer that stops has its reason in its place.

    `models` are given if the fit was on another dataset.
    """
    batch = cache(lambda: inputs.known(inputs.images_of(fold.enrolled)[0]))
    trained, samples = inputs.images_of(fold.train)
    train = batch if fold.gallery is None else partial(inputs.known, trained)
    ready: dict[Spec, Enrolled | Exception] = {}
    for spec, model in (models or fit(recognizers, train, labels[samples])).items():
        try:
            if isinstance(model, Exception):
                raise model
            ready[spec] = enroll(spec, model, inputs, labels, fold.enrolled, batch)
        except STOPS as error:
            ready[spec] = error
    return ready


def fitted(
    recognizers: Sequence[Spec], split: Split, fold: Fold, inputs: Inputs, others: Pipeline | None
) -> Models:
    """On a fold's training images or, with `--learn-from`, on all of another dataset."""
    labels, samples = split.census.labels, fold.train
    if not any(map(overrides_fit, recognizers)):
        samples = samples[:0]  # Their faces need not even be found.
    elif others and split.others is not None:
        inputs, labels, samples = Inputs(others), split.others, np.flatnonzero(split.others >= 0)
    images, samples = inputs.images_of(samples)
    return fit(recognizers, partial(inputs.known, images), labels[samples])


def overrides_fit(recognizer: Spec) -> bool:
    return type(recognizer.plugin).fit is not Recognizer.fit


def fit(recognizers: Sequence[Spec], batch: Callable[[], Array], labels: Array) -> Models:
    """`batch` gives the training images, of any dataset. It is called only if someone learns."""
    # Copies, so that state which a plugin keeps on itself cannot reach the next fold.
    models: Models = {spec: copy(spec.plugin) for spec in recognizers}
    learners = [spec for spec in recognizers if overrides_fit(spec)]
    if not (learners and len(labels)):
        untrained = Skip("it needs training images, and this split has none. Add --learn-from")
        return models | {spec: untrained for spec in learners if spec.plugin.learns}
    images, labels = batch(), _renumbered(labels)[1]
    for kind, family in grouped(learners, lambda spec: type(spec.plugin)).items():
        if len(family) > 1 and issubclass(kind, FitsMany):
            # If the shared fit stops, each is fitted alone, so that only the culprit is lost.
            with suppress(*STOPS), blame(family[0].name, "fit"):
                fitted = kind.fit_many([spec.plugin for spec in family], images, labels)
                models |= dict(zip(family, fitted, strict=True))
                continue
        for spec in family:
            try:
                with blame(spec.label, "fit"):
                    models[spec] = copy(spec.plugin).fit(images, labels)
                    if not hasattr(models[spec], "enroll"):
                        raise TypeError("fit() must return a model, which has an enroll() method")
            except STOPS as error:
                models[spec] = error
    return models


def enroll(
    recognizer: Spec,
    model: Model,
    inputs: Inputs,
    labels: Array,
    images: Array,
    batch: Callable[[], Array] | None = None,
) -> Enrolled:
    """Enroll these images of the dataset. `batch` gives them, if it is shared with others."""
    people, acquired = distinct(labels[images]), inputs.acquired(images)
    images, faceless = images[acquired], images[~acquired]
    if not len(images):
        raise Skip("the detector found no face in any gallery image")
    present, numbers = _renumbered(labels[images])
    columns = np.searchsorted(people, present) if len(present) < len(people) else None
    gallery: Gallery
    with blame(recognizer.label, "enroll"):
        # A fit's features serve one gallery, so they are not worth a table for the whole dataset.
        kept = inputs.templates or not recognizer.plugin.learns
        if features := features_for(recognizer, model, inputs) if kept else None:
            features.embedder.admit(len(images))
            table = features.clean(inputs, images)
            gallery = NearestGallery.among(features.embedder.embed, table, images, numbers)
        else:
            gallery = model.enroll(batch() if batch else inputs.known(images), numbers)
    return Enrolled(
        recognizer.label, model, gallery, images, people, inputs, features, faceless, columns
    )


def spot_check(spec: Spec, model: Model, inputs: Inputs, labels: Array, fold: Fold) -> None:
    """`Enrolled.check`, on a gallery of a few of the fold's references."""
    some = fold.enrolled[:100]
    if len(some := some[inputs.acquired(some)]):
        few = some[: 4 if is_plain_embedder(model) else 1]
        enroll(spec, model, inputs, labels, few).check(fold.probes)


def _renumbered(labels: Array) -> tuple[Array, Array]:
    present = np.bincount(labels) > 0
    return np.flatnonzero(present), read_only((np.cumsum(present) - 1)[labels])
