"""Scoring more pairs than can be held: every two samples, or each probe with a huge gallery.

The mated pairs are scored first. The others pass by in tiles, of which the nearest are kept and the
rest are counted at each mated distance. That is all that the ROC depends on.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.matching import FeatureTable
from facebench.results.curves import cuts
from facebench.samples.splits import Split
from facebench.tasks.galleries import LargeGallery
from facebench.tasks.task import Arrays
from facebench.tasks.verification.pairs import STREAMED, Pairs, sides_of
from facebench.threads import on_blas_cores

NEAREST_KEPT = 2_000_000  # roughly
_TILE_REFERENCES, _TILE_PAIRS = 512, 1 << 20
_PILOT_SIDE = 700


class Stream:
    """`probes` are in the order of their people, and `table` has their features."""

    def __init__(
        self, split: Split, gallery: LargeGallery, probes: Array, table: FeatureTable
    ) -> None:
        self._gallery, self._probes, self._table = gallery, probes, table
        self._people, self._once = split.census.labels[probes], bool(split.arrays[STREAMED][0])
        # For each group, masks of the gallery's places and of the probes.
        self._groups = []
        for group in split.group_names:
            own, others = sides_of(split, group, self._once)
            places = gallery.samples if self._once else gallery.people
            self._groups.append(
                (np.ones(len(places), bool) if others is None else others[places], own[probes])
            )

    def scored(self, share: tuple[int, int], progress: Callable[[float], None]) -> Arrays:
        """One share of the tiles. The first share also has the mated pairs."""
        mated, edge = self._mated(), self._edge()
        thresholds = cuts(mated["distances"], edge)
        kept, counted = (
            [mated] * (share[0] == 0),
            np.zeros((len(self._groups) + 1, len(thresholds)), int),
        )
        tiles = self._tiles(max(_TILE_PAIRS, len(thresholds)))[share[0] :: share[1]]
        for done, (near, accepted) in enumerate(
            on_blas_cores(partial(self._tile, edge, thresholds), tiles), 1
        ):
            kept.append(near)
            counted += accepted
            progress(done / len(tiles))
        arrays = {
            name: np.concatenate([x[:0], *(each[name] for each in kept)])
            for name, x in mated.items()
        }
        return arrays | {"edge": np.array([edge]), "counted": counted[None]}

    def _pairs(self, places: Array, probes: Array, distances: Array) -> dict[str, Array]:
        """As a cell holds them, from places in the gallery and among the probes."""
        reference = self._gallery.samples[places] if self._once else None
        repeat = np.zeros(len(probes), np.int16)
        pairs = Pairs(
            self._probes[probes], self._gallery.people[places], repeat, reference=reference
        )
        return pairs.arrays() | {"distances": _checked(distances)}

    def _mated(self) -> dict[str, Array]:
        gallery, every = self._gallery, np.arange(len(self._probes))
        starts, stops = gallery.spans(self._people)
        if not self._once:
            own = np.flatnonzero(stops > starts)
            return self._pairs(
                starts[own], own, gallery.nearest_own(self._table, self._people)[0][own]
            )
        places, probes = np.repeat(every, stops - every - 1), linalg.ranges(every + 1, stops)
        return self._pairs(
            places, probes, gallery.table(slice(None)).paired(places, self._table, probes)
        )

    def _edge(self) -> float:
        """A distance below which about `NEAREST_KEPT` pairs lie, by a sample that is
        always the same.
        """
        gallery, rng = self._gallery, np.random.default_rng(0)
        people = linalg.distinct(gallery.people) if not self._once else None
        sides = len(self._probes), len(gallery.samples if people is None else people)
        probes, rows = (np.sort(rng.choice(x, min(x, _PILOT_SIDE), replace=False)) for x in sides)
        places = rows if people is None else linalg.ranges(*gallery.spans(people[rows]))
        distances = self._non_mated(places, probes)[1]
        wanted = NEAREST_KEPT * distances.size // (sides[0] * sides[1])
        return float(np.partition(distances, at := min(wanted, distances.size - 1), axis=None)[at])

    def _tiles(self, size: int) -> list[tuple[slice, slice]]:
        tiles = []
        for block in self._gallery.blocks(_TILE_REFERENCES):
            first = self._gallery.people[block.start]
            start = int(np.searchsorted(self._people, first, "right")) if self._once else 0
            width = max(size // (block.stop - block.start), 1)
            tiles += [
                (block, slice(at, at + width)) for at in range(start, len(self._probes), width)
            ]
        return tiles

    def _non_mated(self, places: Array | slice, probes: Array | slice) -> tuple[Array, Array]:
        """Where each claim starts among `places`, and its distances. Other pairs are infinite."""
        claimed, people = self._gallery.people[places], self._people[probes]
        distances = self._gallery.table(places).across(slice(None), self._table, probes)
        starts = np.arange(len(claimed)) if self._once else linalg.run_starts(claimed)
        if len(starts) < len(claimed):
            distances, claimed = np.minimum.reduceat(distances, starts), claimed[starts]
        overlap = slice(np.searchsorted(people, claimed[-1], "right"))
        unwanted = (np.greater_equal if self._once else np.equal).outer(claimed, people[overlap])
        np.copyto(distances[:, overlap], np.inf, where=unwanted)
        return starts, distances

    def _tile(
        self, edge: float, thresholds: Array, tile: tuple[slice, slice]
    ) -> tuple[dict[str, Array], Array]:
        block, probes = tile
        starts, distances = self._non_mated(block, probes)
        nearest = np.flatnonzero(distances < edge)
        rows, columns = np.divmod(nearest, distances.shape[1])
        near = self._pairs(
            block.start + starts[rows], probes.start + columns, distances.take(nearest)
        )
        accepted = []
        for down, along in ((x[block][starts], y[probes]) for x, y in self._groups):
            # One that has every pair, as a single group of probes does, waits for the pool.
            whole = down.all() and along.all()
            accepted.append(None if whole else _accepted(distances[down][:, along], thresholds))
        pool = _accepted(distances, thresholds)
        return near, np.array([pool if each is None else each for each in (*accepted, None)])


def _accepted(distances: Array, thresholds: Array) -> Array:
    """How many each threshold accepts. It sorts them in place."""
    (ordered := distances.ravel()).sort()
    _checked(ordered[-1:])
    return np.searchsorted(ordered, thresholds, "right")


def _checked(distances: Array) -> Array:
    if np.isnan(distances).any():
        raise ValueError("the distances hold NaN or infinity")
    return distances
