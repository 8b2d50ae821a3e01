"""Nearest-neighbour matching: a person's distance is that of their nearest gallery image."""

from collections.abc import Callable, Iterator

import numpy as np

from facebench import linalg
from facebench.contracts.arrays import Array
from facebench.contracts.recognizers import Matches
from facebench.images import to_unit
from facebench.threads import on_blas_cores

# From gallery rows and probe rows, to distances of shape (gallery, probes). Its attribute
# `paired`, if it has one, gives the distance of each row to the probe in the same place.
Pairwise = Callable[[Array, Array], Array]

_BLOCK_VALUES, _CACHED_VALUES, _TILE_DISTANCES = 1 << 24, 1 << 16, 1 << 22
# A matrix product scores about this many pairs in the time that one takes on its own.
_PRODUCT_GAIN = 32
# Rounding away this many of float64's units makes equal pairs tie, however each was summed.
_ROUNDING = 1 << 16


def features_of(embed: Callable[[Array], Array], images: Array) -> Array:
    """One row of features for each image, checked."""
    features = np.asarray(embed(images))
    if features.ndim == 0 or len(features) != len(images) or not features.size:
        raise ValueError(
            f"embed() must give one row of features for each of the {len(images)} images, "
            f"not shape {features.shape}"
        )
    return linalg.flatten(features)


class FeatureTable:
    """The features of some of `count` images. `metric` is "l2", "mse", "cosine" or a function.

    Features that are 8-bit grey levels are kept as such, and rows that are never put take
    no memory.
    """

    def __init__(self, count: int, metric: str | Pairwise) -> None:
        if isinstance(metric, str) and metric not in ("l2", "mse", "cosine"):
            raise ValueError(f"metric must be 'l2', 'mse', 'cosine' or a function, not {metric!r}")
        self.metric = metric
        self.filled, self.failed = np.zeros(count, bool), np.zeros(count, bool)
        self.rows = np.zeros((count, 0))
        self._levels = False

    @classmethod
    def of(cls, features: Array, metric: str | Pairwise) -> "FeatureTable":
        table = cls(len(features), metric)
        table.put(slice(None), features)
        return table

    def put(self, places: Array | slice, features: Array) -> None:
        if features.dtype.kind == "f" and np.isnan(features[:, 0]).any():
            failed = np.asarray(np.isnan(features).all(axis=1, keepdims=True))
            self.failed[places] = failed[:, 0]
            features = np.where(failed, 0, features)
        first = not self.rows.shape[1]
        kept = linalg.compact(features) if first or self._levels else features
        if first:
            self._levels = kept is not features
            whole = isinstance(places, slice)
            self.rows = kept if whole else np.zeros((len(self.rows), kept.shape[1]), kept.dtype)
        elif self._levels and kept is features:
            self._levels, narrow, self.rows = (
                False,
                self.rows,
                np.zeros(self.rows.shape, kept.dtype),
            )
            self.rows[self.filled] = to_unit(narrow[self.filled])
        if self.rows is not kept:
            self.rows[places] = kept
        self.filled[places] = True

    def __getitem__(self, places: Array | slice) -> Array:
        """In the form that the metric takes. For "l2", uint8 stands for its values over 255."""
        rows = self.rows[places]
        if callable(self.metric):
            return to_unit(rows) if self._levels else rows
        if self.metric == "cosine":
            return linalg.unit_rows(rows.astype(np.float64, copy=False))
        return (
            rows
            if self._levels or rows.dtype == np.float32
            else rows.astype(np.float64, copy=False)
        )

    def raw(self, places: Array) -> Array:
        """As they were put. A row that failed, or was never put, is NaN."""
        rows = to_unit(self.rows[places]) if self._levels else self.rows[places]
        absent = self.failed[places] | ~self.filled[places]
        return np.where(absent[:, None], np.nan, rows) if absent.any() else rows

    def across(self, places: Array | slice, probes: "FeatureTable", others: Array | slice) -> Array:
        """The distances from each of these rows to each of those among the probes."""
        ours, theirs = self[places], probes[others]
        if callable(self.metric):
            distances = np.array(self.metric(ours, theirs), np.float64)
        else:
            energies = self._energies(ours)[:, None], self._energies(theirs)
            distances = self._from_products(linalg.inner_products(ours, theirs), *energies)
        distances[self.failed[places]] = distances[:, probes.failed[others]] = np.inf
        return distances

    def paired(self, places: Array, probes: "FeatureTable", others: Array) -> Array:
        """The distance between each of these rows and its partner among the probes."""
        rows, columns = linalg.distinct(places), linalg.distinct(others)
        if callable(self.metric) or len(rows) * len(columns) >= _PRODUCT_GAIN * len(places):
            distances = self._one_by_one(places, probes, others)
        elif len(columns) > max(len(rows), 2 * _BLOCK_VALUES // self.rows.shape[1]):
            distances = probes._from_tiles(others, columns, self, places, rows)
        else:
            distances = self._from_tiles(places, rows, probes, others, columns)
        if self.failed[rows].any() or probes.failed[columns].any():
            distances[self.failed[places] | probes.failed[others]] = np.inf
        return distances

    def _one_by_one(self, places: Array, probes: "FeatureTable", others: Array) -> Array:
        distances = np.empty(len(places))
        for part in linalg.blocks(len(places), _CACHED_VALUES // self.rows.shape[1]):
            ours, theirs = self[places[part]], probes[others[part]]
            if row_by_row := getattr(self.metric, "paired", None):
                distances[part] = row_by_row(ours, theirs)
            elif callable(self.metric):
                both = zip(ours[:, None], theirs[:, None], strict=True)
                distances[part] = [np.asarray(self.metric(*pair)).item() for pair in both]
            else:
                distances[part] = self._of_rows(ours, theirs)
        return distances

    def _of_rows(self, ours: Array, theirs: Array) -> Array:
        if self.metric == "cosine":
            return self._from_products(np.vecdot(ours, theirs))
        exact = ours.dtype == theirs.dtype == np.uint8
        gaps = (
            ours - theirs.astype(float) if exact else linalg.precise(ours) - linalg.precise(theirs)
        )
        return self.from_lengths(np.sqrt(np.vecdot(gaps, gaps) / (255**2 if exact else 1)))

    def _from_tiles(
        self, places: Array, rows: Array, probes: "FeatureTable", others: Array, columns: Array
    ) -> Array:
        """Pick the pairs out of the products of a few of their `rows` with all their `columns`."""
        order = None if (places[1:] >= places[:-1]).all() else np.argsort(places)
        bounds = np.append(np.searchsorted(places, rows, sorter=order), len(places))
        theirs = np.empty((len(columns), self.rows.shape[1]), probes[:1].dtype)
        for part in linalg.blocks(len(columns), _CACHED_VALUES // theirs.shape[1]):
            theirs[part] = probes[columns[part]]
        column_of = np.zeros(len(probes.rows), np.intp)
        column_of[columns], energies = np.arange(len(columns)), self._energies(theirs)
        distances = np.empty(len(places))

        def score(tile: slice) -> None:
            ours, own = self[rows[tile]], bounds[tile.start : tile.stop + 1]
            pairs = slice(own[0], own[-1]) if order is None else order[own[0] : own[-1]]
            down, along = (
                np.repeat(np.arange(len(ours)), np.diff(own)),
                column_of.take(others[pairs]),
            )
            both = (self._energies(ours)[down], energies[along]) if self.metric != "cosine" else ()
            products = linalg.inner_products(ours, theirs).take(down * len(columns) + along)
            distances[pairs] = self._from_products(products, *both)

        list(on_blas_cores(score, list(linalg.blocks(len(rows), _TILE_DISTANCES // len(columns)))))
        return distances

    def _energies(self, rows: Array) -> Array:
        return np.ones(len(rows)) if self.metric == "cosine" else linalg.energies(rows)

    def _from_products(self, products: Array, *energies: Array) -> Array:
        """Distances, in the memory of the inner products."""
        if self.metric == "cosine":
            np.subtract(1 + _ROUNDING, products, out=products)
            return np.subtract(products, _ROUNDING, out=products)
        both = np.add(*energies)
        products *= -2
        return self.from_lengths(linalg.root(np.add(products, both, out=products), both))

    def from_lengths(self, lengths: Array) -> Array:
        """L2 distances as the metric gives them, in the same memory."""
        if self.metric == "mse":
            lengths = (255 * lengths) ** 2 / self.rows.shape[1]
        bits = lengths.view(np.int64)
        bits += _ROUNDING // 2
        bits &= -_ROUNDING
        return lengths


class NearestGallery:
    """Enrolled feature vectors. `metric` is "l2", "mse", "cosine", or a `Pairwise` function."""

    def __init__(
        self, embed: Callable[[Array], Array], images: Array, labels: Array, metric: str | Pairwise
    ) -> None:
        table = FeatureTable.of(features_of(embed, images), metric)
        self._arrange(embed, table, np.arange(len(images)), labels)

    @classmethod
    def among(
        cls, embed: Callable[[Array], Array], table: FeatureTable, places: Array, labels: Array
    ) -> "NearestGallery":
        """Enroll some rows of a table, without a copy of them."""
        gallery = cls.__new__(cls)
        gallery._arrange(embed, table, places, labels)
        return gallery

    def _arrange(
        self, embed: Callable[[Array], Array], table: FeatureTable, places: Array, labels: Array
    ) -> None:
        self._embed, self._table = embed, table
        self.failed = table.failed[places]  # a mask of the images that gave no features
        if self.failed.all():
            raise ValueError("the features of every gallery image are NaN")
        self._counts = np.bincount(labels)
        self._cohorts = [
            np.flatnonzero(self._counts == n) for n in sorted(set(self._counts.tolist()))
        ]
        # Among people with equally many images, everyone's first image comes before anyone's
        # second. The minimum for each person is then a reshape and one fast reduction.
        by_person = np.argsort(labels, kind="stable")
        starts = np.cumsum(self._counts) - self._counts
        self._order = np.concatenate(
            [
                by_person[starts[people] + np.arange(self._counts[people[0]])[:, None]]
                for people in self._cohorts
            ],
            axis=None,
        )
        self._firsts = np.argsort(self._order)[by_person[starts]]
        self._strides = np.bincount(self._counts)[self._counts]
        self._places = places[self._order]
        self._blocks = list(linalg.blocks(len(places), _BLOCK_VALUES // table.rows.shape[1]))
        self._only_block = table[self._places] if len(self._blocks) == 1 else None
        if table.metric in ("l2", "mse"):
            self._halves = np.concatenate([linalg.energies(x) for x in self._features()]) / 2

    def distances(self, probes: Array) -> Array:
        return self.match(probes).distances

    def match(self, probes: Array) -> Matches:
        table = FeatureTable.of(features_of(self._embed, probes), self._table.metric)
        return self.match_features(table, slice(None))

    def match_features(self, table: FeatureTable, places: Array | slice) -> Matches:
        """A distance is infinite if the probe, or every image of the person, gave no features."""
        features, metric = table[places], table.metric
        pieces = [
            np.asarray(metric(block, features), np.float64).T
            if callable(metric)
            else linalg.inner_products(features, block)
            for block in self._features()
        ]
        costs = pieces[0] if len(pieces) == 1 else np.hstack(pieces)
        if not callable(metric):
            # |g - p|^2 / 2 = |g|^2 / 2 - g.p + |p|^2 / 2, whose last term can wait for the minimum.
            np.subtract(0 if metric == "cosine" else self._halves, costs, out=costs)
        if self.failed.any():
            costs[:, self.failed[self._order]] = np.inf
        distances = self._least_by_person(costs)
        if metric == "cosine":
            distances += 1 + _ROUNDING
            distances -= _ROUNDING
        elif not callable(metric):
            energies = linalg.energies(features)[:, None]
            distances *= 2
            distances += energies
            distances = table.from_lengths(linalg.root(distances, energies))
        distances[table.failed[places]] = np.inf
        return Matches(distances, lambda people: self._nearest_images(costs, people))

    def _features(self) -> Iterator[Array]:
        """A large gallery is brought into the metric's form a block at a time."""
        for part in self._blocks:
            yield self._table[self._places[part]] if self._only_block is None else self._only_block

    def _least_by_person(self, costs: Array) -> Array:
        if len(self._cohorts) == 1:
            return costs.reshape(len(costs), -1, len(self._counts)).min(axis=1)
        least = np.empty((len(costs), len(self._counts)))
        for people in self._cohorts:
            start, each = self._firsts[people[0]], self._counts[people[0]]
            block = costs[:, start : start + each * len(people)]
            least[:, people] = block.reshape(len(costs), each, -1).min(axis=1)
        return least

    def _nearest_images(self, costs: Array, people: Array) -> Array:
        shots = np.minimum(np.arange(self._counts.max()), self._counts[people, None] - 1)
        columns = self._firsts[people, None] + shots * self._strides[people, None]
        probes = np.arange(len(people))
        return self._order[columns[probes, costs[probes[:, None], columns].argmin(axis=1)]]
