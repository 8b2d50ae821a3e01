"""`--table agreement`: whether each recognizer is the reference, as a teacher must know."""

from typing import Any, NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError, unknown
from facebench.results.displays import Column, Figure, Listing, TextRow, TextTable, columns, percent
from facebench.results.run import Run
from facebench.samples.labels import grouped
from facebench.tasks.identification.cell import IdentificationCell

# Of a distance, or of the usual one if that is larger. Arithmetic in float32 stays well within it.
_TOLERANCE = 1e-3
SAME, DIFFERS = "same", "differs"


class _Fit(NamedTuple):
    """How one method's distances follow from the reference's."""

    squared: bool
    scale: float
    parts: Array  # a mask of the trials in which they do not


def agreement(results: Run[IdentificationCell]) -> Listing:
    if not (against := results.view.against):
        raise InputError("Name the reference, as in --table agreement --against eigen.")
    records: list[dict[str, Any]] = []
    tables = []
    for cells in grouped(
        results.cells, lambda x: tuple((x.labels | {"recognizer": ""}).values())
    ).values():
        labels = [cell.labels["recognizer"] for cell in cells]
        if against not in labels:
            raise unknown("reference", against, labels)
        reference = cells[labels.index(against)]
        if reference.status != "ok":
            raise InputError(f"The reference gave no answers: {reference.reason}")
        own = [_record(cell, reference) for cell in cells if cell is not reference]
        records += own
        steps = [
            f"{axis}: {label}"
            for axis in ("detector", "preprocess", "perturb")
            if (label := reference.labels[axis])
        ]
        tables.append(
            TextTable(
                (
                    f"Agreement with {results.view.display(against)}",
                    *reference.split.heading(),
                    *steps,
                ),
                (results.view.display("recognizer"),),
                (
                    Column("verdict"),
                    Column("same answers", unit="%"),
                    *columns("distances", "first differs on"),
                ),
                tuple(_row(record, results) for record in own),
                "Same answers is the % of probes that are taken for the same person.",
                notes=(
                    "A method is the same if its distances are the reference's, or their squares, "
                    f"times one factor, to within {100 * _TOLERANCE:g}%.",
                ),
            )
        )
    return Listing(records, tables)


def _record(cell: IdentificationCell, reference: IdentificationCell) -> dict[str, Any]:
    record: dict[str, Any] = cell.labels | {"status": cell.status, "verdict": DIFFERS}
    record |= dict.fromkeys(["same_answers", "scale", "squared", "first_probe"])
    if cell.status == "ok":
        ours, theirs = (each.trials["top_people"][:, 0] for each in (cell, reference))
        fit = min(
            (_fit(cell, reference, squared) for squared in (False, True)),
            key=lambda x: x.parts.sum(),
        )
        record["same_answers"] = float(np.mean(ours == theirs))
        if not fit.parts.any():
            record |= {"verdict": SAME, "scale": fit.scale, "squared": fit.squared}
        else:  # Another answer shows the fault best.
            first = (ours != theirs if (ours != theirs).any() else fit.parts).argmax()
            record["first_probe"] = cell.split.census.names[cell.trials["image"][first]]
    return record | {"reason": cell.reason}


def _fit(cell: IdentificationCell, reference: IdentificationCell, squared: bool) -> _Fit:
    ours, theirs = cell.scores, reference.scores
    if ours is None or theirs is None:
        ours, theirs = (
            np.column_stack([x.trials["mated"], x.trials["top_distances"]])
            for x in (cell, reference)
        )
    theirs, trials = theirs**2 if squared else theirs, reference.trials
    parts, scale = np.ones(len(trials), bool), 1.0
    # A factor such as the number of training images may change from one fold to the next.
    for rows in grouped(
        range(len(trials)), trials[["repeat", "fold"]].tolist().__getitem__
    ).values():
        mine, other = ours[rows], theirs[rows]
        finite = np.isfinite(mine) & np.isfinite(other)
        if (usable := finite & (other != 0)).any():
            scale = float(np.median(mine[usable] / other[usable]))
        gaps, sizes = np.abs(mine[finite] - scale * other[finite]), scale * np.abs(other[finite])
        close = np.isfinite(mine) == np.isfinite(other)
        close[finite] = gaps <= _TOLERANCE * np.maximum(
            sizes, np.median(sizes) if len(sizes) else 0
        )
        parts[rows] = ~close.all(axis=1) | (scale <= 0)
    return _Fit(squared, scale, parts)


def _row(record: dict[str, Any], results: Run[IdentificationCell]) -> TextRow:
    name = (results.view.display(record["recognizer"]),)
    if record["status"] != "ok":
        return TextRow(name, (Figure(record["status"], status=record["status"]), *[Figure()] * 3))
    distances = "differ"
    if record["verdict"] == SAME:
        factor = f"{record['scale']:.3g}"
        distances = "squared" * record["squared"] + f" x {factor}" * (factor != "1")
    texts = (
        record["verdict"],
        percent(record["same_answers"], results.view.decimals),
        distances.strip() or "equal",
        record["first_probe"] or "",
    )
    return TextRow(name, tuple(map(Figure, texts)))
