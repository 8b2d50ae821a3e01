"""Every fold passes through here, so that no protocol can leak a probe into training."""

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.errors import counted, listed


class FoldScreen:
    """Checks the folds of one split, and counts what its heading must tell."""

    def __init__(self, census: Census, tested: Array, as_listed: bool = False) -> None:
        self._census, self._tested = census, tested
        self._has_copies = not as_listed and bool((census.pictures != np.arange(len(census))).any())
        self.probed = np.zeros(len(census), bool)
        self.copies = 0
        self._copied = np.zeros(len(census), bool)
        self._ever_enrolled = np.zeros(len(census.people), bool)
        self._unenrolled = 0
        self.any_mated = False

    def passed(self, fold: Fold, repeats: int) -> Fold:
        """The fold with sorted indices, and only tested probes that copy no known image."""
        census = self._census
        train, probes = self._mask(fold.train), self._mask(fold.probes)
        gallery = train if fold.gallery is None else self._mask(fold.gallery)
        known = train | gallery
        if (probes & known).any():
            raise ValueError("a probe is also trained on or enrolled")
        if not gallery.any():
            raise ValueError("nobody is enrolled")
        probes &= self._tested
        if self._has_copies:
            copies = probes & self._mask(census.pictures[known])[census.pictures]
            probes &= ~copies
            self._copied |= copies
            self.copies += repeats * int(np.count_nonzero(copies))
        enrolled = np.zeros(len(census.people), bool)
        enrolled[census.labels[gallery]] = True
        self._unenrolled += repeats * int(np.count_nonzero(~enrolled[census.labels[probes]]))
        self.any_mated |= bool(enrolled[census.labels[probes]].any())
        self._ever_enrolled |= enrolled
        self.probed |= probes
        same = gallery is train or np.array_equal(train, gallery)
        return Fold(_indices(train), _indices(probes), None if same else _indices(gallery))

    def notes(self, expect_all_probed: bool) -> list[str]:
        census, notes = self._census, []
        if self.copies:
            names = listed((census.names[at] for at in np.flatnonzero(self._copied)), 1)
            notes.append(
                f"Left out {counted(self.copies, 'probe')} with the picture of a training image: "
                f"{names}"
            )
        if self._unenrolled:
            notes.append(
                f"Counted apart: {counted(self._unenrolled, 'probe')} whose person is not enrolled"
            )
        unprobed = self._ever_enrolled.copy()
        unprobed[census.labels[self.probed]] = False
        if expect_all_probed and (count := int(unprobed.sum())):
            notes.append(f"No image is left to probe for {counted(count, 'person', 'people')}")
        return notes

    def _mask(self, indices: Array) -> Array:
        chosen = np.zeros(len(self._census), bool)
        if len(indices):
            chosen[indices] = True
        return chosen


def _indices(mask: Array) -> Array:
    # Leave-one-out holds as many of these as there are images, so they are kept narrow.
    return np.flatnonzero(mask).astype(np.int32)
