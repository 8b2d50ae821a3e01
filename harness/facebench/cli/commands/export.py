from typing import TYPE_CHECKING, Any

from facebench.cli.delivery import delivering
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering("export", saved=True)
def command(output: "Output", given: dict[str, Any]) -> None:
    """Make a table, plot or report from saved runs or score files, without recomputing.

    \b
    Examples:
      facebench export my-run -o table.tex --name fisher=Ours --decimals 2
      facebench export my-run -o cmc.pdf --plot cmc
      facebench export my-run --only recognizer=fisher -o fisher.bob.csv
    """
    if not given.get("runs"):
        raise InputError("Name a folder that --save wrote, or a score file.")
    output.deliver(output.loaded_or_run(given))
