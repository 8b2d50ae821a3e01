from typing import TYPE_CHECKING, Any

from facebench.cli.delivery import delivering

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering("detect")
def command(output: "Output", given: dict[str, Any]) -> None:
    """Compare detectors at finding the marked faces of photographs.

    The metrics are ap, recall@N (with at most N false alarms), recall, false-alarms and time.

    \b
    Examples:
      facebench detect --detector facespace --detector hog --faces course \\
          -d scenes:path=boxes.csv
      facebench detect -d scenes:path=boxes.csv -o curves.png -o report.html
    """
    output.deliver(output.computed("detect", given))
