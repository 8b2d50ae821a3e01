from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facebench.cli import options
from facebench.cli.commands import run
from facebench.cli.delivery import delivering
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.cli.output import Output
    from facebench.results.base import Results


@delivering
def command(
    output: "Output",
    runs: options.Runs = None,
    threshold: options.Threshold = None,
    plugin: options.Plugins = None,
) -> None:
    """Make a table, plot or report from saved runs or score files, without recomputing.

    \b
    Examples:
      facebench export my-run -o table.tex --name fisher=Ours --decimals 2
      facebench export my-run -o cmc.pdf --plot cmc
      facebench export my-run --only recognizer=fisher -o fisher.bob.csv
    """
    if not runs:
        raise InputError("Name a folder that --save wrote, or a score file.")
    output.deliver(loaded_or_run(output, runs, {"plugin": plugin}))


def loaded_or_run(
    output: "Output", runs: Sequence[Path] | None, experiment: dict[str, Any]
) -> "Results[Any]":
    """The saved runs, if any are named, or else a new run."""
    if not runs:
        return run.identify(output, **experiment)
    from facebench.cli.console import say
    from facebench.workflows.export import gather

    plugin = experiment.pop("plugin", None)
    for flag in experiment:
        raise InputError(
            f"--{flag.replace('_', '-')} is for a new run. To pick from a saved one, "
            "write for example --only recognizer=fisher."
        )
    return gather(runs, output.view, output.metrics, plugin, output.wants_faces, say)
