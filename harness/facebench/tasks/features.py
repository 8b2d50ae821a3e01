"""An embedder's features of a dataset's samples: computed once, read from a file, or pooled."""

import typing
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.contracts.abilities import HasVectors
from facebench.contracts.arrays import Array
from facebench.contracts.embedding import Embedder
from facebench.contracts.matching import FeatureTable, features_of
from facebench.contracts.recognizers import Model
from facebench.errors import Skip
from facebench.io.cache import Memo
from facebench.linalg import blocks, distinct
from facebench.registry.specs import Spec
from facebench.samples.templates import Templates
from facebench.tasks.inputs import Coordinates, Inputs, Request
from facebench.threads import on_blas_cores

_MOST_SPARE_BYTES = 256 << 20  # of features that are kept only in case they are wanted again

Reader = Callable[[Array], Array]  # from samples to their features; NaN where one failed


def is_plain_embedder(model: object) -> typing.TypeGuard[Embedder]:
    """Whether its distances follow from its features alone."""
    return isinstance(model, Embedder) and type(model).enroll is Embedder.enroll


def features_for(recognizer: Spec, model: Model, inputs: Inputs) -> "Features | None":
    """If the model has features. Those of one that learns nothing serve all folds and cells."""
    if not is_plain_embedder(model) or isinstance(inputs, Coordinates):
        if inputs.templates:
            raise Skip("it gives no vector of features, so it cannot pool a template")
        return None
    kept = {} if recognizer.plugin.learns else inputs.pipeline.features
    if (key := (recognizer.label, inputs.templates and inputs.templates.key)) not in kept:
        if sum(each.nbytes for each in kept.values()) > _MOST_SPARE_BYTES:
            kept.clear()
        of_images = Features(recognizer, model)
        kept[key] = _Pooled(of_images, inputs.templates) if inputs.templates else of_images
    return kept[key]


class Features:
    """Those of clean images are computed when they are first wanted, and then kept."""

    def __init__(self, recognizer: Spec, embedder: Embedder) -> None:
        self.recognizer, self.embedder = recognizer, embedder
        self._table: FeatureTable | None = None
        self._on_file = isinstance(embedder, HasVectors)

    @property
    def of_images(self) -> "Features":
        return self

    @property
    def nbytes(self) -> int:
        table = self._table
        return 0 if table is None else table.rows[:1].nbytes * int(table.filled.sum())

    def clean(self, inputs: Inputs, samples: Array) -> FeatureTable:
        """A table with a row for each sample of the dataset, in which these are filled."""
        if self._table is None:
            self._table = FeatureTable(self._count(inputs), self.embedder.distance)
        if len(missing := samples[~self._table.filled[samples]]):
            for some, rows in self._each(inputs, missing):
                self._table.put(some, rows)
        return self._table

    def probes(
        self, inputs: Inputs, request: Request, batch: Callable[[], Array]
    ) -> tuple[FeatureTable, Array]:
        """A table that holds the request's features, and their places in it."""
        table, images = self._table, request.images
        spare = table is not None and (
            table.rows.nbytes <= _MOST_SPARE_BYTES or table.filled[images].all()
        )
        if spare and not request.perturb:
            return self.clean(inputs, images), images
        rows = self._of_batch(inputs, request, batch)
        return FeatureTable.of(rows, self.embedder.distance), np.arange(len(images))

    def reader(self, inputs: Inputs, samples: Array) -> Reader:
        """For any of these clean samples, from any thread.

        HasVectors vectors stay in their file.
        """
        if self._on_file:
            return partial(self._embedded, inputs)
        found = samples[self._acquired(inputs, samples)]
        return self.clean(inputs, distinct(found) if len(found) else inputs.pipeline.example()).raw

    def rows(self, inputs: Inputs, request: Request) -> Array:
        """The features of a request of any size. NaN where a sample failed."""
        if not request.perturb:
            return self.reader(inputs, request.images)(request.images)
        acquired = self._acquired(inputs, request.images)
        found = request.images[acquired] if acquired.any() else inputs.pipeline.example()
        parts = [replace(request, images=found[x]) for x in blocks(len(found), inputs.batch_size)]
        batches = zip(parts, inputs.probes(parts), strict=True)
        rows = np.concatenate([self._of_batch(inputs, *each) for each in batches])
        if acquired.all():
            return rows
        return np.where(acquired[:, None], rows[np.cumsum(acquired) - 1], np.nan)

    def _count(self, inputs: Inputs) -> int:
        return len(inputs.pipeline.images)

    def _acquired(self, inputs: Inputs, samples: Array) -> Array:
        return inputs.pipeline.images.acquired(samples)

    def _each(self, inputs: Inputs, samples: Array) -> Iterator[tuple[Array, Array]]:
        spec, pipeline = self.recognizer, inputs.pipeline
        memo = Memo() if spec.plugin.learns or self._on_file else pipeline.memo(spec)
        embedded = partial(self._embedded, inputs)
        return memo.each(samples, pipeline.images.marks, embedded, inputs.batch_size)

    def _embedded(self, inputs: Inputs, images: Array) -> Array:
        return features_of(self.embedder.embed, inputs.known(images))

    def _of_batch(self, inputs: Inputs, request: Request, batch: Callable[[], Array]) -> Array:
        return features_of(self.embedder.embed, batch())


class _Pooled(Features):
    """Those of templates."""

    def __init__(self, of_images: Features, templates: Templates) -> None:
        super().__init__(of_images.recognizer, of_images.embedder)
        self._of_images, self._templates, self._on_file = of_images, templates, False
        self._unit = not callable(self.embedder.distance)

    @property
    def of_images(self) -> Features:
        return self._of_images

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.of_images.nbytes

    def _count(self, inputs: Inputs) -> int:
        return len(self._templates)

    def _acquired(self, inputs: Inputs, samples: Array) -> Array:
        return inputs.acquired(samples)

    def _each(self, inputs: Inputs, samples: Array) -> Iterator[tuple[Array, Array]]:
        templates = self._templates
        read = self.of_images.reader(inputs, templates.images_of(samples))

        def pooled(some: Array) -> tuple[Array, Array]:
            return some, templates.pooled(some, read(templates.images_of(some)), self._unit)

        return on_blas_cores(pooled, templates.blocks(samples))

    def _of_batch(self, inputs: Inputs, request: Request, batch: Callable[[], Array]) -> Array:
        images = replace(request, images=self._templates.images_of(request.images))
        rows = self.of_images.rows(inputs, images)
        return self._templates.pooled(request.images, rows, self._unit)
