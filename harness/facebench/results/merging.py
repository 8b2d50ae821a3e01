"""Several runs as one, to be tabled and compared together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from facebench.errors import InputError, listed
from facebench.results.entries import TABLE_AXES, along
from facebench.results.run import Run


def merged(runs: Sequence[tuple[str, Run[Any]]]) -> Run[Any]:
    """From named runs. Cells that would read the same get their run's name."""
    names, first = [name for name, _ in runs], runs[0][1]
    if len(runs) == 1:
        return first
    if any("learn_from" in run.cells[0].labels for _, run in runs):
        axes = max((dict.fromkeys(run.cells[0].labels, "") for _, run in runs), key=len)
        runs = [
            (x, replace(run, cells=[replace(c, labels=axes | c.labels) for c in run.cells]))
            for x, run in runs
        ]
        first = runs[0][1]
    if len({(run.task.name, *run.cells[0].labels) for _, run in runs}) > 1:
        raise InputError(
            f"{listed(names)} are not runs of one command. "
            "To use a saved `run` for verification, add --metric eer."
        )
    if len(seeds := {run.provenance.get("seed") for _, run in runs}) > 1:
        raise InputError(
            f"{listed(names)} have different seeds, {listed(sorted(seeds, key=str))}, so their "
            "probes may differ. Run them with one seed."
        )
    if len(set(names)) < len(names):
        names = [f"{name} {place}" for place, name in enumerate(names, 1)]
    method = first.task.method
    copies = Counter(tuple(cell.labels.values()) for _, run in runs for cell in run.cells)
    clashing = {
        key[list(first.cells[0].labels).index(method)] for key, n in copies.items() if n > 1
    }
    cells = [
        replace(cell, labels=cell.labels | {method: f"{cell.labels[method]} ({name})"})
        if cell.labels[method] in clashing
        else cell
        for name, (_, run) in zip(names, runs, strict=True)
        for cell in run.cells
    ]
    provenance = {
        "seed": first.provenance.get("seed"),
        "at_level_zero": [x for _, run in runs for x in run.provenance.get("at_level_zero", ())],
        "runs": {name: run.provenance for name, (_, run) in zip(names, runs, strict=True)},
    }
    whole = replace(first, cells=cells, provenance=provenance, recipe={})
    whole = replace(whole, view=replace(first.view, only=()))
    entries = (entry for entry in whole.entries(whole.task.METRICS[0]) if entry.tally)
    for (dataset, *_), alike in along(entries, (*TABLE_AXES, "perturb")).items():
        if len({entry.tally.probes for entry in alike if entry.tally}) > 1:
            raise InputError(
                f"{listed(names)} did not have the same probes of {dataset}: its images, --test, "
                "--pairs or --repeats differ. Their figures cannot stand in one table."
            )
    return whole
