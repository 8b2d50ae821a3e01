"""What evaluating a cell yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import Skip
from facebench.metrics.trials import TRIAL
from facebench.results.base import Status


@dataclass(frozen=True, eq=False)
class Outcome:
    trials: Array = field(default_factory=lambda: np.zeros(0, TRIAL))
    scores: Array | None = None
    seconds: float | None = None
    status: Status = "ok"
    reason: str = ""
    code: str = ""  # the fingerprint of the plugins that ran; empty if it must not be cached


def stopped(error: Exception) -> Outcome:
    return Outcome(status="skipped" if isinstance(error, Skip) else "failed", reason=str(error))


def merged(parts: Sequence[Outcome]) -> Outcome:
    """One outcome from its parts, in an order that does not depend on how they were cut."""
    for status in ("failed", "skipped"):
        for part in parts:
            if part.status == status:
                return part
    if len(parts) == 1:
        return parts[0]
    # As raw records, which NumPy copies far faster than field by field.
    records = np.concatenate([part.trials.view(f"V{TRIAL.itemsize}") for part in parts])
    trials = records.view(TRIAL)
    order = np.lexsort((trials["image"], trials["fold"], trials["repeat"]))
    scores = [part.scores for part in parts if part.scores is not None]
    return Outcome(
        records[order].view(TRIAL),
        np.concatenate(scores)[order] if scores else None,
        code=parts[0].code if len({part.code for part in parts}) == 1 else "",
    )
