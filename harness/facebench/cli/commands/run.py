from typing import TYPE_CHECKING, Any

from facebench.cli import options
from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output
    from facebench.results.identification import Identification


@delivering
def command(
    output: "Output",
    recognizer: options.Recognizers = None,
    dataset: options.Datasets = None,
    train: options.Trains = None,
    test: options.Test = None,
    size: options.Sizes = None,
    protocol: options.Protocols = None,
    preprocess: options.Preprocess = None,
    perturb: options.Perturb = None,
    seed: options.Seed = 0,
    repeats: options.Repeats = 1,
    plugin: options.Plugins = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = None,
    no_cache: options.NoCache = False,
) -> None:
    """Compare recognizers at identifying people.

    With no options, it compares the four core recognizers on synthetic faces.

    \b
    Metrics: error, accuracy, rank-5, time, dir@0.01 (open set)
    Tables:  matrix, differences, mistakes, people, confusion
    Plots:   sweep, groups, cmc, methods, open-set, mistakes

    \b
    Examples:
      facebench run --recognizer fisher --dataset yaleb --train 1
      facebench run -r eigen:components=9,30 -r subspace -o table.tex
      facebench run -r euclidean --perturb salt-pepper:density=0..1@11 -o noise.png
    """
    output.deliver(identify(**locals()))


def identify(output: "Output", no_cache: bool = False, **experiment: Any) -> "Identification":
    """Run the experiment, keeping what `output` will need."""
    from facebench.cli.console import progress_bar
    from facebench.results.identification import Identification
    from facebench.workflows.run import run

    output.expect(Identification)
    with progress_bar("Cells") as progress:
        return run(
            **experiment,
            keep_scores=output.needs_scores,
            timed="time" in output.metrics,
            cache=not no_cache,
            progress=progress,
        )
