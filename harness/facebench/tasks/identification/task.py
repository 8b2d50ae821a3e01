"""How identification is evaluated, and what it shows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from facebench.contracts.recognizers import Matches
from facebench.errors import PluginError
from facebench.linalg import distinct
from facebench.results.displays import Axis, Chart, Exhibit, Listing, Series, chart_title
from facebench.results.entries import POOLED, Metric, titles
from facebench.results.run import TIME, Run
from facebench.samples.splits import Round
from facebench.tasks.fitting import Enrolled
from facebench.tasks.identification.cell import (
    ACCURACY,
    COLUMNS,
    ERROR,
    IdentificationCell,
    open_set_metric,
    rank_metric,
)
from facebench.tasks.identification.metrics import cmc, rank_probes
from facebench.tasks.inputs import Request
from facebench.tasks.recognition import Recognition, failed_references, matched
from facebench.tasks.task import Arrays, Item, Job, Outcome, Work

_MOST_RANKS = 100


class Identification(Recognition):
    name, cell = "identification", IdentificationCell
    METRICS = (ERROR, ACCURACY, TIME)
    FAMILIES = {"rank-5": rank_metric, "dir@0.01": open_set_metric}  # noqa: RUF012
    COLUMNS, IN_EVERY_ROW = COLUMNS, (ERROR,)
    DEFINITIONS = (
        "Each probe is taken for the enrolled person at the least distance. A tie counts "
        "against the true person. Perturbations are applied to probes only, and every "
        "recognizer sees the same ones.",
    )

    def evaluate(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        return matched(work, partial(_trials, work.job))

    def ordered(self, arrays: Arrays) -> Arrays:
        trials = arrays["trials"]
        if (trials["top_people"][:, 0] < 0).all():
            raise PluginError("the distances of every probe are NaN")
        order = np.lexsort((trials["image"], trials["fold"], trials["repeat"]))
        if (np.diff(order) < 0).any():
            arrays = {
                **arrays,
                **{x: arrays[x][order] for x in ("trials", "scores") if x in arrays},
            }
        return {**arrays, **failed_references(arrays)}

    def usual_metrics(self, run: Run[IdentificationCell]) -> list[Metric]:
        cell = next((cell for cell in run.cells if not cell.trials["rank"].all()), None)
        if cell is None:
            return [ERROR]
        # An open set: add the false-alarm rates that its unenrolled probes can resolve.
        strangers = len(distinct(cell.trials["image"][cell.trials["rank"] == 0]))
        return [ERROR, *(self.metric(f"dir@{1 / n}") for n in (10, 100) if n <= strangers)]

    def charts(self, run: Run[IdentificationCell], trends: dict[str, Chart]) -> dict[str, Chart]:
        # One figure a method tells less than a curve, unless that figure was asked for.
        later = {x: trends.pop(x) for x in ["methods"] if x in trends and not run.view.metric}
        return trends | _rank_charts(run) | later

    def listings(self, run: Run[IdentificationCell]) -> dict[str, Callable[[], Listing]]:
        from facebench.tasks.identification.mistakes import confusions, mistakes, people

        tables = {"mistakes": mistakes, "people": people, "confusion": confusions}
        return {name: partial(table, run) for name, table in tables.items()}

    def exhibits(self, run: Run[IdentificationCell]) -> Iterator[Exhibit]:
        from facebench.tasks.identification.mistakes import exhibits

        return exhibits(run)


IDENTIFICATION = Identification()


def _trials(
    job: Job, enrolled: Enrolled, matches: Matches, request: Request, current: Round
) -> Arrays:
    """Only here, after the recognizer has answered, are the probes' labels read."""
    census, people = job.split.census, enrolled.people
    columns = np.full(len(census.people), -1)
    columns[people] = np.arange(len(people))
    mates = columns[census.labels[request.images]]
    trials = rank_probes(matches.distances, mates)
    top = trials["top_people"]
    if nearest := matches.nearest_images:
        for name, person in ("match_image", top[:, 0]), ("mate_image", mates):
            places = np.where(person < 0, -1, nearest(np.maximum(person, 0)))
            trials[name] = np.append(enrolled.images, -1)[places]
    trials["top_people"] = np.append(people, -1)[top]
    trials["image"], trials["repeat"], trials["fold"] = (
        request.images,
        request.repeat,
        current.number,
    )
    if not job.keep_scores:
        return {"trials": trials}
    scores = np.full((len(trials), len(columns)), np.nan)
    scores[:, people] = matches.distances
    return {"trials": trials, "scores": scores}


def _rank_charts(results: Run[IdentificationCell]) -> dict[str, Chart]:
    """CMC curves, and identification against false alarms."""
    cells = [cell for cell in results.cells if cell.trials["rank"].any()]
    if not cells:
        return {}
    view = results.view
    title = chart_title([cell.split.heading() for cell in cells], view)
    names = titles([cell.labels for cell in cells], view.display)
    groups = view.chosen().get("group", [POOLED])
    ranked, open_set = [], []
    for name, cell in zip(names, cells, strict=True):
        census, ranks = cell.split.census, cell.trials["rank"]
        if POOLED not in groups:
            ranks = ranks[census.in_groups(tuple(groups))[cell.trials["image"]]]
        if ranks.any():
            shares = cmc(ranks, len(census.people))[:_MOST_RANKS]
            ranked.append(Series(name, np.arange(1, len(shares) + 1), 100 * shares))
        if curve := cell.open_set_curve():
            open_set.append(Series(name, 100 * curve[0], 100 * curve[1], style="curve"))
    charts = {}
    if open_set:
        x, y = Axis("False alarms (%)"), Axis("Accepted and rightly named (%)", limits=(0, 100))
        charts["open-set"] = Chart(title, x, y, open_set)
    y = Axis("Probes identified within the rank (%)", limits=(None, 100))
    note = "" if POOLED in groups else f"Probes of {', '.join(groups)} only."
    return charts | {"cmc": Chart(title, Axis("Rank"), y, ranked, note)}
