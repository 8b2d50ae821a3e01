import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import facebench
from facebench import Census, InputError, Training
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from facebench.samples.splits import make_split
from support import pooled, toy_faces

REGISTRY = Registry()
PROTOCOLS = ["split", "random", "leave-one-out", "kfold:k=3", "disjoint", "open-set"]


@st.composite
def censuses(draw, copies=False):
    """Four to seven people with unequal numbers of images, in any order."""
    counts = draw(st.lists(st.integers(3, 6), min_size=4, max_size=7))
    labels = np.array(draw(st.permutations(np.repeat(np.arange(len(counts)), counts).tolist())))
    pictures = np.arange(len(labels))
    for at in draw(st.sets(st.sampled_from(pictures.tolist()), max_size=4 * copies)):
        pictures[at] = np.argmax(labels == labels[at])
    people = tuple(map(str, range(len(counts))))
    return Census(people, labels, (), 0 * labels, tuple(map(str, pictures)), pictures)


def split_of(census, protocol, count=2, seed=0, repeats=1):
    spec = resolve_one(REGISTRY, "protocol", protocol)
    return make_split(census, spec, Training(count=count), None, seed, repeats)


def folds_of(*arguments, **options):
    return [each.fold for each in split_of(*arguments, **options).rounds]


def per_person(census, images):
    return np.bincount(census.labels[images], minlength=len(census.people))


@given(censuses(copies=True), st.sampled_from(PROTOCOLS), st.integers(0, 99))
def test_no_probe_nor_a_copy_of_it_is_ever_known(census, protocol, seed):
    try:
        folds = folds_of(census, protocol, seed=seed, repeats=2)
    except InputError as error:
        assume("All are copies" not in str(error))
        raise
    for fold in folds:
        known = census.originals[np.concatenate([fold.train, fold.enrolled])]
        assert not set(census.originals[fold.probes]) & set(known)


@given(censuses(), st.sampled_from(["leave-one-out", "kfold:k=2", "kfold", "kfold:shuffle=false"]))
def test_cross_validation_probes_each_image_once_a_repeat(census, protocol):
    rounds = split_of(census, protocol, repeats=2).rounds
    for repeat in (0, 1):
        folds = [each.fold for each in rounds if repeat in each.repeats]
        assert sorted(np.concatenate([fold.probes for fold in folds])) == list(range(len(census)))
        assert all(len(fold.train) + len(fold.probes) == len(census) for fold in folds)
        shares = np.array([per_person(census, fold.probes) for fold in folds])
        assert np.ptp(shares, axis=0).max() <= 1
        assert np.ptp(shares.sum(axis=1)) <= 1


@given(censuses(), st.sampled_from(["split", "random"]), st.integers(1, 2))
def test_a_count_is_trained_on_and_the_rest_probed(census, protocol, count):
    (fold,) = folds_of(census, protocol, count)
    assert set(per_person(census, fold.train)) == {count}
    assert sorted([*fold.train, *fold.probes]) == list(range(len(census)))
    if protocol == "split":
        assert all(
            at < min(fold.probes[census.labels[fold.probes] == census.labels[at]])
            for at in fold.train
        )


@given(censuses(), st.integers(0, 99))
def test_disjoint_learns_on_other_people(census, seed):
    (fold,) = folds_of(census, "disjoint:people=2", seed=seed)
    learned = per_person(census, fold.train) > 0
    assert learned.sum() == 2
    assert np.array_equal(per_person(census, fold.gallery), 2 * ~learned)
    assert np.array_equal(per_person(census, fold.probes) > 0, ~learned)
    assert sorted([*fold.train, *fold.gallery, *fold.probes]) == list(range(len(census)))


@given(censuses(), st.integers(0, 99))
def test_open_set_probes_every_image_of_its_strangers(census, seed):
    (fold,) = folds_of(census, "open-set:strangers=2", seed=seed)
    assert sorted(per_person(census, fold.enrolled)) == [0, 0] + [2] * (len(census.people) - 2)
    assert sorted([*fold.train, *fold.probes]) == list(range(len(census)))


@pytest.mark.parametrize("protocol", ["random", "kfold", "disjoint", "open-set"])
def test_the_seed_fixes_the_draw_and_repeats_draw_again(protocol):
    def probes(**options):
        faces = toy_faces(people=20)
        cell = facebench.run("euclidean", faces, protocol=protocol, **options).cells[0]
        return [each.fold.probes.tolist() for each in cell.split.rounds]

    first, twice = probes(seed=1), probes(seed=1, repeats=2)
    assert first == probes(seed=1) != probes(seed=2)
    assert twice[: len(first)] == first != twice[len(first) :] != []


def test_strangers_are_counted_apart():
    results = facebench.run("euclidean", toy_faces(noise=1), protocol="open-set", train=2)
    (row,), (cell,) = pooled(results), results.cells
    assert (row["probes"], row["errors"], row["unenrolled"]) == (9, 0, 5)
    assert "Counted apart: 5 probes whose person is not enrolled" in cell.split.heading()


def test_a_grey_copy_of_a_colour_picture_is_a_copy():
    from facebench.images import to_grey

    images = list(np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8))
    images[2] = to_grey(images[0])
    results = facebench.run("euclidean", (images, [0, 0, 0, 1, 1, 1]), train=1)
    assert pooled(results)[0]["probes"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--protocol leave-one-out --train 1", "leave out --train"),
        ("--protocol random --train 5", "write --train count=N"),
        ("--protocol kfold:k=999", "more folds than"),
        ("--protocol disjoint:people=2", "must enroll at least two"),
    ],
)
def test_refusals(cli, options, message):
    done = cli(f"run -r euclidean -d dome:people=3 {options}")
    assert (done.status, message in done.err) == (2, True)


def test_random_draws_as_many_as_the_default_group_holds(cli):
    row = cli("run -r euclidean -d dome:people=2 --protocol random --format csv").rows[-1]
    assert (row["train"], row["probes"]) == ("count=7", "114")


def test_yales_duplicates_cannot_raise_a_score(data):
    spec = f"folder:path={data('yale')},pattern=subject{{subject}}.{{shot}}"
    results = facebench.run("euclidean", spec, protocol="leave-one-out", size="64x48")
    (cell,) = results.cells
    assert pooled(results)[0]["probes"] == 165 - 18
    assert cell.trials["mated"].min() > 0.1
    assert any(line.startswith("Left out 18 probes") for line in cell.split.heading())


def test_leave_one_out_on_deck_refits_each_fold(data):
    recognizers = ["euclidean", "eigen:components=30"]
    rows = pooled(facebench.run(recognizers, f"deck:path={data('deck')}", protocol="leave-one-out"))
    assert [(row["probes"], row["errors"]) for row in rows] == [(400, 10), (400, 7)]
