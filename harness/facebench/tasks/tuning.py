"""`--tune`: choosing a sweep's setting for each fold, with no sight of its probes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.contracts.recognizers import Matches
from facebench.errors import PluginError, Skip
from facebench.linalg import distinct
from facebench.registry.specs import Spec
from facebench.samples.splits import FoldScreen, Round, Split
from facebench.tasks.fitting import Enrolled
from facebench.tasks.inputs import Request
from facebench.tasks.matching import matched
from facebench.tasks.task import Arrays, Costs, Item, Outcome, Work

CV = "cv"
FOLDS = 5
_MOST_OTHERS = 200  # of each held-out image's non-mated distances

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
            winner = _winner(work, current.fold, choices, loss)
        items = {replace(item, method=choices[winner]): item for item in job.items}
        split = replace(job.split, rounds=(current,))
        alone = replace(job, items=tuple(items), split=split, share=share)
        for item, outcome in evaluate(work._replace(job=alone, progress=_silently)):
            parts[items[item]] += [outcome, Outcome({"chosen": np.array([[place, winner]])})]
        work.progress(done / len(own))
    return ((item, Outcome.joined(each)) for item, each in parts.items())


def choices_made(arrays: Arrays) -> dict[str, Array]:
    """Of a cell's arrays: each round with the setting that it chose, once and in order."""
    return {name: np.unique(arrays[name], axis=0) for name in arrays if name == "chosen"}


def _silently(share: float) -> None:
    pass


def _winner(work: Work, fold: Fold, choices: tuple[Spec, ...], loss: Loss) -> int:
    """The place of the setting with the least loss. Of equals, the first."""
    split = work.job.split
    rounds = tuple(Round(x, number, (0,)) for number, x in enumerate(_inner_folds(split, fold)))
    items = tuple(Item(at, spec, ()) for at, spec in enumerate(choices))
    inner = replace(
        work.job, items=items, split=replace(split, rounds=rounds), share=(0, 1), timed=False
    )
    keep = partial(_held_out, split.census.labels)
    losses, reasons = {}, []
    for item, outcome in matched(
        Work(inner, work.pipeline, work.training, _silently, Costs()), keep
    ):
        if outcome.status == "failed":
            raise PluginError(outcome.reason)
        if outcome.status == "skipped":
            reasons.append(outcome.reason)
        else:
            losses[item.cell] = loss(*(outcome.arrays[x] for x in ("mated", "others", "wrong")))
    if not losses:
        raise Skip(f"no setting suits the images that it is tuned on: {reasons[0]}")
    return min(sorted(losses), key=losses.__getitem__)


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
