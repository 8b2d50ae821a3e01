"""A score file as results: on its own, or as one more method on the probes of a run."""

from dataclasses import replace
from typing import Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError, counted
from facebench.io.files import natural_key
from facebench.metrics.trials import FAILED, rank_probes
from facebench.results.base import Results
from facebench.results.identification import Identification, IdentificationCell, Split
from facebench.results.pairing import with_counts
from facebench.results.score_files import CLAIMED, MOST_SCORES, PERSON, PROBE, ScoreFile
from facebench.results.verification import Claims, Verification, VerificationCell

_AXES = ("dataset", "size", "protocol", "train", "preprocess", "perturb", "recognizer")


def alone(file: ScoreFile, identification: bool) -> Results[Any]:
    """The file on its own."""
    people = tuple(sorted({*file.names[PERSON], *file.names[CLAIMED]}, key=natural_key))
    names = tuple(sorted(file.names[PROBE], key=natural_key))
    labels = np.zeros(len(names), np.int32)
    labels[file.column(PROBE)] = file.column(PERSON, people)
    digest = xxhash.xxh3_128_hexdigest(repr((names, people)).encode() + labels.tobytes())
    census = Census(
        people,
        labels,
        (),
        0 * labels,
        names,
        np.arange(len(names)),
        "",
        "Scores",
        digest=digest,
    )
    claims, split = file.claims(census), Split(census, (), "", ())
    cell = dict.fromkeys(_AXES, "") | {"dataset": "scores", "recognizer": file.label}
    if identification:
        gallery = 0 * claims.probe if claims.gallery is None else claims.gallery
        asked = np.unique(np.column_stack([claims.repeat, gallery, claims.probe]), axis=0)
        _within_limit(file, len(asked) * len(people))
        # Each repeat and each gallery may enroll other people.
        count = int(gallery.max()) + 1
        enrolled = np.zeros((int(claims.repeat.max() + 1) * count, len(people)), bool)
        enrolled[claims.repeat * count + gallery, claims.claimed] = True
        made = _identified(file, cell, split, asked, enrolled[asked[:, 0] * count + asked[:, 1]])
        return Identification([_remarked(made, file)], {"seed": None})
    # In one order, whatever the file's.
    order = np.lexsort((file.distances, claims.claimed, claims.probe, claims.repeat))
    claims = Claims._make(None if each is None else each[order] for each in claims)
    split = with_counts(split, claims, "Pairs")
    scored = VerificationCell(
        labels=cell, split=split, claims=claims, distances=file.distances[order]
    )
    return Verification([_remarked(scored, file)], {"seed": None})


def beside(file: ScoreFile, run: Results[Any]) -> Results[Any]:
    """The file as one more method on the probes of a run."""
    if not isinstance(run, Identification | Verification):
        raise InputError(f"{file.path} can join only a run of `run` or `verify`.")
    cells: list[Any] = [x for x in run.cells if x.status == "ok" and not x.labels["perturb"]]
    if len({cell.split for cell in cells}) != 1:
        raise InputError(
            f"{file.path} can join only a run with one dataset and split, and clean probes."
        )
    base = cells[0]
    labels = base.labels | {"preprocess": "", "recognizer": file.label}
    if isinstance(base, VerificationCell):
        cell: Any = replace(base, labels=labels, distances=_matched(file, base), pictures=None)
    else:
        trials, wanted = base.trials, _enrolled(base)
        asked = np.column_stack([trials["repeat"], trials["fold"], trials["image"]])
        cell = _identified(file, labels, base.split, asked, wanted)
    return type(run)(
        [_remarked(cell, file)], {"seed": run.provenance["seed"], "scores": file.path.name}
    )


def _remarked(cell: Any, file: ScoreFile) -> Any:
    """The cell, with what its reader must know of the file's scores."""
    remarks = []
    if isinstance(cell, VerificationCell):
        failed, noun, fate = np.count_nonzero(cell.distances == np.inf), "pair", "rejected"
    else:
        unscored = (cell.trials["rank"] == FAILED) | (cell.trials["top_people"][:, 0] < 0)
        failed, noun, fate = np.count_nonzero(unscored), "probe", "not recognised"
    if failed:
        remarks.append(
            f"{file.label}: {counted(int(failed), noun)} failed to acquire, counted as {fate}."
        )
    if cell.looks_reversed():
        remarks.append(
            f"{file.label} is far worse than chance, so its scores look reversed: they look like "
            "distances. In a score file, higher means more alike."
        )
    return replace(cell, reason=" ".join(remarks))


def _matched(file: ScoreFile, base: VerificationCell) -> Array:
    """The distance of each of a cell's pairs."""
    census, of_images = base.split.census, base.claims.reference is not None

    def keys(claims: Claims) -> Array:
        other = claims.claimed if claims.reference is None else claims.reference
        size = max(len(census), len(census.people))
        part = claims.repeat.astype(np.int64) * galleries
        part += claims.gallery if galleries > 1 and claims.gallery is not None else 0
        return (part * size + claims.probe) * size + other

    theirs, galleries = file.claims(census, of_images), 1
    if theirs.gallery is not None and base.claims.gallery is not None:
        galleries = int(max(theirs.gallery.max(), base.claims.gallery.max())) + 1
    have, wanted = keys(theirs), keys(base.claims)
    order = np.lexsort((file.distances, have))
    if np.array_equal(have[order], wanted):  # Pair for pair, with however many templates.
        return file.distances[order]
    places = order[np.searchsorted(have[order], wanted).clip(max=len(have) - 1)]
    if (absent := have[places] != wanted).any():
        at = absent.argmax()
        raise _lacks(file, census, base.claims.probe[at], base.claims.claimed[at], absent.sum())
    return file.distances[places]


def _within_limit(file: ScoreFile, scores: int) -> None:
    if scores > MOST_SCORES:
        raise InputError(f"{file.path} does not score each probe against every person.")


def _identified(
    file: ScoreFile, labels: dict[str, str], split: Split, asked: Array, wanted: Array
) -> IdentificationCell:
    """`asked` has the repeat, fold and image of each trial, and `wanted` its gallery."""
    census, claims = split.census, file.claims(split.census)
    _within_limit(file, wanted.size)
    repeats, folds, images = asked.T.astype(np.int64)
    theirs, ours = claims.repeat.astype(np.int64), repeats
    if claims.gallery is not None:
        count = max(claims.gallery.max(), folds.max()) + 1
        theirs, ours = theirs * count + claims.gallery, ours * count + folds
    keys = np.concatenate([ours * len(census) + images, theirs * len(census) + claims.probe])
    rows = np.unique(keys, return_inverse=True)[1]
    scores = np.full((rows.max() + 1, len(census.people)), np.nan)
    # Of several templates of a person, the nearest counts.
    np.fmin.at(scores, (rows[len(asked) :], claims.claimed), file.distances)
    scores = np.where(wanted, scores[rows[: len(asked)]], np.nan)
    if (absent := np.isnan(scores) & wanted).any():
        trial, person = np.argwhere(absent)[0]
        raise _lacks(file, census, images[trial], person, absent.sum())
    own = census.labels[images]
    mates = np.where(wanted[np.arange(len(own)), own], own, -1)
    trials = rank_probes(np.where(wanted, scores, np.inf), mates)
    trials["image"], trials["repeat"], trials["fold"] = images, repeats, folds
    return IdentificationCell(labels=labels, split=split, trials=trials, scores=scores)


def _lacks(file: ScoreFile, census: Census, probe: int, person: int, count: int) -> InputError:
    return InputError(
        f"{file.path} has no score for {census.names[probe]} against {census.people[person]}. "
        f"It lacks {count:,} of the pairs that are needed."
    )


def _enrolled(cell: IdentificationCell) -> Array:
    """(trials, people): who was in the gallery."""
    if cell.scores is not None:
        return ~np.isnan(cell.scores)
    census, trials = cell.split.census, cell.trials
    enrolled = np.zeros((len(trials), len(census.people)), bool)
    for each in cell.split.rounds:
        own = (trials["fold"] == each.number) & np.isin(trials["repeat"], each.repeats)
        enrolled[own] = np.bincount(census.labels[each.fold.enrolled], minlength=len(census.people))
    return enrolled
