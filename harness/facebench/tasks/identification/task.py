"""How identification is evaluated, and what it shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.matching import FeatureTable
from facebench.contracts.recognizers import Matches, Model
from facebench.errors import PluginError, blame
from facebench.linalg import distinct
from facebench.registry.specs import Spec
from facebench.results.displays import Axis, Chart, Exhibit, Listing, Series, chart_title
from facebench.results.entries import POOLED, Metric, panels
from facebench.results.run import COSTS, Run
from facebench.samples.splits import Round
from facebench.tasks.features import Features, is_plain_embedder
from facebench.tasks.fitting import Enrolled
from facebench.tasks.galleries import LargeGallery, by_person
from facebench.tasks.identification import search
from facebench.tasks.identification.cell import (
    ACCURACY,
    COLUMNS,
    ERROR,
    MOST_KEPT_SCORES,
    IdentificationCell,
    open_set_metric,
    rank_metric,
    score_count,
)
from facebench.tasks.identification.metrics import cmc, rank_probes
from facebench.tasks.inputs import Inputs, Request
from facebench.tasks.matching import collected, failed_references, matched, one_by_one
from facebench.tasks.recognition import Recognition
from facebench.tasks.task import Arrays, Item, Job, Outcome, Work
from facebench.tasks.tuning import choices_made

_MOST_RANKS = 100
_MOST_IN_A_MATRIX = 10_000  # A larger gallery is searched in blocks, where the method allows.


class Identification(Recognition):
    name, cell = "identification", IdentificationCell
    METRICS = (ERROR, ACCURACY, *COSTS)
    FAMILIES = {"rank-5": rank_metric, "dir@0.01": open_set_metric, "fnir@0.01": open_set_metric}  # noqa: RUF012
    COLUMNS, IN_EVERY_ROW = COLUMNS, (ERROR,)
    TUNED_FOR = "the fewest errors"
    DEFINITIONS = (
        "Each probe is taken for the enrolled person at the least distance. A tie counts "
        "against the true person. Perturbations are applied to probes only, and every "
        "recognizer sees the same ones.",
        "The error rate is the share of probes that are taken for someone else. A probe's rank is "
        "the place of its true person, from the nearest. A stranger is a probe whose person is not "
        "enrolled, and is not counted in the error rate.",
    )

    def scored(self, work: Work) -> Iterator[tuple[Item, Outcome]]:
        job = work.job
        if job.keep_scores and score_count(job.split) > MOST_KEPT_SCORES:
            work = work._replace(job=(job := replace(job, keep_scores=False)))
        large = max(len(each.fold.enrolled) for each in job.split.rounds) > _MOST_IN_A_MATRIX
        if large and not job.keep_scores and all(_is_searchable(x.method) for x in job.items):
            return collected(work.undivided(), partial(_searched, work))
        return matched(work, partial(_trials, job))

    def loss(self, mated: Array, others: Array, wrong: Array) -> float:
        return float(wrong.mean())

    def ordered(self, arrays: Arrays) -> Arrays:
        arrays = search.completed(arrays) if "candidates" in arrays else arrays
        trials = arrays["trials"]
        if (trials["top_people"][:, 0] < 0).all():
            raise PluginError("the distances of every probe are NaN")
        order = np.lexsort((trials["image"], trials["fold"], trials["repeat"]))
        if (np.diff(order) < 0).any():
            arrays = {
                **arrays,
                **{x: arrays[x][order] for x in ("trials", "scores") if x in arrays},
            }
        return {**arrays, **failed_references(arrays), **choices_made(arrays)}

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
        from facebench.tasks.identification.agreement import agreement
        from facebench.tasks.identification.mistakes import confusions, mistakes, people, strangers

        tables = {"mistakes": mistakes, "people": people, "confusion": confusions}
        tables |= {"strangers": strangers, "agreement": agreement}
        return {name: partial(table, run) for name, table in tables.items()}

    def report_tables(self, run: Run[IdentificationCell]) -> list[str]:
        return ["strangers"] * any(not cell.trials["rank"].all() for cell in run.cells)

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


def _is_searchable(recognizer: Spec) -> bool:
    plugin = recognizer.plugin
    return (
        is_plain_embedder(plugin)
        and not (plugin.learns or plugin.gram_only)
        and plugin.distance in search.METRICS
    )


def _searched(
    work: Work, current: Round, items: Sequence[Item], is_first: bool
) -> Iterator[tuple[Item, Outcome, bool]]:
    """Each worker searches a share of the gallery for all the probes."""
    split, fold, labels = work.job.split, current.fold, work.job.split.census.labels
    inputs = Inputs(work.pipeline, split.templates)
    samples = by_person(fold.enrolled, labels, inputs)

    def scored(spec: Spec, model: Model, features: Features | None, item: Item) -> Arrays:
        assert features
        metric, parts = features.embedder.distance, []
        found: dict[str, Array] = {}
        with blame(spec.label, "distances"):
            gallery = LargeGallery(
                samples, labels[samples], features.reader(inputs, samples), metric
            )
            for repeat in current.repeats:
                if item.perturb or not found:  # Clean probes are the same in every repeat.
                    rows = features.rows(inputs, Request(fold.probes, item.perturb, repeat))
                    engine = search.Search(
                        gallery, FeatureTable.of(rows, metric), labels[fold.probes]
                    )
                    found = engine.found(work.job.share, work.progress_of(item))
                trials, candidates = found["trials"].copy(), found["candidates"].copy()
                trials["image"], trials["repeat"], trials["fold"] = (
                    fold.probes,
                    repeat,
                    current.number,
                )
                candidates["trial"] = search.trial_codes(trials)[candidates["trial"]]
                parts.append(Outcome(found | {"trials": trials, "candidates": candidates}))
        return Outcome.joined(parts).arrays

    return one_by_one(work, inputs, fold, items, is_first, scored)


def _rank_charts(results: Run[IdentificationCell]) -> dict[str, Chart]:
    """CMC curves, and identification against false alarms."""
    cells = [cell for cell in results.cells if cell.trials["rank"].any()]
    if not cells:
        return {}
    view = results.view
    title = chart_title([cell.split.heading() for cell in cells], view)
    places = panels([cell.labels for cell in cells], view.display)
    groups = view.chosen().get("group", [POOLED])
    ranked, open_set = [], []
    for (panel, name), cell in zip(places, cells, strict=True):
        census, ranks = cell.split.census, cell.trials["rank"]
        if POOLED not in groups:
            ranks = ranks[cell.split.within(groups)[cell.trials["image"]]]
        if ranks.any():
            shares = cmc(ranks, len(census.people))[:_MOST_RANKS]
            ranked.append(Series(name, np.arange(1, len(shares) + 1), 100 * shares, panel=panel))
        if curve := cell.open_set_curve():
            open_set.append(
                Series(name, 100 * curve[0], 100 * curve[1], style="curve", panel=panel)
            )
    charts = {}
    if open_set:
        x, y = Axis("False alarms (%)"), Axis("Accepted and rightly named (%)", limits=(0, 100))
        charts["open-set"] = Chart(title, x, y, open_set)
    y = Axis("Probes identified within the rank (%)", limits=(None, 100))
    note = "" if POOLED in groups else f"Probes of {', '.join(groups)} only."
    return charts | {"cmc": Chart(title, Axis("Rank"), y, ranked, note)}
