"""A cell's images as pictures for exhibits."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.results.displays import Album, Picture
from facebench.results.entries import group_name, varying
from facebench.results.run import Cell
from facebench.results.view import View
from facebench.samples.splits import roles


def facets_of(labels: Sequence[dict[str, str]], view: View) -> list[dict[str, str]]:
    """For each cell, the labels that a viewer can filter by."""
    axes = dict.fromkeys(["recognizer", *varying(labels)])
    return [{axis: view.display(each[axis] or "none") for axis in axes} for each in labels]


def group_facet(census: Census, sample: int, view: View) -> dict[str, str]:
    """By the name that the table gives it."""
    if not census.group_names:
        return {}
    group = census.group_names[census.groups[sample]]
    return {
        "group": view.display(
            group if group in view.names() else group_name(group, census.group_noun)
        )
    }


class Portraits:
    def __init__(self, cell: Cell) -> None:
        split, labels, pictures = cell.split, cell.labels, cell.images
        self._split, self._census, self._images = split, split.census, pictures
        self._perturb = labels["perturb"]
        # Their size tells a recognizer that sees colour from one that does not.
        shape = pictures.pipeline.images.values if pictures else None
        self._look = (
            split.census.digest,
            labels["size"],
            labels["detector"],
            labels["preprocess"],
            shape,
        )

    def picture(
        self, image: int, caption: str, right: bool | None = None, repeat: int | None = None
    ) -> Picture:
        """A gallery image or, with a `repeat`, a probe."""
        pictures = self._images
        drawn = (self._perturb, repeat) if self._perturb and repeat is not None else None

        def pixels() -> Array:
            assert pictures
            one = np.array([image])
            return (pictures.gallery(one) if repeat is None else pictures.probes(one, repeat))[0]

        return Picture(
            (self._look, int(image), drawn), pixels if pictures else None, caption, right
        )

    def first_enrolled(
        self, person: int, probe: int, repeat: int, caption: str, right: bool
    ) -> Picture:
        """Stands for a person, where no one image is known to have matched."""
        if (fold := self._folds.get((probe, repeat))) is None:
            return Picture(None, None, caption, right)
        image = fold.enrolled[self._census.labels[fold.enrolled] == person][0]
        return self.picture(image, f"{caption}\n(first gallery image)", right)

    def nobody(self, probe: int, caption: str, right: bool) -> Picture:
        """A black picture, where a probe that failed to acquire was taken for no one."""
        own = self.picture(probe, caption).pixels
        return Picture((self._look, None), own and (lambda: 0 * own()), caption, right)

    @cached_property
    def _folds(self) -> dict[tuple[int, int], Fold]:
        return {
            (probe, repeat): each.fold
            for each in self._split.rounds
            for repeat in each.repeats
            for probe in each.fold.probes.tolist()
        }

    def album(self, person: int, probe: int, repeat: int) -> Album:
        """All of someone's images, each with its part in the fold that had this probe."""
        census, folds = self._census, self._split.rounds
        fold = self._folds.get((probe, repeat)) if len(folds) == 1 else None

        def pictures() -> list[Picture]:
            images = np.flatnonzero(census.labels == person)
            parts = roles(fold, images) if fold else [""] * len(images)
            return [
                self.picture(image, f"{census.names[image]}\n{part}".strip())
                for image, part in zip(images.tolist(), parts, strict=True)
            ]

        return Album((self._look, int(person), id(fold)), census.people[person], pictures)
