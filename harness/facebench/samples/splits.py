"""Reading `--train` and `--test`, and screening a protocol's folds so that none can leak."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold, Training
from facebench.errors import InputError, blame, counted, listed
from facebench.linalg import distinct
from facebench.registry.specs import Spec
from facebench.registry.values import numbers
from facebench.samples.attributes import Attribute
from facebench.samples.labels import spelt_as_in
from facebench.samples.loading import Loaded
from facebench.samples.templates import Templates

_FOR_TRAINING = [
    re.compile(words)
    for words in (
        "train.*|learn(ing)?",
        "galler(y|ies).*|enrol.*|ref|reference.*|templates?|targets?|known|support",
        "neutral|normal",
    )
]
_FOR_TESTING = re.compile(
    "test.*|tst|.+tests?(?<!latest)|prob(e.*|ing)|quer(y|ies).*|eval.*|val|valid.*|dev|verif.*"
    "|(hold|held)(out)?|unknowns?|unseen|impost[eo]rs?|strangers?"
)


@dataclass(frozen=True, eq=False)
class Round:
    """A fold, and the repeats in which it comes up. It is fitted once for all of them."""

    fold: Fold
    number: int  # its place among the folds of a repeat
    repeats: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Split:
    census: Census
    rounds: tuple[Round, ...]
    trained_on: str
    groups: tuple[int, ...]  # those that hold probes, as indices into the census's names
    notes: tuple[str, ...] = ()
    summary: str = ""  # the first line of the heading, if it is not that of a set of faces
    # The questions that every cell is asked, where the rounds do not tell them: a list of pairs.
    arrays: Mapping[str, Array] = field(default_factory=dict)
    templates: Templates | None = None  # the images of each sample, if those are templates
    by: tuple[Attribute, ...] = ()  # what its figures are broken down by
    validation: Array | None = None  # samples that are set aside to tune on
    others: Array | None = (
        None  # if methods are fitted on another dataset, its labels: -1 for an image to pass over
    )

    @cached_property
    def values(self) -> dict[str, tuple[Attribute, int]]:
        """Each value of `by` that some probe has, by the name of its group."""
        probes = np.concatenate([each.fold.probes for each in self.rounds]) if self.by else None
        return {
            x.group(code): (x, code) for x in self.by for code in distinct(x.codes[probes]).tolist()
        }

    @cached_property
    def people_values(self) -> dict[str, Array | None]:
        return {each.name: each.of_people(self.census) for each in self.by}

    @property
    def group_names(self) -> list[str]:
        """Those that hold probes, and then the values of `by`."""
        return [*(self.census.group_names[group] for group in self.groups), *self.values]

    def within(self, groups: Sequence[str]) -> Array:
        """A mask of the samples that are in any of these groups, or have any of these values."""
        mask = (
            self.census.in_groups(tuple(groups))
            if self.census.group_names
            else np.zeros(len(self.census), bool)
        )
        for each, code in (self.values[group] for group in groups if group in self.values):
            mask = mask | (each.codes == code)
        return mask

    @cached_property
    def digest(self) -> str:
        state = xxhash.xxh3_128(self.census.digest.encode())
        for each in self.rounds:
            indices = each.fold.train, each.fold.enrolled, each.fold.probes
            state.update(repr((each.number, each.repeats, [len(x) for x in indices])).encode())
            state.update(b"".join(x.tobytes() for x in indices))
        for name, array in self.arrays.items():
            state.update(name.encode())
            state.update(np.ascontiguousarray(array).data)
        state.update(
            repr([x is None or x.tobytes() for x in (self.validation, self.others)]).encode()
        )
        return state.hexdigest()

    def used_images(self) -> Array:
        """Those of the samples that any round trains on, enrolls or probes, or that are
        tuned on.
        """
        used = np.zeros(len(self.census), bool)
        for each in self.rounds:
            used[each.fold.train] = used[each.fold.enrolled] = used[each.fold.probes] = True
        used[self.validation if self.validation is not None else []] = True
        samples = np.flatnonzero(used)
        return distinct(self.templates.images_of(samples)) if self.templates else samples

    def heading(self) -> tuple[str, ...]:
        census = self.census
        people = counted(len(census.people), "person", "people")
        people = f"{people}, " * census.named
        size = f" of {census.size}" if census.size else ""
        return (
            self.summary or f"{census.title}: {people}{counted(len(census), census.noun)}{size}",
            *([f"Trained on {self.trained_on}"] if self.trained_on else []),
            *census.notes,
            *self.notes,
        )


def roles(fold: Fold, samples: Array) -> list[str]:
    """What a fold does with each, in a word."""
    parts = {"test": fold.probes, "training": fold.train, "gallery": fold.enrolled}
    return np.select([np.isin(samples, x) for x in parts.values()], list(parts), "unused").tolist()


def trainings(text: str | None, data: Loaded, protocol: Spec) -> list[tuple[str, Training]]:
    """What one `--train` stands for, each with its label."""
    census = data.census
    if not protocol.plugin.uses_training:
        if text is not None:
            raise InputError(f"{protocol.label} picks its own training images: leave out --train.")
        return [("", Training())]
    typed, text = bool(text), text or data.default_train or _default_train(census)
    if census.group_names and not text.startswith("count="):
        hint = " For N images of each person, write --train count=N."
        if typed and not protocol.plugin.takes_groups:
            raise InputError(f"{protocol.label} cannot train on groups, as in {text}.{hint}")
        training = Training(groups=_groups(text, census, "--train", hint))
        if protocol.plugin.takes_groups:
            return [(text, training)]
        text = f"count={np.bincount(census.labels[training.mask(census)]).max()}"
    prefix = "count=" if text.startswith("count=") else ""
    try:
        counts = numbers(text.removeprefix(prefix), int)
    except InputError as error:
        raise InputError(f"--train {text} must count the images of each person. {error}") from error
    if min(counts) < 1:
        raise InputError(f"--train {text}: at least one image of each person is needed.")
    return [(f"{prefix}{count}", Training(count=count)) for count in dict.fromkeys(counts)]


def _default_train(census: Census) -> str:
    if census.group_names:
        # Words end at anything but a letter, and before a capital: test_1, probeSet.
        words = {
            name: re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
            for name in census.group_names
        }
        free = [name for name in words if not any(map(_FOR_TESTING.fullmatch, words[name]))]
        if not free:
            raise InputError(
                f"By their names, the {census.group_noun}s of {census.title} are all for testing: "
                f"{listed(words)}. Choose what to train on with --train NAME or --train count=N."
            )
        usual = (x for kind in _FOR_TRAINING for x in free if any(map(kind.fullmatch, words[x])))
        return next(usual, free[0])
    return str(max(np.bincount(census.labels).min() - 1, 1))


def _groups(text: str, census: Census, option: str, hint: str = "") -> tuple[str, ...]:
    if not census.group_names:
        raise InputError(f"{option} {text} names groups, and {census.title} has none.")
    chosen = []
    for part in [text] if text in census.group_names else map(str.strip, text.split(",")):
        ranged = ".." in part and part not in census.group_names
        chosen += [str(number) for number in numbers(part, int)] if ranged else [part]
    chosen = [spelt_as_in(census.group_names, name) for name in chosen]
    for name in chosen:
        if name not in census.group_names:
            raise InputError(
                f"{option} {text}: {census.title} has no {census.group_noun} {name!r}. "
                f"It has {listed(census.group_names, 20)}.{hint}"
            )
    return tuple(dict.fromkeys(chosen))


def make_split(
    census: Census,
    protocol: Spec,
    training: Training,
    test: str | None,
    seed: int,
    repeats: int,
    validation: str | None = None,
    learned: Array | None = None,
) -> Split:
    """`learned` is a mask of the images that are also in another set, which is trained on."""
    tested = np.ones(len(census), bool)
    if test is not None:
        tested = census.in_groups(_groups(test, census, "--test"))
    aside = np.zeros(len(census), bool)
    if validation is not None:
        aside = census.in_groups(_groups(validation, census, "--tune"))
        if test is not None and (aside & tested).any():
            raise InputError(
                f"--test {test} probes what --tune {validation} tunes on. Keep them apart."
            )
    screen = FoldScreen(census, tested & ~aside, aside if learned is None else aside | learned)
    found: dict[tuple[object, ...], tuple[Fold, int, list[int]]] = {}
    places = 0
    with blame(protocol.label, "folds"):
        trained_on = protocol.plugin.describe(census, training)
        for used, rng in _draws(protocol, seed, repeats):
            for number, made in enumerate(protocol.plugin.folds(census, training, rng)):
                fold = screen.passed(made, len(used))
                if aside[fold.train].any() or aside[fold.enrolled].any():
                    raise InputError(
                        f"Training on {trained_on} uses the images of --tune {validation}. "
                        "Train on "
                        "other groups with --train, or use --tune cv."
                    )
                parts = (fold.train, fold.enrolled, fold.probes)
                key = (number, *(xxhash.xxh3_128_digest(part.data) for part in parts))
                if len(fold.probes):
                    found.setdefault(key, (fold, number, []))[2].extend(used)
                places += len(fold.train) + len(fold.probes)
                limits.within(places, limits.MOST_PLACES, "places in folds", protocol.label)
    if not found:
        among = f" in {census.group_noun} {test}" if test else ""
        way_out = "All are copies of training images" if screen.copies else "Train on fewer images"
        raise InputError(
            f"Training on {trained_on} leaves no probes{among} in {census.title}. {way_out}."
        )
    if not screen.any_mated:
        raise InputError(
            f"Training on {trained_on} enrolls nobody who is among the probes of {census.title}, "
            "so no answer could be right. Train on images of the people who are probed, as with "
            "--train count=N."
        )
    rounds = tuple(Round(fold, number, tuple(used)) for fold, number, used in found.values())
    groups = sorted(set(census.groups[screen.probed].tolist())) if census.group_names else []
    notes = screen.notes(expect_all_probed=test is None and training.count is not None)
    if repeats > 1:
        notes.append(f"Counts are summed over {repeats} repeats, from seed {seed}")
    return Split(
        census,
        rounds,
        trained_on,
        tuple(groups),
        tuple(notes),
        validation=_indices(aside) if validation else None,
    )


def _draws(protocol: Spec, seed: int, repeats: int) -> Iterator[tuple[Sequence[int], object]]:
    """Each generator that the protocol gets, with the repeats that its folds serve."""
    if not protocol.plugin.uses_rng:
        yield range(repeats), None
        return
    for repeat in range(repeats):
        yield [repeat], np.random.default_rng((seed, repeat))


class FoldScreen:
    """Checks the folds of one split, and counts what its heading must tell."""

    def __init__(self, census: Census, tested: Array, seen: Array | None = None) -> None:
        """`seen` is a mask of images that the methods meet outside the folds."""
        self._census, self._tested = census, tested
        self._seen = np.zeros(len(census), bool) if seen is None else seen
        self._has_copies = bool(
            (census.originals != np.arange(len(census))).any() or self._seen.any()
        )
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
            copies = probes & self._mask(census.originals[known | self._seen])[census.originals]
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
