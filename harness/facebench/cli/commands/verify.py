from typing import TYPE_CHECKING, Annotated, Any

from facebench.cli import options
from facebench.cli.commands import run
from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output

Pairs = Annotated[
    str,
    options.option(
        "--pairs",
        value="WHICH",
        help="all: each probe with every person; previous: with its own and the preceding one; "
        "or an LFW pairs.txt.",
    ),
]


def _verify(
    output: "Output",
    pairs: Pairs = "all",
    threshold: options.Threshold = None,
    **experiment: Any,
) -> None:
    """Compare recognizers at accepting true claims of identity and rejecting false ones.

    \b
    Metrics: eer, auc, fnmr@0.01, total, best-total, accuracy
    Tables:  matrix, thresholds, differences
    Plots:   roc, det, thresholds, sweep, groups, methods, mistakes

    \b
    Examples:
      facebench verify -r eigen:components=6 -d course
      facebench verify -r euclidean --threshold 0..20+1 -o thresholds.png
      facebench verify -r euclidean -d folder:path=lfw --pairs pairs.txt
    """
    from facebench.cli.console import progress_bar
    from facebench.results.verification import Verification
    from facebench.workflows.verify import verify

    output.expect(Verification)
    cache = not experiment.pop("no_cache", False)
    with progress_bar("Cells") as progress:
        results = verify(
            pairs=pairs, threshold=threshold, cache=cache, progress=progress, **experiment
        )
    output.deliver(results)


command = delivering(_verify, like=run.command)
