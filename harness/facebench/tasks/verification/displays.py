"""Verification as the threshold moves, and its wrong and right decisions as pictures."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.registry.values import numbers
from facebench.results.curves import FARTHEST, Curve, Unresolved
from facebench.results.displays import (
    BEST,
    Axis,
    Chart,
    Column,
    Exhibit,
    Figure,
    Listing,
    Series,
    TextRow,
    TextTable,
    chart_title,
    percent,
    telling_decimals,
)
from facebench.results.entries import POOLED, panels, titles
from facebench.results.run import Run
from facebench.results.view import View
from facebench.tasks.portraits import Portraits, facets_of, group_facet
from facebench.tasks.verification.cell import VerificationCell
from facebench.tasks.verification.metrics import FEWEST_ERRORS, LEAST_SUM

_MOST_CORNERS = 600
_MOVED = (
    " So large a run counts far pairs only at mated distances, so a high threshold is moved to one."
)


def _curves(results: Run[VerificationCell]) -> list[tuple[VerificationCell, str, str, Curve]]:
    """For each finished cell and chosen group: the cell, the group, a name and the curve."""
    groups = results.view.chosen().get("group", [POOLED])
    found = []
    for cell in results.cells:
        for group in groups if cell.status == "ok" else ():
            with suppress(Unresolved):
                found.append((cell, group, cell.scored_in(group).curve))
    labels = [cell.labels | {"group": group} for cell, group, _ in found]
    names = titles(labels, results.view.display) if found else []
    return [(x[0], x[1], name, x[2]) for x, name in zip(found, names, strict=True)]


def _levels(asked: str | None, curve: Curve, count: int) -> Array:
    if asked:
        return np.array(numbers(asked))
    scored = [x for each in (curve.mated, curve.non_mated) if len(x := each[each < FARTHEST])] or [
        np.zeros(1)
    ]
    return np.linspace(min(x[0] for x in scored), max(np.quantile(x, 0.99) for x in scored), count)


def thresholds(results: Run[VerificationCell]) -> Listing:
    records: list[dict[str, Any]] = []
    tables = []
    places = results.view.decimals
    for cell, group, name, curve in _curves(results):
        levels = cell.scored.exact_levels(_levels(results.view.threshold, curve, 21))
        accepts, rejects = curve.errors(levels)
        fmr, fnmr = curve.rates(levels)
        sums = accepts * len(curve.mated) + rejects * curve.others
        best = (sums == sums.min()) & (len(levels) > 1)
        totals = (100 * (fmr + fnmr)).tolist()
        digits = telling_decimals(totals, best.tolist(), 1 if places is None else places)
        shared = cell.labels | {"seed": results.provenance["seed"], "group": group, "status": "ok"}
        shared |= {"mated": len(curve.mated), "non_mated": curve.others, "eer": curve.eer}
        rows = []
        for level, a, r, x, y, is_best in zip(
            *(each.tolist() for each in (levels, accepts, rejects, fmr, fnmr, best)), strict=True
        ):
            records.append(
                shared
                | {"threshold": level, "false_accepts": a, "false_rejects": r}
                | {
                    "fmr": x,
                    "fnmr": y,
                    "total": x + y,
                    "wrong": (a + r) / (len(curve.mated) + curve.others),
                }
            )
            figures = (
                Figure(percent(x, places), (f"({a})",)),
                Figure(percent(y, places), (f"({r})",)),
                Figure(percent(x + y, digits), mark=BEST * is_best),
            )
            rows.append(TextRow((f"{level:.6g}",), figures))
        across = (
            Column("false accepts", f"n={curve.others}", "%"),
            Column("false rejects", f"n={len(curve.mated)}", "%"),
            Column("sum", unit="%"),
        )
        tables.append(
            TextTable(
                (f"{name}, by threshold", *cell.split.heading()),
                ("threshold",),
                across,
                tuple(rows),
                "In % (pairs). A claim is accepted when its distance is at most the threshold."
                + _MOVED * cell.is_streamed,
                ((BEST, "the best in hindsight"),) if best.any() else (),
            )
        )
    if not tables:
        raise InputError("No method has distances to set a threshold on.")
    return Listing(records, tables)


def curve_charts(results: Run[VerificationCell]) -> dict[str, Chart]:
    curves = _curves(results)
    if not curves:
        return {}
    title = chart_title([cell.split.heading() for cell, *_ in curves], results.view)
    places = panels(
        [cell.labels | {"group": group} for cell, group, *_ in curves], results.view.display
    )
    lines = [
        (*place, *x[3].polyline(_MOST_CORNERS)) for place, x in zip(places, curves, strict=True)
    ]
    finest_fmr = 100 / max(curve.others for *_, curve in curves)
    finest_fnmr = 100 / max(len(curve.mated) for *_, curve in curves)
    fmr, fnmr = "False match rate (%)", "False non-match rate (%)"
    roc = Chart(
        title,
        Axis(fmr, "log", (finest_fmr, 100)),
        Axis("True accept rate, TAR (%)", limits=(0, 100)),
        [
            Series(name, 100 * x, 100 * (1 - y), style="curve", panel=panel)
            for panel, name, x, y in lines
        ],
    )
    det = Chart(
        title,
        Axis(fmr, "probit", (min(finest_fmr, 10), 80)),
        Axis(fnmr, "probit", (min(finest_fnmr / 2, 10), 80)),
        [Series(name, 100 * x, 100 * y, style="curve", panel=panel) for panel, name, x, y in lines],
    )
    return {
        "roc": roc,
        "det": det,
        "thresholds": _threshold_chart(results, title, curves),
        "wrong-decisions": _threshold_chart(results, title, curves, of_all=True),
    }


def _threshold_chart(
    results: Run[VerificationCell],
    title: str,
    curves: list[tuple[VerificationCell, str, str, Curve]],
    of_all: bool = False,
) -> Chart:
    """Of the first cell.

    Errors are shares of their own kind of pair or, with `of_all`, of all pairs.
    """
    cell, _, name, curve = curves[0]
    exact = cell.scored.exact_levels
    asked = exact(np.sort(_levels(results.view.threshold, curve, 400)))
    levels = asked if len(asked) > 1 else exact(_levels(None, curve, 400))

    def shares(thresholds: Array | float) -> Array:
        pairs = len(curve.mated) + curve.others
        return (
            np.divide(curve.errors(thresholds), pairs)
            if of_all
            else np.array(curve.rates(thresholds))
        )

    fmr, fnmr = shares(levels)
    totals = 100 * (fmr + fnmr)
    series = [
        Series(label, levels, rates, style="curve")
        for label, rates in (("False accepts", 100 * fmr), ("False rejects", 100 * fnmr))
    ]
    series.append(
        Series("All wrong decisions" if of_all else "Their sum", levels, totals, style="curve")
    )
    best = levels[totals.argmin()] if results.view.threshold else curve.best_threshold(of_all)
    marked, label = (asked[0], "At") if len(asked) == 1 else (best, "Best in hindsight, at")
    total = 100 * float(shares(marked).sum())
    series.append(Series(f"{label} {marked:.5g}: {total:.1f}%", [marked], [total], style="points"))
    note = (
        "Each method's distances have a scale of their own, so only one is drawn. Choose "
        "it with --only."
        if len(curves) > 1
        else ""
    )
    x = Axis(f"Threshold on the distance of {name}")
    return Chart(
        title,
        x,
        Axis(
            "Share of all decisions (%)" if of_all else "Share of their kind of pair (%)",
            limits=(0, None),
        ),
        series,
        note,
    )


# Pairs run to millions. Of each kind in each group, those farthest from the threshold are shown.
_MOST_OF_A_KIND = 200
_VERDICTS = {
    (True, False): "false reject",
    (False, True): "false accept",
    (True, True): "true accept",
    (False, False): "true reject",
}


def exhibits(results: Run[VerificationCell]) -> Iterator[Exhibit]:
    cells = [cell for cell in results.cells if cell.status == "ok"]
    labels = [cell.labels for cell in cells]
    for right in (False, True) if cells else ():
        described = facets_of(labels, results.view), titles(labels, results.view.display)
        for cell, facets, name in zip(cells, *described, strict=True):
            yield from _decisions(cell, facets, name, right, results.view)


def _decisions(
    cell: VerificationCell, facets: dict[str, str], name: str, right: bool, view: View
) -> Iterator[Exhibit]:
    scored, pairs, census = cell.scored, cell.pairs, cell.split.census
    try:
        thresholds = scored.held_out(FEWEST_ERRORS if cell.is_streamed else LEAST_SUM)
    except Unresolved:
        return
    portraits, margins = Portraits(cell), cell.distances - thresholds
    # The surest true rejects are not among the pairs that a streamed cell holds.
    for mated in (True,) if right and cell.is_streamed else (True, False):
        accepted = mated == right
        verdict = _VERDICTS[mated, accepted]
        places = np.flatnonzero((scored.mated == mated) & ((margins <= 0) == accepted))
        places = places[np.argsort(-np.abs(margins[places]), kind="stable")]
        groups = census.groups[pairs.probe[places]]
        counts = np.bincount(groups)
        shown = [np.flatnonzero(groups == x)[:_MOST_OF_A_KIND] for x in range(len(counts))]
        for at in places[np.sort(np.concatenate(shown))] if shown else ():
            probe, claimed, repeat = int(pairs.probe[at]), pairs.claimed[at], pairs.repeat[at]
            caption = f"{census.names[probe]}\nis {census.people[scored.person[at]]}\n{name}"
            claim = f"claims {census.people[claimed]}\nat {cell.distances[at]:.4g}: {verdict}"
            if pairs.reference is None:
                other = portraits.first_enrolled(claimed, probe, repeat, claim, right)
            else:
                other = portraits.picture(pairs.reference[at], claim, right)
            group = group_facet(census, probe, view)
            yield Exhibit(
                census.names[probe],
                facets | group | {"decision": verdict},
                right,
                [portraits.picture(probe, caption, repeat=int(repeat)), other],
                [f"The threshold, {thresholds[at]:.4g}, was chosen on other people or folds."],
                [
                    portraits.album(x, probe, int(repeat))
                    for x in {scored.person[at]: 0, claimed: 0}
                ],
                among=int(counts[census.groups[probe]]),
            )
