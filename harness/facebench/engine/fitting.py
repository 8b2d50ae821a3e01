"""Fitting recognizers on one fold, and turning their distances into trials."""

import typing
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

import numpy as np

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.protocols import Census, Fold
from facebench.contracts.recognizers import FitsMany, Gallery, Matches, MatchesImages, Model
from facebench.engine.inputs import Pixels
from facebench.engine.outcomes import Outcome
from facebench.engine.spot_checks import check_batch
from facebench.errors import InputError, PluginError, Skip, blame
from facebench.metrics.trials import rank_probes
from facebench.registry.specs import Spec
from facebench.results.entries import grouped

# What ends a cell without ending the run.
STOPS = (Skip, PluginError, InputError)


@dataclass(frozen=True, eq=False)
class Enrolled:
    """A recognizer that is ready for probes."""

    label: str
    gallery: Gallery
    images: Array  # the gallery's, as indices into the dataset
    people: Array  # for each column of the distances, an index into the census's people
    census: Census

    def trials(self, probes: Array, images: Array, keep_scores: bool) -> Outcome:
        """Match a batch. Only here, after the recognizer has answered, are its labels read."""
        columns = np.full(len(self.census.people), -1)
        columns[self.people] = np.arange(len(self.people))
        mates = columns[self.census.labels[images]]
        with blame(self.label, "distances"):
            matches = match(self.gallery, probes, len(self.people))
            trials = rank_probes(matches.distances, mates)
            top = trials["top_people"]
            if nearest := matches.nearest_images:
                trials["match_image"] = self.images[nearest(top[:, 0])]
                mated = self.images[nearest(np.maximum(mates, 0))]
                trials["mate_image"] = np.where(mates < 0, -1, mated)
        trials["top_people"] = np.append(self.people, -1)[top]
        trials["image"] = images
        if not keep_scores:
            return Outcome(trials)
        scores = np.full((len(images), len(columns)), np.nan)
        scores[:, self.people] = matches.distances
        return Outcome(trials, scores)

    def check(self, probes: Array, known: Array) -> None:
        """See that no probe's distances depend on the others. `known` fills a small batch."""

        def distances(batch: Array) -> Array:
            return match(self.gallery, read_only(batch), len(self.people)).distances

        # Upside down, since a distance of zero is all rounding error.
        batch = probes if len(probes) > 2 else np.concatenate([probes, *[known[:, ::-1]] * 2])
        with blame(self.label, "distances"):
            whole = distances(batch)
        with blame(self.label, "a spot check"):
            check_batch(distances, batch, whole)


def match(gallery: Gallery, probes: Array, people: int) -> Matches:
    """A gallery's answer, checked."""
    if hasattr(gallery, "match"):  # A quicker test than isinstance, in a hot loop.
        matches = typing.cast(MatchesImages, gallery).match(probes)
    else:
        matches = Matches(gallery.distances(probes))
    distances = np.asarray(matches.distances, np.float64)
    if distances.shape != (len(probes), people):
        raise ValueError(
            f"distances must have shape (probes, people) = {(len(probes), people)}, "
            f"not {distances.shape}"
        )
    if not np.isfinite(distances).all():
        raise ValueError("the distances hold NaN or infinity")
    return Matches(distances, matches.nearest_images)


def enroll_all(
    recognizers: Sequence[Spec], inputs: Pixels, census: Census, fold: Fold
) -> dict[Spec, Enrolled | Exception]:
    """Fit and enroll each recognizer. One that stops has its reason in its place."""
    people, labels = _renumbered(census.labels[fold.enrolled])
    enrolled = inputs.known(fold.enrolled)
    if not len(fold.train):
        untrained = Skip("it needs training images, and this split has none")
        models = {spec: untrained if spec.plugin.learns else spec.plugin for spec in recognizers}
    else:
        train = enrolled if fold.gallery is None else inputs.known(fold.train)
        models = _fit_all(recognizers, train, _renumbered(census.labels[fold.train])[1])
        del train
    ready: dict[Spec, Enrolled | Exception] = {}
    for spec, model in models.items():
        try:
            if isinstance(model, Exception):
                raise model
            with blame(spec.label, "enroll"):
                gallery = inputs.model(model).enroll(enrolled, labels)
            ready[spec] = Enrolled(spec.label, gallery, fold.enrolled, people, census)
        except STOPS as error:
            ready[spec] = error
    return ready


def _renumbered(labels: Array) -> tuple[Array, Array]:
    present = np.bincount(labels) > 0
    return np.flatnonzero(present), read_only((np.cumsum(present) - 1)[labels])


def _fit_all(specs: Sequence[Spec], images: Array, labels: Array) -> dict[Spec, Model | Exception]:
    models: dict[Spec, Model | Exception] = {}
    for kind, family in grouped(specs, lambda spec: type(spec.plugin)).items():
        if len(family) > 1 and issubclass(kind, FitsMany):
            # If the shared fit stops, each is fitted alone, so that only the culprit is lost.
            with suppress(*STOPS), blame(family[0].name, "fit"):
                fitted = kind.fit_many([spec.plugin for spec in family], images, labels)
                models |= dict(zip(family, fitted, strict=True))
                continue
        for spec in family:
            try:
                # A copy, so that state which a plugin keeps on itself cannot reach the next fold.
                with blame(spec.label, "fit"):
                    models[spec] = copy(spec.plugin).fit(images, labels)
                    if not hasattr(models[spec], "enroll"):
                        raise TypeError("fit() must return a model, which has an enroll() method")
            except STOPS as error:
                models[spec] = error
    return models
