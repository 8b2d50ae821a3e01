from typing import TYPE_CHECKING, Annotated

from facebench.cli import options
from facebench.cli import search_options as search
from facebench.cli.delivery import delivering
from facebench.cli.options import option

if TYPE_CHECKING:
    from facebench.cli.output import Output


@delivering
def command(
    output: "Output",
    detector: Annotated[
        list[str] | None,
        option("--detector", value="SPEC", help="A detector. Repeat it to compare."),
    ] = None,
    dataset: options.Datasets = None,
    faces: Annotated[
        list[str] | None,
        option("--faces", value="SPEC", help="The crops to fit on: by default, dome."),
    ] = None,
    perturb: options.Perturb = None,
    scale: search.Scale = None,
    min_face: search.MinFace = None,
    seed: options.Seed = 0,
    plugin: options.Plugins = None,
) -> None:
    """Compare detectors at finding the marked faces of photographs.

    The metrics are ap, recall@N (with at most N false alarms), recall, false-alarms and time.

    \b
    Examples:
      facebench detect --detector facespace --detector hog --faces course \\
          -d scenes:path=boxes.csv
      facebench detect -d scenes:path=boxes.csv -o curves.png -o report.html
    """
    from facebench.cli.console import progress_bar
    from facebench.results.detection.comparison import Detection
    from facebench.workflows.detect import detect

    output.expect(Detection)
    with progress_bar("Photos") as progress:
        results = detect(
            detector,
            dataset,
            faces=faces,
            perturb=perturb,
            scale=scale,
            min_face=min_face,
            seed=seed,
            plugin=plugin,
            progress=progress,
        )
    output.deliver(results)
