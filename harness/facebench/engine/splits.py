"""Reading `--train` and `--test`, and checking the folds that a protocol makes."""

import numpy as np

from facebench.contracts.protocols import Census, Fold, Training
from facebench.engine.loading import Loaded
from facebench.errors import InputError, blame, counted, listed
from facebench.results.identification import Round, Split
from facebench.specs import Spec, numbers


def trainings(text: str | None, data: Loaded, protocol: Spec) -> list[tuple[str, Training]]:
    """What one `--train` stands for, each with its label."""
    census = data.census
    if not protocol.plugin.uses_training:
        if text is not None:
            raise InputError(f"{protocol.label} picks its own training images: leave out --train.")
        return [("", Training())]
    text = text or data.default_train or _default_train(census)
    if census.group_names and not text.startswith("count="):
        hint = " For N images of each person, write --train count=N."
        return [(text, Training(groups=_groups(text, census, "--train", hint)))]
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
        return census.group_names[0]
    return str(max(np.bincount(census.labels).min() - 1, 1))


def _groups(text: str, census: Census, option: str, hint: str = "") -> tuple[str, ...]:
    if not census.group_names:
        raise InputError(f"{option} {text} names groups, and {census.title} has none.")
    chosen = []
    for part in [text] if text in census.group_names else map(str.strip, text.split(",")):
        ranged = ".." in part and part not in census.group_names
        chosen += [str(number) for number in numbers(part, int)] if ranged else [part]
    for name in chosen:
        if name not in census.group_names:
            raise InputError(
                f"{option} {text}: {census.title} has no {census.group_noun} {name!r}. "
                f"It has {listed(census.group_names, 20)}.{hint}"
            )
    return tuple(dict.fromkeys(chosen))


def make_split(
    census: Census, protocol: Spec, training: Training, test: str | None, seed: int, repeats: int
) -> Split:
    tested = np.ones(len(census), bool)
    if test is not None:
        tested = census.in_groups(_groups(test, census, "--test"))
    found: dict[tuple[object, ...], tuple[Fold, int, list[int]]] = {}
    with blame(protocol.label, "folds"):
        trained_on = protocol.plugin.describe(census, training)
        for repeat in range(repeats):
            rng = np.random.default_rng((seed, repeat))
            for number, made in enumerate(protocol.plugin.folds(census, training, rng)):
                fold = _checked(made, census, tested)
                key = (
                    number,
                    *(hash(x.tobytes()) for x in (fold.train, fold.enrolled, fold.probes)),
                )
                if len(fold.probes):
                    found.setdefault(key, (fold, number, []))[2].append(repeat)
    if not found:
        among = f" in {census.group_noun} {test}" if test else ""
        raise InputError(
            f"Training on {trained_on} leaves no probes{among} in {census.title}. "
            "Train on fewer images."
        )
    rounds = tuple(Round(fold, number, tuple(used)) for fold, number, used in found.values())
    probed = np.concatenate([each.fold.probes for each in rounds])
    groups = sorted(set(census.groups[probed].tolist())) if census.group_names else []
    return Split(census, rounds, trained_on, tuple(groups), _notes(census, training, seed, repeats))


def _checked(fold: Fold, census: Census, tested: np.ndarray) -> Fold:
    """The fold with sorted indices, and only the probes that `--test` asks for."""

    def mask(indices: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(census), bool)
        chosen[indices] = True
        return chosen

    train, gallery, probes = mask(fold.train), mask(fold.enrolled), mask(fold.probes)
    if (probes & (train | gallery)).any():
        raise ValueError("a probe is also trained on or enrolled")
    if not gallery.any():
        raise ValueError("nobody is enrolled")
    return Fold(
        np.flatnonzero(train),
        np.flatnonzero(probes & tested),
        None if np.array_equal(train, gallery) else np.flatnonzero(gallery),
    )


def _notes(census: Census, training: Training, seed: int, repeats: int) -> tuple[str, ...]:
    notes = []
    if training.count and (short := int((np.bincount(census.labels) <= training.count).sum())):
        notes.append(f"No image is left to probe for {counted(short, 'person', 'people')}")
    if repeats > 1:
        notes.append(f"Counts are summed over {repeats} repeats, from seed {seed}")
    return tuple(notes)
