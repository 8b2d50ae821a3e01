from typing import TYPE_CHECKING, Any

from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering("run", saved=True)
def command(output: "Output", given: dict[str, Any]) -> None:
    """Show each missed probe beside the wrong match and the right one.

    It takes a saved run, or the options of `run`.

    \b
    Examples:
      facebench mistakes -r euclidean -d deck -o misses.png
      facebench mistakes -r eigen:components=1..23 -d course
      facebench mistakes -r euclidean -d deck --plot people --probe s5/10.pgm -o both.png
      facebench mistakes my-run --all -o report.html
    """
    output.view = {"table": "mistakes", "plot": "mistakes"} | output.view
    output.deliver(output.loaded_or_run(given))
