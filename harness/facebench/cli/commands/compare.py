from typing import TYPE_CHECKING, Any

from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering("run", saved=True)
def command(output: "Output", given: dict[str, Any]) -> None:
    """Test whether methods differ: paired differences, intervals and corrected p-values.

    It takes saved runs and score files, or the options of `run`.

    \b
    Examples:
      facebench compare -r eigen -r fisher -r subspace -d yaleb
      facebench compare before after --metric rank-5
      facebench compare baselines mine.csv --against fisher
    """
    output.view = {"table": "differences", "plot": "methods"} | output.view
    output.deliver(output.loaded_or_run(given))
