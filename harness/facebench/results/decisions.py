"""Verification's wrong and right decisions, as pictures."""

from collections.abc import Iterator

import numpy as np

from facebench.metrics.claims import LEAST_SUM
from facebench.metrics.verification import Unresolved
from facebench.results.entries import titles
from facebench.results.exhibits import Exhibit
from facebench.results.studio import Studio, facets_of
from facebench.results.verification import Verification, VerificationCell

# Pairs run to millions. Of each kind, those farthest from the threshold are shown.
_MOST_OF_A_KIND = 200
_VERDICTS = {
    (True, False): "false reject",
    (False, True): "false accept",
    (True, True): "true accept",
    (False, False): "true reject",
}


def exhibits(results: Verification) -> Iterator[Exhibit]:
    cells = [cell for cell in results.cells if cell.status == "ok"]
    labels = [cell.labels for cell in cells]
    for right in (False, True) if cells else ():
        described = facets_of(labels, results.view), titles(labels, results.view.display)
        for cell, facets, name in zip(cells, *described, strict=True):
            yield from _decisions(cell, facets, name, right)


def _decisions(
    cell: VerificationCell, facets: dict[str, str], name: str, right: bool
) -> Iterator[Exhibit]:
    scored, claims, census = cell.scored, cell.claims, cell.split.census
    try:
        thresholds = scored.held_out(LEAST_SUM)
    except Unresolved:
        return
    studio, margins = Studio(cell.split, cell.labels, cell.pictures), cell.distances - thresholds
    for mated in (True, False):
        accepted = mated == right
        verdict = _VERDICTS[mated, accepted]
        places = np.flatnonzero((scored.mated == mated) & ((margins <= 0) == accepted))
        for at in places[np.argsort(-np.abs(margins[places]), kind="stable")[:_MOST_OF_A_KIND]]:
            probe, claimed, repeat = int(claims.probe[at]), claims.claimed[at], claims.repeat[at]
            caption = f"{census.names[probe]}\nis {census.people[scored.person[at]]}\n{name}"
            claim = f"claims {census.people[claimed]}\nat {cell.distances[at]:.4g}: {verdict}"
            if claims.reference is None:
                other = studio.first_enrolled(claimed, probe, repeat, claim, right)
            else:
                other = studio.picture(claims.reference[at], claim, right)
            group = (
                {"group": census.group_names[census.groups[probe]]} if census.group_names else {}
            )
            yield Exhibit(
                census.names[probe],
                facets | group | {"decision": verdict},
                right,
                [studio.picture(probe, caption, repeat=int(repeat)), other],
                [f"The threshold, {thresholds[at]:.4g}, was chosen on other people or folds."],
                [] if right else [studio.album(x) for x in {scored.person[at]: 0, claimed: 0}],
            )
