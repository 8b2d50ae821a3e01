"""`facebench.verify`: is this probe the person that it is claimed to be?"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from facebench.engine.pairs import ListedPairs
from facebench.engine.run import Execution, run_experiment
from facebench.engine.spot_checks import similarities
from facebench.errors import InputError
from facebench.registry.discovery import Registry, one_command
from facebench.registry.specs import Spec
from facebench.results.pairing import SCHEMES, paired
from facebench.results.verification import Verification
from facebench.results.view import View
from facebench.workflows.options import alternatives, experiment, recipe


def verify(
    recognizer: Any = None,
    dataset: Any = None,
    *,
    pairs: str | os.PathLike[str] = "all",
    threshold: Any = None,
    plugin: Any = None,
    jobs: int = 1,
    scheduler: str | None = None,
    timeout: float | None = None,
    cache: bool = True,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Verification:
    """Compare recognizers at accepting true claims and rejecting false ones.

    `pairs` is "all" (each probe against every person), "previous" (against its own person and the
    preceding one), or an LFW pairs.txt. `threshold` is a number, a list or a range such as
    "0..900+50". The other options are those of `facebench.run`.
    """
    view = View().changed(threshold=threshold)
    with one_command(timeout):
        registry = Registry(alternatives(plugin))
        planned = experiment(registry, recognizer=recognizer, dataset=dataset, **options)
    execution = Execution(jobs, scheduler, timeout, cache, registry.files, progress)
    repeated = recipe("verify", planned, registry) | {"pairs": pairs}
    if isinstance(pairs, str) and pairs in SCHEMES:
        results = paired(run_experiment(replace(planned, keep_scores=True), execution), pairs)
    else:
        path = Path(pairs).expanduser()
        if not path.is_file():
            raise InputError(f"--pairs is all, previous or a file, and there is no file {path}.")
        if given := [key for key in ("train", "test", "protocol") if options.get(key)]:
            raise InputError(f"{path.name} says what is compared: leave out --{given[0]}.")
        listed = ListedPairs(path)
        planned = replace(planned, protocols=[Spec("pairs", f"pairs:{path.name}", listed)])
        results = listed.verification(run_experiment(planned, execution))
        foreign = {spec.label for spec in planned.recognizers if spec.third_party}
        cells = [
            replace(cell, reason=similarities(label))
            if (label := cell.labels["recognizer"]) in foreign
            and cell.status == "ok"
            and cell.looks_reversed()
            else cell
            for cell in results.cells
        ]
        results = replace(results, cells=cells)
        del repeated["protocol"]
    return replace(results, view=view, recipe=repeated)
