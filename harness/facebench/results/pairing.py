"""From the scores of identification to the pairs of verification."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.results.identification import Identification, IdentificationCell, Split
from facebench.results.verification import Claims, Verification, VerificationCell

SCHEMES = {
    "all": "Each probe is paired with every enrolled person",
    "previous": "Each probe is paired with its own person and the preceding one",
}


def paired(results: Identification, scheme: str = "all") -> Verification:
    return verified(results, lambda cell: _pairs(cell, scheme), scores_of)


def verified(
    results: Identification,
    pairs: Callable[[IdentificationCell], tuple[Split, Claims, Array]],
    distances: Callable[[IdentificationCell], Array],
) -> Verification:
    """`pairs` is asked once for each split. Its array picks the claims' from `distances`."""
    finished = {cell.split: cell for cell in results.cells if cell.status == "ok"}
    made = {split: pairs(cell) for split, cell in finished.items()}
    none = np.zeros(0, np.int32)
    cells = []
    for cell in results.cells:
        split, claims, used = made.get(cell.split, (cell.split, Claims(none, none, none), none))
        cells.append(
            VerificationCell(
                labels=cell.labels,
                status=cell.status,
                reason=cell.reason,
                split=split,
                claims=claims,
                distances=distances(cell)[used] if cell.status == "ok" else np.zeros(0),
                pictures=cell.pictures,
            )
        )
    return Verification(cells, results.provenance, recipe=results.recipe)


def scores_of(cell: IdentificationCell) -> Array:
    if cell.scores is None:
        raise InputError(
            "This run kept only each probe's five nearest. Run it with --save or keep_scores=True."
        )
    return cell.scores


def with_counts(split: Split, claims: Claims, words: str) -> Split:
    """The split, with a heading that says what the pairs are."""
    mated = int(np.count_nonzero(split.census.labels[claims.probe] == claims.claimed))
    others = len(claims.probe) - mated
    if not (mated and others):
        raise InputError(
            f"Verification needs both kinds of pair, and {split.census.title} gives {mated:,} "
            f"mated and {others:,} non-mated."
        )
    return replace(split, notes=(*split.notes, f"{words}: {mated:,} mated, {others:,} non-mated"))


def _pairs(cell: IdentificationCell, scheme: str) -> tuple[Split, Claims, Array]:
    """With a mask of the scores that they use."""
    used = ~np.isnan(scores_of(cell))
    if scheme == "previous":
        own, people = cell.split.census.labels[cell.trials["image"]], np.arange(used.shape[1])
        # The nearest enrolled person before one's own. The first is preceded by the last.
        steps_back = (own[:, None] - people - 1) % len(people)
        previous = np.where(used, steps_back, len(people)).argmin(axis=1)
        used &= (people == own[:, None]) | (people == previous[:, None])
    each = used.sum(axis=1)
    claimed = np.broadcast_to(np.arange(used.shape[1], dtype=np.int32), used.shape)[used]
    repeat = np.repeat(cell.trials["repeat"].astype(np.int16), each)
    folds = cell.trials["fold"]
    gallery = np.repeat(folds, each) if folds.any() else None
    claims = Claims(np.repeat(cell.trials["image"], each), claimed, repeat, gallery=gallery)
    return with_counts(cell.split, claims, SCHEMES[scheme]), claims, used
