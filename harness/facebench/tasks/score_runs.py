"""A score file as results: on its own, or as one more method on the probes of a run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census
from facebench.errors import InputError
from facebench.io.files import natural_key
from facebench.results.run import Run
from facebench.samples.splits import Split
from facebench.tables import Block
from facebench.tasks.bare_scores import BareScores
from facebench.tasks.identification.cell import IdentificationCell
from facebench.tasks.identification.metrics import rank_probes
from facebench.tasks.identification.task import IDENTIFICATION
from facebench.tasks.recognition import Recognition
from facebench.tasks.score_files import CLAIMED, PERSON, PROBE, ScoreFile
from facebench.tasks.verification.cell import VerificationCell
from facebench.tasks.verification.pairs import Pairs, with_pairs
from facebench.tasks.verification.task import VERIFICATION

_AXES = ("dataset", "size", "protocol", "train", "detector", "preprocess", "perturb", "recognizer")


def read_scores(path: Path) -> ScoreFile | BareScores:
    try:
        return ScoreFile(path)
    except InputError as error:
        table = BareScores.table_of(path)
        if table is None and "probe_subject_id" in str(error):
            raise InputError(f"{error} A file that names nobody needs label and score.") from error
        # A file with more columns may name people, and its faults must not be passed over.
        if (
            table is None
            or "subject_id" in " ".join(next(table.blocks(), Block((), {}, {})).others).lower()
        ):
            raise
    return BareScores(table)


def alone(file: ScoreFile | BareScores, identification: bool) -> Run[Any]:
    """The file on its own."""
    cell = dict.fromkeys(_AXES, "") | {"dataset": "scores", "recognizer": file.label}
    if isinstance(file, BareScores):
        if identification:
            raise _unnamed(file)
        return _verified(file, cell, file.split(), file.distances)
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
    pairs, split = file.pairs(census), Split(census, (), "", ())
    if identification:
        gallery = 0 * pairs.probe if pairs.gallery is None else pairs.gallery
        asked = np.unique(np.column_stack([pairs.repeat, gallery, pairs.probe]), axis=0)
        _within_limit(file, len(asked) * len(people))
        # Each repeat and each gallery may enroll other people.
        count = int(gallery.max()) + 1
        enrolled = np.zeros((int(pairs.repeat.max() + 1) * count, len(people)), bool)
        enrolled[pairs.repeat * count + gallery, pairs.claimed] = True
        made = _identified(file, cell, split, asked, enrolled[asked[:, 0] * count + asked[:, 1]])
        return Run(IDENTIFICATION, [_remarked(made, file)], {"seed": None})
    # In one order, whatever the file's.
    order = np.lexsort((file.distances, pairs.claimed, pairs.probe, pairs.repeat))
    pairs = Pairs._make(None if each is None else each[order] for each in pairs)
    return _verified(file, cell, with_pairs(split, pairs, "Pairs"), file.distances[order])


def _verified(
    file: ScoreFile | BareScores, labels: dict[str, str], split: Split, distances: Array
) -> Run[Any]:
    cell = VerificationCell(
        labels=labels, split=split, arrays={"distances": distances, **split.arrays}
    )
    return Run(VERIFICATION, [_remarked(cell, file)], {"seed": None})


def _unnamed(file: BareScores) -> InputError:
    return InputError(f"{file.path} names nobody, so it has only the figures of `verify`.")


def beside(file: ScoreFile | BareScores, run: Run[Any]) -> Run[Any]:
    """The file as one more method on the probes of a run."""
    if not isinstance(run.task, Recognition):
        raise InputError(f"{file.path} can join only a run of `run` or `verify`.")
    cells: list[Any] = [x for x in run.cells if x.status == "ok" and not x.labels["perturb"]]
    if len({cell.split for cell in cells}) != 1:
        raise InputError(
            f"{file.path} can join only a run with one dataset and split, and clean probes."
        )
    base = cells[0]
    if base.omitted():
        raise InputError(f"{file.path} cannot join a run that lacks some scores. {base.omitted()}")
    labels = base.labels | {"detector": "", "preprocess": "", "recognizer": file.label}
    if isinstance(base, VerificationCell):
        cell: Any = replace(
            base,
            labels=labels,
            arrays={
                "distances": file.matched(base)
                if isinstance(file, BareScores)
                else _matched(file, base),
                **base.pairs.arrays(),
            },
            images=None,
            seconds=None,
        )
    elif isinstance(file, BareScores):
        raise _unnamed(file)
    else:
        trials, wanted = base.trials, _enrolled(base)
        asked = np.column_stack([trials["repeat"], trials["fold"], trials["image"]])
        cell = _identified(file, labels, base.split, asked, wanted)
    return Run(
        run.task,
        [_remarked(cell, file)],
        {"seed": run.provenance["seed"], "scores": file.path.name},
    )


def _remarked(cell: Any, file: ScoreFile | BareScores) -> Any:
    """The cell, with what its reader must know of the file's scores."""
    remarks = [f"{file.label}: {failures}."] if (failures := cell.failures()) else []
    if cell.looks_reversed():
        remarks.append(
            f"{file.label} is far worse than chance, so its scores look reversed: they look like "
            "distances. In a score file, higher means more alike."
        )
    return replace(cell, reason=" ".join(remarks))


def _matched(file: ScoreFile, base: VerificationCell) -> Array:
    """The distance of each of a cell's pairs."""
    census, of_images = base.split.census, base.pairs.reference is not None

    def keys(pairs: Pairs) -> Array:
        other = pairs.claimed if pairs.reference is None else pairs.reference
        size = max(len(census), len(census.people))
        part = pairs.repeat.astype(np.int64) * galleries
        part += pairs.gallery if galleries > 1 and pairs.gallery is not None else 0
        return (part * size + pairs.probe) * size + other

    theirs, galleries = file.pairs(census, of_images), 1
    if theirs.gallery is not None and base.pairs.gallery is not None:
        galleries = int(max(theirs.gallery.max(), base.pairs.gallery.max())) + 1
    have, wanted = keys(theirs), keys(base.pairs)
    order = np.lexsort((file.distances, have))
    if np.array_equal(have[order], wanted):  # Pair for pair, with however many templates.
        return file.distances[order]
    places = order[np.searchsorted(have[order], wanted).clip(max=len(have) - 1)]
    if (absent := have[places] != wanted).any():
        at = absent.argmax()
        raise _lacks(file, census, base.pairs.probe[at], base.pairs.claimed[at], absent.sum())
    return file.distances[places]


def _within_limit(file: ScoreFile, scores: int) -> None:
    if scores > limits.MOST_HELD_SCORES:
        raise InputError(f"{file.path} does not score each probe against every person.")


def _identified(
    file: ScoreFile, labels: dict[str, str], split: Split, asked: Array, wanted: Array
) -> IdentificationCell:
    """`asked` has the repeat, fold and image of each trial, and `wanted` its gallery."""
    census, pairs = split.census, file.pairs(split.census)
    _within_limit(file, wanted.size)
    repeats, folds, images = asked.T.astype(np.int64)
    theirs, ours = pairs.repeat.astype(np.int64), repeats
    if pairs.gallery is not None:
        count = max(pairs.gallery.max(), folds.max()) + 1
        theirs, ours = theirs * count + pairs.gallery, ours * count + folds
    keys = np.concatenate([ours * len(census) + images, theirs * len(census) + pairs.probe])
    rows = np.unique(keys, return_inverse=True)[1]
    scores = np.full((rows.max() + 1, len(census.people)), np.nan)
    # Of several templates of a person, the nearest counts.
    np.fmin.at(scores, (rows[len(asked) :], pairs.claimed), file.distances)
    scores = np.where(wanted, scores[rows[: len(asked)]], np.nan)
    if (absent := np.isnan(scores) & wanted).any():
        trial, person = np.argwhere(absent)[0]
        raise _lacks(file, census, images[trial], person, absent.sum())
    own = census.labels[images]
    mates = np.where(wanted[np.arange(len(own)), own], own, -1)
    trials = rank_probes(np.where(wanted, scores, np.inf), mates)
    trials["image"], trials["repeat"], trials["fold"] = images, repeats, folds
    return IdentificationCell(
        labels=labels, split=split, arrays={"trials": trials, "scores": scores}
    )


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
