from typing import TYPE_CHECKING, Any

from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering("verify")
def command(output: "Output", given: dict[str, Any]) -> None:
    """Compare recognizers at accepting true claims of identity and rejecting false ones.

    \b
    Metrics: eer, auc, tar@0.001, fnmr@0.01, total, best-total, accuracy,
             time, fit-time, probe-time, bytes
    Tables:  matrix, thresholds, differences, summary, disparity
    Plots:   roc, det, thresholds, wrong-decisions, sweep, groups, summary,
             by-NAME, methods, mistakes, people

    \b
    Examples:
      facebench verify -r eigen:components=6 -d course
      facebench verify -r euclidean --threshold 0..20+1 -o thresholds.png
      facebench verify -r euclidean -d folder:path=lfw --pairs pairs.txt
      facebench verify -r embeddings:path=mine.npz -d folder:path=list.csv --pairs images
    """
    output.deliver(output.computed("verify", given))
