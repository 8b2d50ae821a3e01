"""The images as a recognizer sees them: perturbed if they are probes, then preprocessed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array, read_only
from facebench.contracts.draws import Draws
from facebench.errors import Skip, blame
from facebench.images import to_unit
from facebench.io.cache import Memo
from facebench.linalg import blocks, compact, distinct, flatten
from facebench.registry.specs import Chain, Spec
from facebench.samples.pixels import Images
from facebench.samples.spot_checks import check_batch
from facebench.samples.templates import Templates

# Steps get batches that fit the processor's cache, which makes them several times faster.
_STEP_VALUES = 1 << 17
_KEPT_IMAGE_BYTES = 256 << 20
_KEPT_DRAW_BYTES = 32 << 20


class Pipeline:
    """Gives batches in a compact form: uint8 for 8-bit grey levels, else float32.

    Preprocessed images and random draws are kept, up to a limit, for the cells that follow.
    """

    def __init__(
        self,
        pixels: Images,
        preprocess: Chain = (),
        seed: int = 0,
        memo: Callable[[Spec], Memo] = lambda _: Memo(),
    ) -> None:
        """`memo` gives the store of what a recognizer has made of these images."""
        self.memo = memo
        self.images, self.preprocess, self._seed = pixels, preprocess, seed
        self._kept: dict[tuple[object, ...], Array] = {}
        self._kept_bytes = 0
        self._draws: dict[tuple[object, ...], Draws] = {}
        self._checked: set[Spec] = set()
        self.features: dict[object, Any] = {}  # of embedders that learn nothing

    def check_steps(self, perturb: Chain) -> None:
        """See that a third party's step treats each image on its own."""
        images = self._read[distinct(np.linspace(0, len(self._read) - 1, 4).astype(int))]
        chain = (*perturb, *self.preprocess)
        if any(step.third_party for step in chain):
            images = self.acquired(images)
        for count, step in enumerate(chain, 1):
            if step.third_party and step not in self._checked and len(images) > 2:
                Pipeline(self.images, chain[len(perturb) : count], self._seed)._check(
                    step, images, perturb[:count]
                )
                self._checked.add(step)

    def _check(self, last: Spec, images: Array, perturb: Chain) -> None:
        order = images[np.argsort(flatten(self.images[images]).max(axis=1))]

        def made(places: Array) -> Array:
            return to_unit(self._made(order[places], perturb, 0))

        with blame(last.label, "a spot check"):
            check_batch(made, places := np.arange(len(order)), made(places))

    def acquired(self, images: Array) -> Array:
        """These images, less those in which no face was found."""
        return images[self.images.acquired(images)]

    @property
    def _read(self) -> Array:
        marks = self.images.marks
        return np.flatnonzero(marks) if len(marks) else np.arange(len(self.images))

    def example(self) -> Array:
        """The first image that has a face, as a batch of one."""
        for image in self._read[:, None]:
            if len(self.acquired(image)):
                return image
        raise Skip("the detector found no face in any photograph")

    def clean(self, images: Array) -> Array:
        """These images of the dataset, preprocessed."""
        return self.perturbed(images, (), 0)

    def perturbed(self, images: Array, perturb: Chain, repeat: int) -> Array:
        """These images of the dataset, perturbed and preprocessed."""
        if not perturb and not self.preprocess:
            return self.images[images]
        batch = None
        for part in blocks(len(images), _STEP_VALUES // self.images.values):
            made = self._recalled(images[part], perturb, repeat if perturb else 0)
            if batch is None:
                batch = np.zeros((len(images), *made.shape[1:]), made.dtype)
            if made.dtype != batch.dtype:
                batch, made = to_unit(batch), to_unit(made)
            batch[part] = made
        assert batch is not None
        return batch

    def draws(self, images: Array, perturb: Chain, place: int, repeat: int) -> Draws:
        """The random numbers of one step of a chain."""
        # A step that comes twice in a chain must not draw the same noise twice.
        name = perturb[place].name
        stream = name + "'" * sum(other.name == name for other in perturb[:place])
        key = (stream, repeat, images.tobytes())
        if key not in self._draws:
            if self._draws and len(self._draws) * _size(self._draws) > _KEPT_DRAW_BYTES:
                self._draws.popitem()  # The first stay, since a sweep comes round to them again.
            self._draws[key] = Draws(images, self._seed, repeat, stream)
        self._draws[key].rewind()
        return self._draws[key]

    def _recalled(self, images: Array, perturb: Chain, repeat: int) -> Array:
        if not self.preprocess:
            return self._made(images, perturb, repeat)
        keys = [(image, repeat, *(step.label for step in perturb)) for image in images.tolist()]
        if all(key in self._kept for key in keys):
            return np.array([self._kept[key] for key in keys])
        made = to_unit(self._made(images, perturb, repeat))
        if self._kept_bytes < _KEPT_IMAGE_BYTES:
            self._kept.update(zip(keys, made, strict=True))
            self._kept_bytes += made.nbytes
        return made

    def _made(self, images: Array, perturb: Chain, repeat: int) -> Array:
        batch = self.images[images]
        for place, step in enumerate(perturb):
            batch = to_unit(batch)
            draws = self.draws(images, perturb, place, repeat)
            with blame(step.label, "perturb"):
                changed = _applied(step.plugin.apply, batch, draws)
                if changed.shape != batch.shape:
                    raise ValueError(f"it changed the shape from {batch.shape} to {changed.shape}")
            batch = changed
        for step in self.preprocess:
            with blame(step.label, "preprocess"):
                batch = _applied(step.plugin.apply, to_unit(batch))
        return batch


def _size(kept: dict[Any, Draws]) -> int:
    return max(next(iter(kept.values())).nbytes, next(reversed(kept.values())).nbytes, 4096)


def _applied(step: Callable[..., Array], batch: Array, *more: Draws) -> Array:
    result = np.asarray(step(read_only(batch), *more), np.float32)
    if result.ndim not in (3, 4) or len(result) != len(batch):
        raise ValueError(f"it must return {len(batch)} images, not shape {result.shape}")
    result = compact(result)
    if result.dtype != np.uint8 and not np.isfinite(result).all():
        raise ValueError("it returned NaN or infinite pixels")
    return result


@dataclass(frozen=True)
class CellImages:
    """Makes any image of one cell again, on demand."""

    pipeline: Pipeline
    perturb: Chain
    templates: Templates | None = None  # if so, each is shown by its first image

    def gallery(self, images: Array) -> Array:
        return self.probes(images, 0, clean=True)

    def probes(self, images: Array, repeat: int, clean: bool = False) -> Array:
        images = self.templates.firsts(images) if self.templates else images
        if not self.pipeline.images.acquired(images).any():
            return to_unit(self.pipeline.images[images])
        return to_unit(self.pipeline.perturbed(images, () if clean else self.perturb, repeat))
