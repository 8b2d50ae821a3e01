"""A gallery of any size, read a block at a time."""

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.matching import FeatureTable, Pairwise
from facebench.samples.vectors import Vectors
from facebench.tasks.features import Reader
from facebench.tasks.inputs import Inputs

_BLOCK_PAIRS = 1 << 14


class LargeGallery:
    """`samples` come person by person, and `people` has the person of each."""

    def __init__(self, samples: Array, people: Array, read: Reader, metric: str | Pairwise) -> None:
        self.samples, self.people, self.read, self.metric = samples, people, read, metric
        self._starts = linalg.run_starts(people)

    def blocks(self, size: int) -> list[slice]:
        """No person is cut in two."""
        return linalg.whole_runs(self._starts, len(self.samples), size)

    def table(self, places: Array | slice) -> FeatureTable:
        return FeatureTable.of(self.read(self.samples[places]), self.metric)

    def spans(self, people: Array) -> tuple[Array, Array]:
        """Where each one's samples start and stop.

        The two are equal for one who is not enrolled.
        """
        bounds = np.zeros((2, max(self.people.max(), people.max(initial=0)) + 1), int)
        bounds[:, self.people[self._starts]] = (
            self._starts,
            np.append(self._starts[1:], len(self.people)),
        )
        return bounds[0, people], bounds[1, people]

    def nearest_own(self, probes: FeatureTable, people: Array) -> tuple[Array, Array]:
        """For each probe, the distance to its own person and their nearest sample, or
        NaN and -1.
        """
        starts, stops = self.spans(people)
        distances, samples = np.full(len(people), np.nan), np.full(len(people), -1)
        enrolled = np.flatnonzero(stops > starts)
        enrolled = enrolled[np.argsort(starts[enrolled], kind="stable")]
        ends = np.cumsum((stops - starts)[enrolled])
        for some in (
            np.split(enrolled, linalg.run_starts(ends // _BLOCK_PAIRS)[1:]) if len(ends) else ()
        ):
            places, rows = np.unique(linalg.ranges(starts[some], stops[some]), return_inverse=True)
            found = nearest(self.table(places), rows, probes, some, (stops - starts)[some])
            distances[some], samples[some] = found[0], self.samples[places[found[1]]]
        return distances, samples


def by_person(samples: Array, labels: Array, inputs: Inputs) -> Array:
    """Each person's together, and otherwise in the order in which a file of vectors holds them."""
    images = inputs.pipeline.images
    if isinstance(images, Vectors) and not inputs.templates:
        samples = samples[np.argsort(images.rows[samples], kind="stable")]
    firsts = np.zeros(labels.max() + 1, int)
    firsts[labels[samples[::-1]]] = np.arange(len(samples))[::-1]
    return samples[np.argsort(firsts[labels[samples]], kind="stable")]


def nearest(
    table: FeatureTable, rows: Array, probes: FeatureTable, which: Array, sizes: Array
) -> tuple[Array, Array]:
    """Each of `which` probes is compared with its number of `rows`: the least distance,
    and the row.
    """
    distances = table.paired(rows, probes, np.repeat(which, sizes))
    if len(rows) == len(which):
        return distances, rows
    best = np.lexsort((distances, np.repeat(np.arange(len(which)), sizes)))[
        np.cumsum(sizes) - sizes
    ]
    return distances[best], rows[best]
