from pathlib import Path
from typing import Annotated

from facebench.cli import options
from facebench.cli.options import option


def command(
    output: Annotated[
        Path, option("--output", "-o", value="FOLDER", help="For the crops and their manifest.")
    ],
    pictures: options.Pictures = None,
    dataset: options.OneDataset = None,
    eyes: Annotated[
        Path | None,
        option("--eyes", value="FILE", help="A CSV of path,x1,y1,x2,y2. A person may be the path."),
    ] = None,
    detector: Annotated[
        str | None, option("--detector", value="SPEC", help="Find each face, with no clicks.")
    ] = None,
    click: Annotated[
        bool, option("--click", help="Click the eyes that the CSV lacks, and add them to it.")
    ] = False,
    per_person: Annotated[
        bool, option("--per-person", help="Click one picture for all of a person's.")
    ] = False,
    size: Annotated[str, option("--size", value="WxH", help="The size of a crop.")] = "40x50",
    targets: Annotated[
        str | None, option("--targets", value="X1,Y1,X2,Y2", help="Where the eyes go in a crop.")
    ] = None,
    trust_eyes: Annotated[
        bool, option("--trust-eyes", help="Crop at any tilt and distance between the eyes.")
    ] = False,
    plugin: options.Plugins = None,
) -> None:
    """Crop faces so that all have their eyes in the same place.

    Without --detector or --eyes, a window asks for two clicks on each picture.

    \b
    Examples:
      facebench align photos --detector hog -o aligned
      facebench align photos --eyes eyes.csv -o aligned
      facebench align -d yaleb:path=raw --per-person -o aligned
    """
    from facebench.cli.console import progress_bar, say, show
    from facebench.errors import counted, listed
    from facebench.views.terminal import plain
    from facebench.workflows.align import align

    with progress_bar("Pictures") as progress:
        done = align(
            pictures,
            output=output,
            eyes=eyes,
            detector=detector,
            dataset=dataset,
            size=size,
            targets=targets,
            click=click,
            per_person=per_person,
            trust_eyes=trust_eyes,
            plugin=plugin,
            progress=progress,
        )
    people = counted(len({each.subject for each in done.aligned}), "person", "people")
    places = " and ".join(f"({x:g}, {y:g})" for x, y in done.frame.landmarks.values())
    faces = f"{counted(len(done.aligned), 'picture')} of {people}"
    show(plain(f"Aligned {faces}: {done.frame.size}, eyes at {places}."))
    for original, why in done.refused:
        say(f"Not cropped: {original.name} ({why}).", "yellow")
    if missing := [each.name for each in done.without_eyes]:
        lack = "a face" if detector else "eyes"
        say(f"Not cropped, for lack of {lack} ({len(missing):,}): {listed(missing, 3)}.", "yellow")
    for note in done.notes:
        say(note, "dim")
    say(f"Use them with: -d {done.dataset}")
