from dataclasses import dataclass

import numpy as np

from facebench import Array, Recognizer, Skip
from facebench.linalg import blocks, flatten, unit_rows
from facebench_plugins.recognizers.lighting.looseness import looseness
from facebench_plugins.recognizers.limits import need_at_most
from facebench_plugins.recognizers.robust import appearance
from facebench_plugins.recognizers.robust.contest import Contest
from facebench_plugins.recognizers.robust.shrinkage import Shrinkage, centred
from facebench_plugins.recognizers.spans import by_person

FEWEST_PIXELS = 100
MOST_VALUES = 100_000_000
GRID = 4
BINS = 64
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Robust(Recognizer):
    """For heavy noise of unknown kind and level: fit each person's model, and ignore the junk.

    Each probe is explained in two ways, and judged by the one that explains more: some pixels are
    nearly right and the rest are junk, or all pixels are noisy.

    It builds on Tipping and Bishop, "Probabilistic principal component analysis", JRSS B, 1999,
    and Fransens, Strecha and Van Gool, "Robust estimation in the presence of spatially coherent
    outliers", CVPR Workshops 2006.
    """

    def enroll(self, images: Array, labels: Array) -> "RobustGallery":
        if images[0].size < FEWEST_PIXELS:
            raise Skip(f"it needs images of at least {FEWEST_PIXELS} pixels")
        model_values = (int(labels.max()) + 1) * appearance.RANK * images[0].size
        need_at_most(MOST_VALUES, images.size, "pixels in a gallery")
        need_at_most(MOST_VALUES, model_values, "values in its models of people")
        return RobustGallery(images, labels)


class RobustGallery:
    def __init__(self, images: Array, labels: Array) -> None:
        self._contrast = float(images.std()) if np.ptp(images) else 1.0
        images = images / self._contrast
        self._range = float(images.min()), float(images.max())
        people = list(by_person(images, labels))
        spreads = appearance.pixel_spreads(people)
        common = appearance.common_variation(people, spreads)
        loose = looseness(people)
        enlarged = (appearance.jittered(own, loose) for own in people)
        models = [appearance.face_model(own, common, spreads) for own in enlarged]
        self._regressions = [Shrinkage(model) for model in models]

        self._order = _tile_after_tile(images.shape[1:])
        self._spreads = spreads[self._order].astype(np.float32)
        self._contest = Contest(
            [
                model[:, self._order] / self._spreads
                for model in [appearance.face_model(images, common, spreads), *models]
            ],
            GRID**2,
        )

    def distances(self, probes: Array) -> Array:
        """exp(-evidence in nats a pixel): 1 where a person explains nothing of the probe."""
        parts = blocks(len(probes), _VALUES_AT_ONCE // probes[0].size)
        return np.concatenate([self._distances(flatten(probes[part])) for part in parts])

    def _distances(self, rows: Array) -> Array:
        rows = rows / self._contrast
        units = unit_rows(centred(rows))
        all_noisy = np.column_stack([model.unexplained(units) for model in self._regressions])
        with_junk = np.exp(-self._evidence(rows))
        has_junk = with_junk.min(axis=1) < all_noisy.min(axis=1)
        return np.where(has_junk[:, None], with_junk, all_noisy)

    def _evidence(self, rows: Array) -> Array:
        rows = rows.take(self._order, axis=1)
        rarities = np.array([self._rarities(row) for row in rows]) / self._spreads
        return self._contest.evidence(rows / self._spreads, rarities)

    def _rarities(self, row: Array) -> Array:
        """For each pixel, the reciprocal of the histogram's density at its value."""
        low, high = min(self._range[0], float(row.min())), max(self._range[1], float(row.max()))
        width = (high - low or 1) / BINS
        bins = np.minimum((row - low) / width, BINS - 1).astype(np.intp)
        return (width * len(row) / np.bincount(bins)[bins]).astype(np.float32)


def _tile_after_tile(shape: tuple[int, ...]) -> Array:
    """An order of the pixels. Up to 15 are left out, to make the tiles equal."""
    down, across = (GRID * np.indices(shape)[axis] // shape[axis] for axis in (0, 1))
    order = np.argsort(GRID * down + across, axis=None, stable=True)
    return order[: len(order) - len(order) % GRID**2]
