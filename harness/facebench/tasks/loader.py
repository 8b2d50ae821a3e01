"""Reading a dataset in the form that a run's recognizers need."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census
from facebench.errors import InputError, PluginError
from facebench.io.cache import Cache
from facebench.options import Experiment
from facebench.registry.specs import Spec
from facebench.samples.loading import CROP_SIZE, Loaded, images_among, load, unread
from facebench.samples.table import Samples
from facebench.samples.transfer import Others


class Loader(NamedTuple):
    """Reads one dataset at one size. With no `colours`, a detector will cut faces of that size."""

    label: str
    samples: Callable[[], Samples]
    size: Size | None
    colours: Sequence[bool]
    cache: Cache | None
    reads_pictures: bool = True
    teacher: Spec | None = None  # the dataset of `--learn-from`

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

    def others(self, data: Loaded) -> Others | None:
        """The teacher's images, in the form of this dataset's."""
        if not self.teacher:
            return None
        if not self.reads_pictures:
            raise InputError("Stored embeddings learn nothing. Leave out --learn-from.")
        samples = Samples(self.teacher)
        if samples.are_vectors != bool(data.vectors):
            raise InputError(
                f"Of {self.label} and {samples.label}, one holds pictures and one vectors."
            )
        if samples.are_vectors:
            return Others.of(unread(samples), data)
        size = Size.parse(data.census.size) if self.colours else None
        return Others.of(load(samples, size, self.colours, None, self.cache), data)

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
