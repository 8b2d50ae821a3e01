"""What recognizers are handed: pixels, or something shorter that gives the same distances."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array, read_only
from facebench.contracts.embedding import Embedder
from facebench.contracts.matching import features_of
from facebench.contracts.recognizers import Model
from facebench.engine.feed import Pipeline
from facebench.engine.products import RunningProducts
from facebench.engine.spot_checks import check_batch
from facebench.errors import blame
from facebench.images import to_unit
from facebench.registry.specs import Chain, Spec

_BATCH_IMAGES = 512
_BATCH_VALUES = 1 << 24
_MOST_IMAGES_IN_SPAN = 3000


@dataclass(frozen=True)
class Request:
    """A batch of probes to make."""

    images: Array
    perturb: Chain
    repeat: int


class Pixels:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.values_per_image = pipeline.clean(np.array([0])).size
        self.batch_size = max(1, min(_BATCH_IMAGES, _BATCH_VALUES // self.values_per_image))

    def known(self, images: Array) -> Array:
        """Training or gallery images."""
        return read_only(to_unit(self._pipeline.clean(images)))

    def probes(self, requests: Iterable[Request]) -> Iterator[Array]:
        """A batch for each request."""
        return (read_only(to_unit(self._made(request))) for request in requests)

    def model(self, fitted: Model) -> Model:
        """What to enroll these inputs with."""
        return fitted

    def worth_a_span(self, known: Array) -> bool:
        return len(known) <= min(_MOST_IMAGES_IN_SPAN, self.values_per_image // 2)

    def _made(self, request: Request) -> Array:
        return self._pipeline.perturbed(request.images, request.perturb, request.repeat)


class Coordinates(Pixels):
    """Images in an orthonormal basis of the span of the known ones, plus their distance from it.

    This is a rotation, so it keeps every length, and every inner product with a known image. No
    fold learns anything from it, although its basis comes from the known images of all folds.
    """

    def __init__(self, pipeline: Pipeline, known: Array) -> None:
        super().__init__(pipeline)
        rows = self._rows_of(pipeline.clean(known))
        self._products = RunningProducts(rows)
        gram = linalg.inner_products(rows, rows)
        values, vectors = linalg.leading_eigenpairs(gram, np.trace(gram))
        self._to_basis = vectors / np.sqrt(values)
        self._known = np.column_stack([vectors * np.sqrt(values), np.zeros(len(known))])
        self._places = {image: place for place, image in enumerate(known.tolist())}

    def known(self, images: Array) -> Array:
        return read_only(self._known[[self._places[image] for image in images.tolist()], None])

    def probes(self, requests: Iterable[Request]) -> Iterator[Array]:
        # Small batches, as in a sweep over noise, wait to be multiplied as one.
        waiting: list[Request] = []
        for request in requests:
            if sum(len(each.images) for each in [*waiting, request]) > self.batch_size:
                yield from self._projected(waiting)
                waiting = []
            waiting.append(request)
        yield from self._projected(waiting)

    def _rows_of(self, images: Array) -> Array:
        return linalg.compact(linalg.flatten(images))

    def _projected(self, requests: Sequence[Request]) -> list[Array]:
        if all(
            not each.perturb and self._places.keys() >= set(each.images.tolist())
            for each in requests
        ):
            return [self.known(each.images) for each in requests]
        products, energies = self._products(
            [
                ((each.images.tobytes(), each.repeat), self._rows_of(self._made(each)))
                for each in requests
            ]
        )
        inside = products @ self._to_basis
        outside = linalg.root(energies - linalg.energies(inside), energies)
        ends = np.cumsum([len(each.images) for each in requests])
        return np.split(read_only(np.column_stack([inside, outside])[:, None]), ends[:-1])


class Embeddings(Pixels):
    """The features of an embedder that learns nothing, computed once for all folds."""

    def __init__(self, pipeline: Pipeline, known: Array, embedder: Spec) -> None:
        super().__init__(pipeline)
        self._embedder, self._images = embedder, known
        batches = (
            Pixels.known(self, known[part]) for part in linalg.blocks(len(known), self.batch_size)
        )
        self._known = np.concatenate([self._embedded(batch) for batch in batches])
        if embedder.third_party and len(known) > 2:
            few = Pixels.known(self, known[:: max(len(known) // 4, 1)][:4])
            with blame(embedder.label, "a spot check"):
                check_batch(lambda x: self._embedded(read_only(x)), few, self._embedded(few))

    @staticmethod
    def suit(plugin: object) -> bool:
        return (
            isinstance(plugin, Embedder)
            and not plugin.learns
            and type(plugin).enroll is Embedder.enroll
        )

    def known(self, images: Array) -> Array:
        return read_only(self._known[np.searchsorted(self._images, images)])

    def probes(self, requests: Iterable[Request]) -> Iterator[Array]:
        return map(self._embedded, super().probes(requests))

    def model(self, fitted: Model) -> Model:
        matcher = _Unchanged()
        matcher.metric = self._embedder.plugin.metric
        return matcher

    def _embedded(self, batch: Array) -> Array:
        with blame(self._embedder.label, "embed"):
            return features_of(self._embedder.plugin.embed, batch)


class _Unchanged(Embedder):
    def embed(self, images: Array) -> Array:
        return images
