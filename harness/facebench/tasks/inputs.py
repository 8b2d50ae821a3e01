"""What recognizers are handed: pixels, or something shorter that gives the same distances."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array, read_only
from facebench.errors import blame
from facebench.images import to_unit
from facebench.registry.specs import Chain, Spec
from facebench.samples.pipeline import Pipeline
from facebench.samples.templates import Templates
from facebench.samples.vectors import Vectors

_BATCH_IMAGES = 512
_BATCH_VALUES = 1 << 24
_MOST_IMAGES_IN_SPAN = 3000
_MOST_KEPT_BYTES = 32 << 20  # of perturbed images, from one level of a sweep to the next
# Past this share of changed pixels, a full matrix product is the quicker.
_MOST_CHANGED = 0.04


@dataclass(frozen=True)
class Request:
    """A batch of probes to make."""

    images: Array
    perturb: Chain = ()
    repeat: int = 0


class Inputs:
    """The images themselves. With `templates`, the samples of a split are pooled from them."""

    def __init__(self, pipeline: Pipeline, templates: Templates | None = None) -> None:
        self.pipeline, self.templates = pipeline, templates
        self.values_per_image = pipeline.clean(pipeline.example()).size
        self.batch_size = max(1, min(_BATCH_IMAGES, _BATCH_VALUES // self.values_per_image))

    def acquired(self, samples: Array) -> Array:
        """A mask of those that have a face. A template tells only when it is pooled."""
        if self.templates:
            return np.ones(len(samples), bool)
        return self.pipeline.images.acquired(samples)

    def images_of(self, samples: Array) -> tuple[Array, Array]:
        """Their images that have a face, and the sample of each."""
        images = samples
        if self.templates:
            images = self.templates.images_of(samples)
            samples = np.repeat(samples, self.templates.sizes(samples))
        acquired = self.pipeline.images.acquired(images)
        return images[acquired], samples[acquired]

    def known(self, images: Array) -> Array:
        """Training or gallery images."""
        return self._handed(self.pipeline.clean(images))

    def probes(self, requests: Iterable[Request]) -> Iterator[Callable[[], Array]]:
        """For each request, what gives its batch. One that nobody calls for is never made."""
        for request in requests:
            yield cache(partial(lambda each: self._handed(self._made(each)), request))

    def _made(self, request: Request) -> Array:
        return self.pipeline.perturbed(request.images, request.perturb, request.repeat)

    def _handed(self, batch: Array) -> Array:
        return read_only(batch if isinstance(self.pipeline.images, Vectors) else to_unit(batch))


def inputs_for(
    recognizers: Iterable[Spec],
    pipeline: Pipeline,
    known: Array,
) -> Inputs:
    """The quickest that suit them all.

    `known` are the images that any fold trains on or enrolls.
    """
    inputs, known = Inputs(pipeline), pipeline.acquired(known)
    short = 0 < len(known) <= min(_MOST_IMAGES_IN_SPAN, inputs.values_per_image // 2)
    if short and all(spec.plugin.gram_only for spec in recognizers):
        return Coordinates(pipeline, known)
    return inputs


class _Level(NamedTuple):
    """A batch at one level of a sweep over a sparse perturbation."""

    perturbation: Any
    clean: Array
    rows: Array
    products: Array
    energies: Array


class Coordinates(Inputs):
    """Images in an orthonormal basis of the span of the known ones, plus their distance from it.

    This is a rotation, so it keeps every length, and every inner product with a known image. No
    fold learns anything from it, although its basis comes from the known images of all folds.
    """

    def __init__(self, pipeline: Pipeline, known: Array) -> None:
        super().__init__(pipeline)
        self._rows = _rows_of(pipeline.clean(known))
        gram = linalg.inner_products(self._rows, self._rows)
        values, vectors = linalg.leading_eigenpairs(gram, np.trace(gram))
        self._to_basis = vectors / np.sqrt(values)
        self._known = np.column_stack([vectors * np.sqrt(values), np.zeros(len(known))])
        self._places = np.full(len(pipeline.images), -1)
        self._places[known] = np.arange(len(known))
        self._levels: dict[tuple[bytes, int], _Level] = {}

    def known(self, images: Array) -> Array:
        return read_only(self._known[self._places[images], None])

    def probes(self, requests: Iterable[Request]) -> Iterator[Callable[[], Array]]:
        # Small batches, as in a sweep over noise, wait to be multiplied as one.
        waiting: list[Request] = []
        for request in requests:
            if sum(len(each.images) for each in [*waiting, request]) > self.batch_size:
                yield from map(_given, self._projected(waiting))
                waiting = []
            waiting.append(request)
        yield from map(_given, self._projected(waiting))

    def _projected(self, requests: Sequence[Request]) -> list[Array]:
        if all(not each.perturb and self._places[each.images].min() >= 0 for each in requests):
            return [self.known(each.images) for each in requests]
        if all(map(self._is_sparse, requests)):
            levels = [self._level(each) for each in requests]
            products = np.concatenate([level.products for level in levels])
            energies = np.concatenate([level.energies for level in levels])
        else:
            batches = [_rows_of(self._made(each)) for each in requests]
            if len({batch.dtype for batch in batches}) > 1:
                return [x for each in requests for x in self._projected([each])]
            rows = np.concatenate(batches) if len(batches) > 1 else batches[0]
            products, energies = linalg.products_and_energies(rows, self._rows)
        inside = products @ self._to_basis
        outside = linalg.root(energies - linalg.energies(inside), energies)
        ends = np.cumsum([len(each.images) for each in requests])
        return np.split(read_only(np.column_stack([inside, outside])[:, None]), ends[:-1])

    def _is_sparse(self, request: Request) -> bool:
        alone = len(request.perturb) == 1 and not self.pipeline.preprocess
        return (
            alone and hasattr(request.perturb[0].plugin, "changes") and self._rows.dtype == np.uint8
        )

    def _level(self, request: Request) -> _Level:
        """From the level before it, if the perturbation tells of few changes."""
        (step,), key = request.perturb, (request.images.tobytes(), request.repeat)
        last, changes = self._levels.pop(key, None), None
        if last and type(last.perturbation) is type(step.plugin):
            draws = self.pipeline.draws(request.images, request.perturb, 0, request.repeat)
            with blame(step.label, "perturb"):
                changes = step.plugin.changes(last.perturbation, last.clean, draws)
        if last and changes is not None and len(changes[0]) <= _MOST_CHANGED * last.rows.size:
            found = linalg.changed_products(
                last.rows, last.products, last.energies, self._columns, *changes
            )
            level = _Level(step.plugin, last.clean, last.rows, *found)
        else:
            rows, clean = (
                _rows_of(self._made(request)),
                read_only(self.pipeline.images[request.images]),
            )
            level = _Level(
                step.plugin, clean, rows, *linalg.products_and_energies(rows, self._rows)
            )
        exact = level.clean.dtype == level.rows.dtype == np.uint8
        if exact and len(self._levels) * level.rows.nbytes < _MOST_KEPT_BYTES:
            self._levels[key] = level
        return level

    @cached_property
    def _columns(self) -> Array:
        return linalg.centred_columns(self._rows)


def _given(batch: Array) -> Callable[[], Array]:
    return lambda: batch


def _rows_of(images: Array) -> Array:
    return linalg.compact(linalg.flatten(images))
