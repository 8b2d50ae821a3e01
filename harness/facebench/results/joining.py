"""A score file as results: on its own, or as one more method on the probes of a run."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError
from facebench.files import natural_key
from facebench.metrics.trials import rank_probes
from facebench.results.base import Results
from facebench.results.identification import Identification, IdentificationCell, Split
from facebench.results.pairing import with_counts
from facebench.results.score_files import MOST_SCORES, ScoreFile
from facebench.results.verification import Claims, Verification, VerificationCell

_AXES = ("dataset", "size", "protocol", "train", "preprocess", "perturb", "recognizer")


def alone(file: ScoreFile, identification: bool) -> Results[Any]:
    """The file on its own."""
    people = tuple(sorted({*file.names[1], *file.names[2]}, key=natural_key))
    for one, other in pairwise(people):
        if natural_key(one)[0] == natural_key(other)[0]:
            raise InputError(
                f"{file.path} has a person {one!r} and a person {other!r}. "
                "If they are one, spell them alike; if not, rename one."
            )
    names = tuple(sorted(file.names[0], key=natural_key))
    labels = np.zeros(len(names), np.int32)
    labels[file.column(0)] = file.column(1, people)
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
        asked = np.unique(np.column_stack([claims.repeat, claims.probe]), axis=0)
        enrolled = np.bincount(claims.claimed, minlength=len(people)) > 0
        wanted = np.broadcast_to(enrolled, (len(asked), len(people)))
        made = _identified(file, cell, split, asked[:, 0], asked[:, 1], wanted)
        return Identification([made], {"seed": None})
    # In one order, whatever the file's.
    order = np.lexsort((file.distances, claims.claimed, claims.probe, claims.repeat))
    claims = Claims._make(None if each is None else each[order] for each in claims)
    split = with_counts(split, claims, "Pairs")
    scored = VerificationCell(
        labels=cell, split=split, claims=claims, distances=file.distances[order]
    )
    return Verification([scored], {"seed": None})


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
        cell = _identified(file, labels, base.split, trials["repeat"], trials["image"], wanted)
        cell.trials["fold"] = trials["fold"]
    return type(run)([cell], {"seed": run.provenance["seed"], "scores": file.path.name})


def _matched(file: ScoreFile, base: VerificationCell) -> Array:
    """The distance of each of a cell's pairs."""
    census, of_images = base.split.census, base.claims.reference is not None

    def keys(claims: Claims) -> Array:
        other = claims.claimed if claims.reference is None else claims.reference
        size = max(len(census), len(census.people))
        return (claims.repeat.astype(np.int64) * size + claims.probe) * size + other

    have, wanted = keys(file.claims(census, of_images)), keys(base.claims)
    order = np.lexsort((file.distances, have))
    if np.array_equal(have[order], wanted):  # Pair for pair, with however many templates.
        return file.distances[order]
    places = order[np.searchsorted(have[order], wanted).clip(max=len(have) - 1)]
    if (absent := have[places] != wanted).any():
        at = absent.argmax()
        raise _lacks(file, census, base.claims.probe[at], base.claims.claimed[at], absent.sum())
    return file.distances[places]


def _identified(
    file: ScoreFile,
    labels: dict[str, str],
    split: Split,
    repeats: Array,
    images: Array,
    wanted: Array,
) -> IdentificationCell:
    """`wanted` marks the people that each probe must have a score for."""
    census, claims = split.census, file.claims(split.census)
    if wanted.size > MOST_SCORES:
        raise InputError(f"{file.path} does not score each probe against every person.")
    # Of several templates of a person, the nearest counts.
    every = np.full((max(repeats.max(), claims.repeat.max()) + 1, len(census)), len(images))
    every[repeats, images] = np.arange(len(images))
    scores = np.full((len(images) + 1, len(census.people)), np.inf)
    np.minimum.at(scores, (every[claims.repeat, claims.probe], claims.claimed), file.distances)
    scores = np.where(wanted, scores[every[repeats, images]], np.nan)
    if (absent := np.isinf(scores)).any():
        trial, person = np.argwhere(absent)[0]
        raise _lacks(file, census, images[trial], person, absent.sum())
    own = census.labels[images]
    mates = np.where(wanted[np.arange(len(own)), own], own, -1)
    trials = rank_probes(np.where(wanted, scores, np.inf), mates)
    beyond = np.arange(trials["top_people"].shape[1]) >= wanted.sum(axis=1, keepdims=True)
    trials["top_people"][beyond], trials["top_distances"][beyond] = -1, np.nan
    trials["image"], trials["repeat"] = images, repeats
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
