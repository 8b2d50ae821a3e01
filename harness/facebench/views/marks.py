"""Which figures are the best, and which cannot be told from the best."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from facebench.results.displays import BEST, TIED
from facebench.results.entries import TABLE_AXES, Entry, along
from facebench.results.statistics import ALPHA, holm, sign_flip

# With more rivals, only the pairs that hold the best are tested. All pairs are corrected for.
_MOST_RIVALS_IN_ALL_PAIRS = 8
_ROUNDING = 1e-12  # Equal figures can differ by this, if their terms were summed in other orders.


def rival_sets(entries: Sequence[Entry]) -> Iterable[list[Entry]]:
    """The figures among which a best is marked."""
    scored = (entry for entry in entries if entry.value is not None and entry.competes)
    return along(scored, (*TABLE_AXES, "perturb", "group", "metric")).values()


def marks(entries: Sequence[Entry]) -> tuple[dict[int, str], bool]:
    """Marks by the `id` of an entry, and whether some column had too few people for a test."""
    found: dict[int, str] = {}
    too_few = False
    for rivals in rival_sets(entries):
        if len(rivals) < 2:
            continue
        sign = 1 if rivals[0].metric.lower_is_better else -1
        losses = [sign * (entry.value or 0) for entry in rivals]
        least = min(losses)
        tallies = [entry.tally for entry in rivals if entry.tally]
        if len(tallies) == len(rivals) and len({tally.probes for tally in tallies}) == 1:
            family = len(rivals) * (len(rivals) - 1) // 2
            people = int(np.count_nonzero(tallies[0].trials))
            # Even if one method won on every person, p would be 2 / 2**people.
            if 2 * family / 2**people >= ALPHA:
                too_few = True
            else:
                counts = np.array([tally.counts for tally in tallies])
                found |= {id(rivals[at]): TIED for at in _tied(counts, losses.index(least), family)}
        found |= {id(e): BEST for e, x in zip(rivals, losses, strict=True) if x - least < _ROUNDING}
    return found, too_few


def _tied(counts: np.ndarray, best: int, family: int) -> list[int]:
    if len(counts) <= _MOST_RIVALS_IN_ALL_PAIRS:
        pairs = list(itertools.combinations(range(len(counts)), 2))
    else:
        pairs = [(best, other) for other in range(len(counts)) if other != best]
    firsts, seconds = np.array(pairs).T
    corrected = holm(sign_flip(counts[firsts] - counts[seconds]), family)
    return [
        sum(pair) - best
        for pair, p_value in zip(pairs, corrected, strict=True)
        if best in pair and p_value >= ALPHA
    ]
