"""The pairs that are scored: those of a scheme over a split's folds, or those that a file lists."""

from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.errors import InputError, counted
from facebench.linalg import distinct
from facebench.samples import copies
from facebench.samples.splits import Round, Split
from facebench.tasks.verification.pair_files import PairFile

SCHEMES = {
    "all": "Each probe is paired with every enrolled person",
    "previous": "Each probe is paired with its own person and the preceding one",
}


class Pairs(NamedTuple):
    """An item for each pair. Cells with the same pairs share one of these."""

    probe: Array  # an image of the dataset
    claimed: Array  # a person of the dataset
    repeat: Array
    fold: Array | None = None  # where a benchmark has its own folds
    reference: Array | None = None  # where a pair is of two images
    gallery: Array | None = None  # where a split has several folds, the one that it was scored in

    def arrays(self) -> dict[str, Array]:
        return {name: array for name, array in self._asdict().items() if array is not None}


def with_pairs(split: Split, pairs: Pairs, words: str) -> Split:
    """The split, with its pairs and a heading that says what they are."""
    mated = int(np.count_nonzero(split.census.labels[pairs.probe] == pairs.claimed))
    others = len(pairs.probe) - mated
    if not (mated and others):
        raise InputError(
            f"Verification needs both kinds of pair, and {split.census.title} gives {mated:,} "
            f"mated and {others:,} non-mated."
        )
    note = f"{words}: {mated:,} mated, {others:,} non-mated"
    return replace(split, notes=(*split.notes, note), arrays=pairs.arrays())


def by_scheme(split: Split, scheme: str) -> Split:
    """Pairs of a probe and an enrolled person: by repeat, fold, probe and person."""
    labels, parts = split.census.labels, []
    for each in split.rounds:
        probes, people = each.fold.probes, distinct(labels[each.fold.enrolled])
        claimed = np.broadcast_to(people, (len(probes), len(people)))
        used = np.ones(claimed.shape, bool)
        if scheme == "previous":
            # The nearest enrolled person before one's own. The first is preceded by the last.
            previous = people[np.searchsorted(people, labels[probes]) - 1]
            used = (claimed == labels[probes, None]) | (claimed == previous[:, None])
        own = np.repeat(probes, used.sum(axis=1)), claimed[used]
        parts += [(repeat, each.number, *own) for repeat in each.repeats]
    repeats, folds, probe, person = zip(*sorted(parts, key=itemgetter(0, 1)), strict=True)
    sizes = list(map(len, probe))
    gallery = np.repeat(np.array(folds, np.int32), sizes) if any(folds) else None
    repeat = np.repeat(np.array(repeats, np.int16), sizes)
    pairs = Pairs(np.concatenate(probe), np.concatenate(person), repeat, gallery=gallery)
    return with_pairs(split, pairs, SCHEMES[scheme])


def as_listed(census: Census, images: Array, file: PairFile, repeats: int) -> Split:
    """Pairs of two images. For each of the file's folds, a method may learn from the others."""
    references, probes = images
    folds = np.arange(len(probes), dtype=np.int32) // (len(probes) // file.folds)

    def among(chosen: Array) -> Array:
        return np.bincount(images[:, chosen].ravel(), minlength=len(census)) > 0

    rounds = []
    for number in range(file.folds):
        own = folds == number
        scored = np.isin(census.originals, census.originals[among(own)], kind="table")
        train = np.flatnonzero(among(~own) & ~scored).astype(np.int32)
        fold = Fold(train, distinct(probes[own]), distinct(references[own]))
        rounds.append(Round(fold, number, tuple(range(repeats))))
    alike = copies.families(census.originals, census.names, among(folds >= 0))
    notes = (f"Scored as listed, with exact copies: {copies.in_words(alike)}",) * bool(alike)
    groups = distinct(census.groups[probes]).tolist() if census.group_names else []
    trained_on = (
        "the images of the other folds, for a method that learns" if file.folds > 1 else "nothing"
    )
    pairs = Pairs(
        np.tile(probes, repeats),
        np.tile(census.labels[references], repeats),
        np.repeat(np.arange(repeats, dtype=np.int32), len(probes)),
        np.tile(folds, repeats) if file.folds > 1 else None,
        np.tile(references, repeats),
    )
    split = Split(census, tuple(rounds), trained_on, tuple(groups), notes)
    return with_pairs(
        split, pairs, f"Pairs from {file.path.name}, in {counted(file.folds, 'fold')}"
    )
