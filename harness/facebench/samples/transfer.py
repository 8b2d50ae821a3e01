"""`--learn-from`: another dataset to fit on, and the pictures that it shares with the first."""

from dataclasses import dataclass, replace

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, counted, listed
from facebench.samples.loading import Loaded
from facebench.samples.splits import Split


@dataclass(frozen=True, eq=False)
class Others:
    """The other dataset, beside the one whose samples are enrolled and probed."""

    data: Loaded
    beside: Loaded
    shared: tuple[
        Array, Array
    ]  # for each image of `beside` and of `data`, a number that copies share

    @classmethod
    def of(cls, data: Loaded, beside: Loaded) -> "Others":
        if beside.reading and data.reading:
            families = beside.reading.originals_with(data.reading)
            ours, theirs = families[0][beside.kept], families[1][data.kept]
        else:
            assert beside.vectors and data.vectors
            if beside.vectors.values != data.vectors.values:
                raise InputError(
                    f"The vectors of {data.census.title} and {beside.census.title} differ "
                    "in length."
                )
            rows = np.concatenate(
                [x[np.arange(len(x))][:, 0] for x in (beside.vectors, data.vectors)]
            )
            ours, theirs = np.split(
                np.unique(rows, axis=0, return_inverse=True)[1], [len(beside.vectors)]
            )
        return cls(data, beside, (ours, theirs))

    def learned(self) -> Array:
        """A mask of the samples with a picture that is in the other dataset too."""
        images, templates = np.isin(*self.shared), self.beside.templates
        return (
            np.logical_or.reduceat(images[templates.images], templates.bounds[:-1])
            if templates
            else images
        )

    def teaching(self, split: Split, as_listed: bool = False) -> Split:
        """The split, fitted on this dataset. Listed pairs stay, so their copies are not learned."""
        census, notes = self.data.census, split.notes
        copied = np.isin(self.shared[1], self.shared[0][split.used_images()]) & as_listed
        if copied.all():
            raise InputError(
                f"Every picture of {census.title} is in the pairs of {split.census.title} too."
            )
        if copied.any():
            names = listed((census.names[at] for at in np.flatnonzero(copied)), 1)
            notes += (
                f"Not trained on: {counted(int(copied.sum()), 'picture')} that the pairs "
                f"have too: {names}",
            )
        trained_on = f"{census.title} ({counted(int((~copied).sum()), census.noun)})"
        trained_on += "" if as_listed else f"; enrolled from {split.trained_on}"
        others = np.where(copied, -1, census.labels)
        return replace(split, trained_on=trained_on, notes=(*notes, *census.notes), others=others)
