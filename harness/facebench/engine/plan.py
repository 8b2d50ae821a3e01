"""From the options of a run to its cells."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from facebench.contracts.parameters import Size
from facebench.contracts.protocols import Census, Training
from facebench.engine.loading import Loaded, load
from facebench.engine.splits import make_split, trainings
from facebench.errors import InputError, PluginError
from facebench.registry.specs import Chain, Spec, chain_label
from facebench.results.identification import Split

MOST_CELLS = 100_000


@dataclass(frozen=True)
class Experiment:
    """The alternatives on each axis. Their product is the cells."""

    datasets: Sequence[Spec]
    sizes: Sequence[Size | None]
    protocols: Sequence[Spec]
    trains: Sequence[str | None]
    preprocess: Sequence[Chain]
    perturb: Sequence[Chain]
    recognizers: Sequence[Spec]
    test: str | None = None
    seed: int = 0
    repeats: int = 1
    keep_scores: bool = False
    timed: bool = False  # Each cell runs alone, sharing nothing, so that its time is its own.


@dataclass(frozen=True, eq=False)
class PlannedCell:
    labels: dict[str, str]
    data: Loaded
    split: Split
    preprocess: Chain
    perturb: Chain
    recognizer: Spec
    failure: str = ""  # if the dataset's or the protocol's plugin failed

    @property
    def specs(self) -> tuple[Spec, ...]:
        """The plugins that the cell passes through, in order."""
        return (*self.perturb, *self.preprocess, self.recognizer)


def plan_cells(experiment: Experiment) -> list[PlannedCell]:
    """Load and split every dataset, so that bad input is refused before any cell is run."""
    cells = list(itertools.islice(_cells(experiment), MOST_CELLS + 1))
    if len(cells) > MOST_CELLS:
        raise InputError(f"The options give more than {MOST_CELLS:,} cells, which is the limit.")
    return cells


def _cells(experiment: Experiment) -> Iterator[PlannedCell]:
    for setting, forms, split, failure in _settings(experiment):
        for preprocess, perturb, recognizer in itertools.product(
            experiment.preprocess, experiment.perturb, experiment.recognizers
        ):
            labels = setting | {
                "preprocess": chain_label(preprocess),
                "perturb": chain_label(perturb),
                "recognizer": recognizer.label,
            }
            data = forms[bool(recognizer.plugin.colour)]
            yield PlannedCell(labels, data, split, preprocess, perturb, recognizer, failure)


def _settings(
    experiment: Experiment,
) -> Iterator[tuple[dict[str, str], dict[bool, Loaded], Split, str]]:
    """Each set of probes: its labels, its pixels in grey or colour, its split, and any failure."""
    colours = sorted({bool(spec.plugin.colour) for spec in experiment.recognizers})
    as_listed = hasattr(experiment.protocols[0].plugin, "as_listed")
    drawn = experiment.test, experiment.seed, experiment.repeats
    for dataset, size in itertools.product(experiment.datasets, experiment.sizes):
        unloaded = ""
        try:
            forms = dict(zip(colours, load(dataset, size, colours, as_listed), strict=True))
        except PluginError as error:
            forms, unloaded = dict.fromkeys(colours, _no_images(dataset)), str(error)
        data = forms[colours[0]]
        for protocol, train in itertools.product(experiment.protocols, experiment.trains):
            chosen = [(train or "", Training())] if unloaded else trainings(train, data, protocol)
            for label, training in chosen:
                split, failure = Split(data.census, (), "nothing", ()), unloaded
                try:
                    split = (
                        split if unloaded else make_split(data.census, protocol, training, *drawn)
                    )
                except PluginError as error:
                    failure = str(error)
                labels = {
                    "dataset": dataset.label,
                    "size": data.census.size,
                    "protocol": protocol.label,
                    "train": label,
                }
                yield labels, forms, split, failure


def _no_images(dataset: Spec) -> Loaded:
    """Stands in for a dataset whose plugin failed, so that its cells still have their rows."""
    none = np.zeros(0, np.int32)
    census = Census((), none, (), none, (), none, size="0x0", title=dataset.label)
    return Loaded(census, np.zeros((0, 0, 0), np.uint8), None)
