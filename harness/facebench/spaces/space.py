"""A recognizer that is fitted on some crops and has its people enrolled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from facebench.contracts.abilities import HasState, Restores
from facebench.contracts.arrays import Array
from facebench.contracts.recognizers import Gallery, Model
from facebench.errors import InputError, Skip, blame, counted
from facebench.images import resize, to_colour, to_grey, to_unit
from facebench.linalg import blocks
from facebench.samples.labels import numbered
from facebench.samples.pipeline import Pipeline
from facebench.samples.pixels import Pixels
from facebench.spaces.crops import Crops
from facebench.spaces.method import Method
from facebench.tasks.fitting import enroll, fit, match
from facebench.tasks.inputs import Inputs


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """The model and the gallery are made when they are first needed."""

    method: Method
    crops: Crops
    saved_state: Mapping[str, Array] | None = None

    @property
    def label(self) -> str:
        return self.method.recognizer.label

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(Pipeline(Pixels(self.crops.pixels), self.method.preprocess))

    @cached_property
    def labels(self) -> Array:
        return numbered(self.crops.subjects)[1]

    @cached_property
    def model(self) -> Model:
        recognizer, trained = self.method.recognizer, np.flatnonzero(self.crops.trained)
        if self.saved_state and isinstance(recognizer.plugin, Restores):
            with blame(self.label, "restore"):
                return recognizer.plugin.restore(self.saved_state)
        (model,) = fit(
            [recognizer], partial(self.inputs.known, trained), self.labels[trained]
        ).values()
        if isinstance(model, Exception):
            raise self._unsuitable(model) if isinstance(model, Skip) else model
        return model

    @cached_property
    def gallery(self) -> Gallery:
        enrolled = np.flatnonzero(self.crops.enrolled)
        try:
            return enroll(
                self.method.recognizer, self.model, self.inputs, self.labels, enrolled
            ).gallery
        except Skip as reason:
            raise self._unsuitable(reason) from reason

    def seen(self, chosen: Array) -> tuple[Array, Array]:
        """The crops of a mask as the recognizer sees them, and their labels."""
        indices = np.flatnonzero(chosen)
        return self.inputs.known(indices), self.crops.labelled(indices)[1]

    def as_crop(self, picture: Array) -> Array:
        """Any picture of a face, at the size and in the colours of this space."""
        convert = to_colour if self.crops.colour else to_grey
        return to_unit(resize(convert(picture), self.crops.size))

    def prepared(self, crops: Sequence[Array] | Array) -> Array:
        """Results of `as_crop` as the recognizer sees them."""
        pipeline = Pipeline(Pixels(np.array(crops)), self.method.preprocess)
        return Inputs(pipeline).known(np.arange(len(crops)))

    def distances(self, crops: Sequence[Array] | Array) -> Array:
        """(crops, people), from results of `as_crop`."""
        people = len(self.crops.people)
        found = np.empty((len(crops), people))
        for part in blocks(len(crops), 256):
            with blame(self.label, "distances"):
                found[part] = match(self.gallery, self.prepared(crops[part]), people).distances
        return found

    def witness(self) -> Array:
        """The distances of a few mirrored crops. They change if the method's answers do."""
        chosen = np.linspace(0, len(self.crops) - 1, 3).astype(int)
        return self.distances(to_unit(self.crops.pixels[chosen, :, ::-1]))

    def state(self) -> dict[str, Array]:
        """The model as arrays, or nothing if it cannot be restored from them."""
        restores = isinstance(self.method.recognizer.plugin, Restores)
        if not (restores and isinstance(self.model, HasState)):
            return {}
        with blame(self.label, "state"):
            state = {name: np.asarray(array) for name, array in self.model.state().items()}
            for name, array in state.items():
                if not name.isidentifier() or array.dtype.hasobject:
                    raise TypeError(f"{name!r} must be an identifier, and hold numbers or text")
        return state

    def lacks(self, ability: str, methods: str) -> InputError:
        return InputError(
            f"{self.label} offers no {ability}: its model has no {methods}. "
            "Choose a recognizer that does, as with -r eigen."
        )

    def describe(self, source: str) -> str:
        people, labels = self.crops.labelled(np.flatnonzero(self.crops.trained))
        faces = f"{counted(len(labels), 'image')} of {counted(len(people), 'person', 'people')}"
        cut = f", cut by {self.method.detector['name']}" if self.method.detector else ""
        return f"{source}: {self.method.label}, from {faces} at {self.crops.size}{cut}"

    def _unsuitable(self, reason: Skip) -> InputError:
        return InputError(f"{self.label} does not suit these faces: {reason}.")
