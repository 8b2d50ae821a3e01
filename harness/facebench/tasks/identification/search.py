"""Exact search of a gallery that is too large for a matrix of distances.

Products in float32 screen the gallery, a block at a time. Whatever lies within their rounding error
of a probe's own person, or of its five nearest, is computed again in float64. So the trials are
those of `rank_probes`, whatever the blocks, threads and workers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.matching import FeatureTable
from facebench.tasks.galleries import LargeGallery, nearest
from facebench.tasks.identification.metrics import FAILED, TOP, blank_trials, tie_limits
from facebench.tasks.task import Arrays
from facebench.threads import on_blas_cores

METRICS = ("cosine", "l2")
_BLOCK_SAMPLES, _TILE_PROBES = 4096, 900
_LARGEST = float(np.finfo(np.float32).max)

# One of the people who are nearest to a probe. `order` is the distance, but past its ties for the
# probe's own person.
_CANDIDATE = np.dtype(
    [("trial", "<i8"), ("order", "<f8"), ("person", "<i4"), ("image", "<i4"), ("distance", "<f8")]
)


class _Screened(NamedTuple):
    closer: Array  # for each probe, the people who are no farther than its own
    candidates: Array
    failed: Array  # samples of the gallery


class Search:
    """`people` has the person of each of the `probes`.

    A screening score rises as a distance falls.
    """

    def __init__(self, gallery: LargeGallery, probes: FeatureTable, people: Array) -> None:
        self._gallery, self._probes, self._people = gallery, probes, people
        self._mated, self._mate_images = gallery.nearest_own(probes, people)
        self._limits = tie_limits(self._mated)
        rows = linalg.precise(probes[:])
        self._lengths = np.sqrt(linalg.energies(rows))
        self._scale = 1 / (self._lengths.max() or 1)  # which keeps the products in float32's range
        self._rows = (rows * self._scale).astype(np.float32)
        self._own = np.where(self._mated < np.inf, self._scores(self._mated), np.inf)
        self._fifth = np.where(probes.failed, np.inf, -np.inf)  # the score that gets among the top

    def found(self, share: tuple[int, int], progress: Callable[[float], None]) -> dict[str, Array]:
        """What one share of the gallery gives. `completed` makes whole trials of all shares."""
        blocks = self._gallery.blocks(_BLOCK_SAMPLES)[share[0] :: share[1]]
        trials, failed = blank_trials(self._mated), [np.zeros(0, np.int32)]
        own = np.flatnonzero(self._mated < np.inf)
        best = [_candidates(own, self._people[own], self._mate_images[own], self._mated[own])]
        best[0]["order"] = np.nextafter(self._limits[own], np.inf)
        for done, screened in enumerate(on_blas_cores(self._screened, blocks), 1):
            trials["rank"] += screened.closer
            failed.append(screened.failed)
            best.append(screened.candidates)
            if sum(map(len, best[1:])) > len(trials):
                best = [self._raise_the_bar(np.concatenate(best))]
            progress(done / len(blocks))
        trials["mate_image"] = self._mate_images
        arrays = {"trials": trials, "candidates": _nearest_few(np.concatenate(best))[0]}
        return arrays | ({"failed_references": x} if len(x := np.concatenate(failed)) else {})

    def _raise_the_bar(self, candidates: Array) -> Array:
        best, places = _nearest_few(candidates)
        fifths, distances = best[places == TOP - 1], np.full(len(self._mated), np.inf)
        distances[fifths["trial"]] = fifths["order"]
        self._fifth = np.maximum(self._fifth, self._scores(distances))
        return best

    def _scores(self, distances: Array) -> Array:
        """For each probe, the screening score of a distance."""
        if self._gallery.metric == "cosine":
            return 1 - distances
        return (self._lengths**2 - distances**2) * self._scale**2 / 2

    def _screened(self, block: slice) -> _Screened:
        table, people = self._gallery.table(block), self._gallery.people[block]
        rows, halves, reach = self._in_float32(table)
        # A bound on the error of a float32 sum of this many products, in any order.
        errors = (
            (rows.shape[1] + 8)
            * 2.0**-24
            * reach
            * (self._lengths * self._scale + reach * (halves is not None))
        )
        starts = linalg.run_starts(people)
        closer, unsure = np.zeros(len(self._rows), np.int32), []
        for tile in linalg.blocks(len(self._rows), _TILE_PROBES):
            scores = self._rows[tile] @ rows.T
            if halves is not None:
                scores -= halves
            scores[:, table.failed] = -np.inf
            own, fifth, error = self._own[tile], self._fifth[tile], errors[tile]
            active = np.flatnonzero(scores.max(axis=1) >= np.minimum(own, fifth) - error)
            scores, own, fifth, error = (each[active] for each in (scores, own, fifth, error))
            if len(starts) < len(people):
                scores = np.maximum.reduceat(scores, starts, axis=1)
            if len(starts) >= TOP and (fresh := fifth == -np.inf).any():
                fifth[fresh] = np.partition(scores[fresh], -TOP)[:, -TOP] - error[fresh]
            above = scores > _column(own + error)
            doubt = scores >= _column(np.where(own < np.inf, own - error, np.inf))
            doubt ^= above
            doubt |= scores >= _column(np.maximum(fifth - error, -_LARGEST))
            places = np.flatnonzero(doubt)
            above.put(places, False)
            closer[tile.start + active] = np.bitwise_count(np.packbits(above, axis=1)).sum(axis=1)
            probes, columns = np.divmod(places, len(starts))
            unsure.append((tile.start + active[probes], columns))
        probes, columns = map(np.concatenate, zip(*unsure, strict=True))
        others = people[starts[columns]] != self._people[probes]
        probes, columns = probes[others], columns[others]
        firsts, sizes = starts[columns], np.diff(starts, append=len(people))[columns]
        distances, images = nearest(
            table, linalg.ranges(firsts, firsts + sizes), self._probes, probes, sizes
        )
        closer += np.bincount(probes[distances <= self._limits[probes]], minlength=len(closer))
        samples = self._gallery.samples[block]
        found = _candidates(probes, people[firsts], samples[images], distances)
        return _Screened(closer, found[distances < np.inf], samples[table.failed])

    def _in_float32(self, table: FeatureTable) -> tuple[Array, Array | None, float]:
        """The rows to multiply by, what to take from each one's products, and their
        greatest length.
        """
        if table.metric == "cosine":
            return linalg.unit_float32(table.rows), None, 1
        rows = linalg.precise(table[:]) * self._scale
        energies = linalg.energies(rows)
        return (
            rows.astype(np.float32),
            (energies / 2).astype(np.float32),
            float(energies.max()) ** 0.5,
        )


def _column(values: Array) -> Array:
    return values.astype(np.float32)[:, None]


def _candidates(trials: Array, people: Array, images: Array, distances: Array) -> Array:
    found = np.empty(len(trials), _CANDIDATE)
    found["trial"], found["person"], found["image"] = trials, people, images
    found["order"] = found["distance"] = distances
    return found


def _nearest_few(candidates: Array) -> tuple[Array, Array]:
    """Each trial's nearest people, each once and in order, and the place of each among them."""
    ordered = candidates[np.lexsort([candidates[x] for x in ("person", "order", "trial")])]
    is_new = (np.diff(ordered["trial"], prepend=-1) != 0) | (
        np.diff(ordered["person"], prepend=-1) != 0
    )
    ordered = ordered[is_new]
    places = np.arange(len(ordered)) - np.searchsorted(ordered["trial"], ordered["trial"])
    return ordered[places < TOP], places[places < TOP]


def trial_codes(trials: Array) -> Array:
    """A number for each, in the order of their repeats, folds and images."""
    return (
        (trials["repeat"].astype(np.int64) << 48)
        | (trials["fold"].astype(np.int64) << 26)
        | trials["image"]
    )


def completed(arrays: Arrays) -> Arrays:
    """Whole trials, from those of every share of the gallery and their candidates."""
    arrays = dict(arrays)
    parts, (best, places) = arrays["trials"], _nearest_few(arrays.pop("candidates"))
    codes, firsts, which = np.unique(trial_codes(parts), return_index=True, return_inverse=True)
    trials, rows = parts[firsts], np.searchsorted(codes, best["trial"])
    ranks = 1 + np.bincount(which, parts["rank"])
    trials["rank"] = np.where(trials["mated"] == np.inf, FAILED, ranks * ~np.isnan(trials["mated"]))
    trials["top_people"][rows, places], trials["top_distances"][rows, places] = (
        best["person"],
        best["distance"],
    )
    trials["match_image"][rows[places == 0]] = best["image"][places == 0]
    return arrays | {"trials": trials}
