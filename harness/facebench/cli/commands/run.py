from typing import TYPE_CHECKING, Any

from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering("run")
def command(output: "Output", given: dict[str, Any]) -> None:
    """Compare recognizers at identifying people.

    With no options, it compares the four core recognizers on synthetic faces.

    \b
    Metrics: error, accuracy, rank-5, dir@0.01 and fnir@0.01 (open set),
             time, fit-time, probe-time, bytes
    Tables:  matrix, differences, summary, disparity, mistakes, people,
             confusion, strangers, agreement
    Plots:   sweep, groups, summary, by-NAME, cmc, methods, open-set, mistakes, people

    \b
    Examples:
      facebench run --recognizer fisher --dataset yaleb --train 1
      facebench run -r eigen:components=9,30 -r subspace -o table.tex
      facebench run -r euclidean --perturb salt-pepper:density=0..1@11 -o noise.png
      facebench run --plugin submissions/ --against eigen --table agreement
    """
    output.deliver(output.computed("run", given))
