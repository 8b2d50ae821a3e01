"""`--tune`: choosing a sweep's setting for each fold, with no sight of its probes."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.contracts.recognizers import Matches
from facebench.errors import PluginError, Skip, listed
from facebench.linalg import distinct
from facebench.registry.specs import Spec
from facebench.results.run import Cell
from facebench.samples.splits import FoldScreen, Round, Split
from facebench.tasks.fitting import Enrolled
from facebench.tasks.inputs import Request
from facebench.tasks.matching import matched
from facebench.tasks.task import Arrays, Costs, Item, Outcome, Work

CV = "cv"
FOLDS = 5
_MOST_OTHERS = 200  # of each held-out image's non-mated distances
# The quantiles by which two settings' distances are lined up. Thresholds lie among the low ones.
_ANCHORS = np.geomspace(0.001, 0.9, 12)

Evaluate = Callable[[Work], Iterator[tuple[Item, Outcome]]]
# From held-out images' distances to their own person and to others, and a mask of the misnamed.
Loss = Callable[[Array, Array, Array], float]


def tuned(work: Work, evaluate: Evaluate, loss: Loss) -> Iterator[tuple[Item, Outcome]]:
    """For a job of one sweep: in each round, choose a setting and then evaluate that alone."""
    job, choices = work.job, work.job.items[0].method.choices
    parts: dict[Item, list[Outcome]] = {item: [] for item in job.items}
    (part, count), rounds = job.share, list(enumerate(job.split.rounds))
    own, share = (rounds[part::count], (0, 1)) if len(rounds) >= count else (rounds, job.share)
    for done, (place, current) in enumerate(own, 1):
        with work.costs.fitting():
            losses, anchors = _tried(work, current.fold, choices, loss)
        winner = min(sorted(losses), key=losses.__getitem__)  # Of equals, the first.
        tried = np.array([[place, at, *each] for at, each in anchors.items()])
        told = Outcome({"chosen": np.array([[place, winner]]), "tried": tried})
        items = {replace(item, method=choices[winner]): item for item in job.items}
        split = replace(job.split, rounds=(current,))
        alone = replace(job, items=tuple(items), split=split, share=share)
        for item, outcome in evaluate(work._replace(job=alone, progress=_silently)):
            parts[items[item]] += [outcome, told]
        work.progress(done / len(own))
    return ((item, Outcome.joined(each)) for item, each in parts.items())


def choices_made(arrays: Arrays) -> dict[str, Array]:
    """Of a cell's arrays: the settings that each round tried and chose, once and in order."""
    return {x: np.unique(arrays[x], axis=0) for x in ("chosen", "tried") if x in arrays}


def settled(cell: Cell, choices: tuple[Spec, ...]) -> tuple[Cell, list[str]]:
    """A tuned cell with all its distances on one scale, and what its reader must be told.

    One threshold serves all rounds, though they may have chosen settings whose distances are
    unlike. So each is mapped to agree with the commonest, on the images that were tuned on.
    """
    winners, tried = cell.arrays["chosen"][:, 1].tolist(), cell.arrays["tried"]
    settings, remarks = tried[:, 1].astype(int), []
    if untried := np.flatnonzero(np.bincount(settings, None, len(choices)) < len(winners)).tolist():
        remarks.append(
            f"Tuning could not try {listed((choices[at].label for at in untried), 3)}, "
            "on the images that it has to train on."
        )
    (usual, _), *others = Counter(winners).most_common()
    if not others:
        return cell, remarks
    anchors = {x: tried[settings == x, 2:].mean(axis=0) for x in {*winners}}
    rounds = cell.split.rounds
    used = np.zeros(np.max([(max(x.repeats), x.number) for x in rounds], axis=0) + 1, int)
    for each, winner in zip(rounds, winners, strict=True):
        used[list(each.repeats), each.number] = winner

    def converted(distances: Array, repeats: Array, folds: Array | int) -> Array:
        distances, chosen = distances.copy(), used[repeats, folds]
        for other, _ in others:
            own = chosen == other
            distances[own] = _through(anchors[other], anchors[usual], distances[own])
        return distances

    remarks.append(f"All folds' distances are put on the scale of {choices[usual].label}.")
    return cell.rescaled(converted), remarks


def _through(xs: Array, ys: Array, values: Array) -> Array:
    """By the broken line through these points. It rises everywhere, so no order changes."""
    rising = (np.diff(xs, prepend=-np.inf) > 0) & (np.diff(ys, prepend=-np.inf) > 0)
    xs, ys = xs[rising], ys[rising]
    slope = np.ptp(ys) / np.ptp(xs) if len(xs) > 1 else 1
    return np.interp(values, xs, ys) + slope * (values - values.clip(xs[0], xs[-1]))


def _silently(share: float) -> None:
    pass


def _tried(
    work: Work, fold: Fold, choices: tuple[Spec, ...], loss: Loss
) -> tuple[dict[int, float], dict[int, Array]]:
    """By the place of each setting that can be tried: its loss, and its `_ANCHORS`."""
    split = work.job.split
    rounds = tuple(Round(x, number, (0,)) for number, x in enumerate(_inner_folds(split, fold)))
    items = tuple(Item(at, spec, ()) for at, spec in enumerate(choices))
    inner = replace(
        work.job, items=items, split=replace(split, rounds=rounds), share=(0, 1), timed=False
    )
    keep = partial(_held_out, split.census.labels)
    losses, anchors, reasons = {}, {}, []
    for item, outcome in matched(
        Work(inner, work.pipeline, work.training, _silently, Costs()), keep
    ):
        if outcome.status == "failed":
            raise PluginError(outcome.reason)
        if outcome.status == "skipped":
            reasons.append(outcome.reason)
        else:
            mated, others, wrong = (outcome.arrays[x] for x in ("mated", "others", "wrong"))
            losses[item.cell] = loss(mated, others, wrong)
            finite = (every := np.concatenate([mated, others]))[np.isfinite(every)]
            anchors[item.cell] = np.quantile(finite if len(finite) else [0], _ANCHORS)
    if not losses:
        raise Skip(f"no setting suits the images that it is tuned on: {reasons[0]}")
    return losses, anchors


def _inner_folds(split: Split, fold: Fold) -> list[Fold]:
    census = split.census
    if split.validation is not None:
        made = [replace(fold, probes=split.validation)]
    elif len(fold.train):
        made = list((_by_image if fold.gallery is None else _by_person)(census, fold.train))
    else:
        raise Skip("it is tuned on training images, and this split has none")
    screen, folds = FoldScreen(census, np.ones(len(census), bool)), []
    for each in (screen.passed(each, 1) for each in made if len(each.enrolled)):
        people = distinct(census.labels[each.enrolled])
        probes = each.probes[np.isin(census.labels[each.probes], people)]
        if len(probes) and len(people) > 1:
            folds.append(replace(each, probes=probes))
    if not folds:
        raise Skip("tuning needs two people, and a second image of someone to hold out")
    return folds


def _by_image(census: Census, samples: Array) -> Iterator[Fold]:
    """Each person's images are dealt out, in a deal that runs on from one person to the next."""
    ordered = samples[np.argsort(census.labels[samples], kind="stable")]
    parts = np.arange(len(ordered)) % FOLDS
    return (Fold(ordered[parts != part], ordered[parts == part]) for part in range(FOLDS))


def _by_person(census: Census, samples: Array) -> Iterator[Fold]:
    """Where a method must learn from some people and recognise others, it is tuned to do that."""
    _, firsts, people = np.unique(census.labels[samples], return_index=True, return_inverse=True)
    is_first = np.isin(np.arange(len(samples)), firsts)
    count = max(min(FOLDS, len(firsts) // 2), 2)
    for held in (people % count == part for part in range(count)):
        yield Fold(samples[~held], samples[held & ~is_first], samples[held & is_first])


def _held_out(
    labels: Array, enrolled: Enrolled, matches: Matches, request: Request, _: Round
) -> Arrays:
    distances, count = matches.distances, len(enrolled.people)
    rows, own = np.arange(len(distances)), np.searchsorted(enrolled.people, labels[request.images])
    mated = distances[rows, own]
    wrong = np.count_nonzero(distances <= mated[:, None], axis=1) > 1
    others = (own[:, None] + np.arange(1, count)[:: (count - 2) // _MOST_OTHERS + 1]) % count
    return {"mated": mated, "others": distances[rows[:, None], others].ravel(), "wrong": wrong}
