"""The pairs that are scored: those of a scheme over a split's folds, every two, or
those of a list.
"""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import PairList
from facebench.contracts.protocols import Census, Fold
from facebench.errors import InputError, counted, listed
from facebench.linalg import distinct, linked, narrowed
from facebench.samples import copies
from facebench.samples.splits import Round, Split

SCHEMES = {
    "all": "Each probe is paired with every enrolled person",
    "previous": "Each probe is paired with its own person and the preceding one",
}
IMAGES = "images"  # every two samples, once
# The one array of a split whose pairs are too many to list: whether they are `IMAGES`.
STREAMED = "once"
MOST_LISTED = {"all": 50_000_000, IMAGES: 5_000_000}
SOMEONE_ELSE = "(someone else)"
_NOBODY_NAMED = (
    "Nobody is named, so the intervals assume that samples which no chain of mated pairs joins "
    "show different people. If many do not, the intervals are too narrow"
)
_ONE_ROUND = "More can be scored with a single fold and no --repeats."


class Pairs(NamedTuple):
    """An item for each pair. Cells with the same pairs share one of these."""

    probe: Array  # an image of the dataset
    claimed: Array  # a person of the dataset
    repeat: Array
    fold: Array | None = None  # where a benchmark has its own folds
    reference: Array | None = None  # where a pair is of two images
    gallery: Array | None = None  # where a split has several folds, the one that it was scored in

    @classmethod
    def among(cls, arrays: Mapping[str, Array]) -> "Pairs":
        return cls._make(map(arrays.get, cls._fields))

    def arrays(self) -> dict[str, Array]:
        return {name: array for name, array in self._asdict().items() if array is not None}


def with_pairs(split: Split, pairs: Pairs, words: str, mated: int | None = None) -> Split:
    """The split, with its pairs and a heading that says what they are."""
    if mated is None:
        mated = int(np.count_nonzero(split.census.labels[pairs.probe] == pairs.claimed))
    return _asking(split, pairs.arrays(), words, mated, len(pairs.probe) - mated)


def _asking(split: Split, arrays: dict[str, Array], words: str, mated: int, others: int) -> Split:
    title = split.census.title
    if not (mated and others):
        raise InputError(
            f"Verification needs both kinds of pair, and {title} gives {mated:,} mated and "
            f"{others:,} non-mated."
        )
    limits.within(mated, limits.MOST_HELD_SCORES, "mated pairs", title)
    limits.within(others, limits.MOST_PAIRS, "pairs", title)
    note = f"{words}: {mated:,} mated, {others:,} non-mated"
    return replace(split, notes=(*split.notes, note), arrays=arrays)


def by_scheme(split: Split, scheme: str) -> Split:
    """Pairs of a probe and an enrolled person: by repeat, fold, probe and person."""
    labels, parts = split.census.labels, []
    galleries = [distinct(labels[each.fold.enrolled]) for each in split.rounds]
    asked = zip(split.rounds, galleries, strict=True)
    count = sum(len(x.fold.probes) * len(x.repeats) * len(people) for x, people in asked)
    if scheme == "all" and count > MOST_LISTED[scheme] and _is_one_round(split):
        mated = int(np.isin(labels[split.rounds[0].fold.probes], galleries[0]).sum())
        return _asking(split, {STREAMED: np.array([False])}, SCHEMES[scheme], mated, count - mated)
    if scheme == "all":
        limits.within(count, limits.MOST_HELD_SCORES, "pairs", split.census.title, _ONE_ROUND)
    for each, people in zip(split.rounds, galleries, strict=True):
        probes = each.fold.probes
        if scheme == "all":
            own = np.repeat(probes, len(people)), np.tile(people, len(probes))
        else:
            # The nearest enrolled person before one's own. The first is preceded by the last.
            previous = people[np.searchsorted(people, labels[probes]) - 1]
            claimed = np.sort([previous, labels[probes]], axis=0).T
            used = np.isin(claimed, people) & (np.diff(claimed, prepend=-1) > 0)
            own = np.repeat(probes, used.sum(axis=1)), claimed[used]
        parts += [(repeat, each.number, *own) for repeat in each.repeats]
    repeats, folds, probe, person = zip(*sorted(parts, key=itemgetter(0, 1)), strict=True)
    sizes = list(map(len, probe))
    gallery = np.repeat(np.array(folds, np.int32), sizes) if any(folds) else None
    repeat = np.repeat(np.array(repeats, np.int16), sizes)
    pairs = Pairs(np.concatenate(probe), np.concatenate(person), repeat, gallery=gallery)
    return with_pairs(split, pairs, SCHEMES[scheme])


def sides_of(split: Split, group: str, of_samples: bool) -> tuple[Array, Array | None]:
    """A group's pairs, as a mask of their probes and perhaps one of what those are paired with.

    That is of samples, or else of people. For a value of `--by`, both sides must have it, unless it
    describes a picture and the other side is a person.
    """
    probes = split.within([group])
    if group not in split.values or of_samples:
        return probes, probes if group in split.values else None
    each, code = split.values[group]
    return probes, None if (people := split.people_values[each.name]) is None else people == code


def _is_one_round(split: Split) -> bool:
    return len(split.rounds) == 1 and len(split.rounds[0].repeats) == 1


def every_two(census: Census, repeats: int) -> Split:
    """Every two samples, once. Of two people, the earlier is the one who is claimed."""
    samples = np.flatnonzero(census.originals == np.arange(len(census))).astype(np.int32)
    copied = [census.names[at] for at in np.flatnonzero(census.originals != np.arange(len(census)))]
    notes = (
        f"Left out {counted(len(copied), census.noun)} with the picture of another: "
        f"{listed(copied, 1)}",
    )
    fold = Fold(samples[:0], samples, samples)
    split = Split(
        census, (Round(fold, 0, tuple(range(repeats))),), "nothing", (), notes * bool(copied)
    )
    words, count = f"Every two {census.noun}s are paired", len(samples) * (len(samples) - 1) // 2
    if count > MOST_LISTED[IMAGES] and repeats == 1:
        sizes = np.bincount(census.labels[samples])
        mated = int((sizes * (sizes - 1) // 2).sum())
        return _asking(split, {STREAMED: np.array([True])}, words, mated, count - mated)
    limits.within(count * repeats, limits.MOST_HELD_SCORES, "pairs", census.title, _ONE_ROUND)
    ordered = samples[np.argsort(census.labels[samples], kind="stable")]
    first, second = (ordered[each] for each in np.triu_indices(len(ordered), 1))
    return with_pairs(split, _repeated(first, second, census.labels[first], None, repeats), words)


def as_listed(census: Census, given: PairList, repeats: int) -> Split:
    """Pairs of two samples. For each of the list's folds, a method may learn from the others."""
    name, first, second, mated, folds = given
    limits.within(len(mated) * repeats, limits.MOST_HELD_SCORES, "pairs", name)

    def among(samples: Array) -> Array:
        return np.bincount(samples, minlength=len(census)) > 0

    rounds, count = [], 1 if folds is None else int(folds.max()) + 1
    sides = [
        (distinct(first[own]).astype(np.int32), distinct(second[own]).astype(np.int32))
        for own in ([slice(None)] if folds is None else (folds == x for x in range(count)))
    ]
    used = among(np.concatenate([side for both in sides for side in both]))
    for number, (references, probes) in enumerate(sides):
        own = census.originals[np.concatenate([references, probes])]
        train = np.flatnonzero(used & ~among(own)[census.originals]).astype(np.int32)
        rounds.append(Round(Fold(train, probes, references), number, tuple(range(repeats))))
    alike = copies.families(census.originals, census.names, used)
    notes = (f"Scored as listed, with exact copies: {copies.in_words(alike)}",) * bool(alike)
    probed = np.concatenate([probes for _, probes in sides])
    groups = distinct(census.groups[probed]).tolist() if census.group_names else []
    if not census.named:
        census, notes = _implied(census, given), (*notes, _NOBODY_NAMED)
    labels = narrowed(np.append(census.labels, len(census.people)))
    claimed = labels[first]
    if len(odd := np.flatnonzero((claimed == labels[second]) != mated)):
        if census.named:
            raise _contradiction(census, given, odd)
        claimed[odd] = len(census.people) - 1
    trained_on = (
        "the images of the other folds, for a method that learns" if count > 1 else "nothing"
    )
    split = Split(census, tuple(rounds), trained_on, tuple(groups), notes)
    pairs = _repeated(first, second, claimed, folds if count > 1 else None, repeats)
    words = f"Pairs from {name}, in {counted(count, 'fold')}"
    return with_pairs(split, pairs, words, repeats * int(np.count_nonzero(mated)))


def _repeated(
    references: Array, probes: Array, claimed: Array, folds: Array | None, repeats: int
) -> Pairs:
    once = Pairs(probes, claimed, np.zeros(len(probes), np.int16), folds, references)
    if repeats == 1:
        return once
    repeat = np.repeat(np.arange(repeats, dtype=np.int16), len(probes))
    return Pairs.among({name: np.tile(x, repeats) for name, x in once.arrays().items()})._replace(
        repeat=repeat
    )


def _implied(census: Census, given: PairList) -> Census:
    """With the people that chains of mated pairs make, each named after their first sample.

    The last is for a pair that the list calls non-mated, though such a chain joins its two sides.
    """
    mates = np.array([given.first[given.mated], given.second[given.mated]])
    firsts, labels = np.unique(linked(census.originals, mates), return_inverse=True)
    people = (*(census.names[at] for at in firsts.tolist()), SOMEONE_ELSE)
    return replace(census, people=people, labels=labels.astype(np.int32))


def _contradiction(census: Census, given: PairList, odd: Array) -> InputError:
    samples = given.first[odd[0]], given.second[odd[0]]
    one, other = (f"{census.names[x]} ({census.people[census.labels[x]]})" for x in samples)
    return InputError(
        f"{given.name} and {census.title} disagree on {counted(len(odd), 'pair')}. Pair "
        f"{odd[0] + 1:,} "
        f"is listed as {'one person' if given.mated[odd[0]] else 'two people'}, and joins "
        f"{one} and "
        f"{other}. In a list of pairs, 1 means the same person."
    )
