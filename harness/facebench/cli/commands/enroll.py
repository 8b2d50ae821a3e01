from typing import Annotated

from facebench.cli import options
from facebench.cli.options import option


def command(
    space: options.SpaceArgument,
    pictures: options.Pictures = None,
    name: Annotated[
        str | None, option("--name", value="NAME", help="All the pictures show this person.")
    ] = None,
    name_from: Annotated[
        str | None,
        option("--name-from", value="file|folder", help="Name each person after that."),
    ] = None,
    dataset: options.OneDataset = None,
    train: options.OneTrain = None,
    remove: Annotated[
        list[str] | None, option("--remove", value="NAME", help="Take a person out.")
    ] = None,
    detector: Annotated[
        str | None,
        option("--detector", value="SPEC", help="The pictures are photographs: find each face."),
    ] = None,
    recognizer: options.OneRecognizer = None,
    preprocess: options.OnePreprocess = None,
    size: options.OneSize = None,
    learn_from: Annotated[
        str | None,
        option("--learn-from", value="SPEC", help="Fit on this dataset, not on those enrolled."),
    ] = None,
    false_accepts: Annotated[
        float | None,
        option(
            "--false-accepts", value="SHARE", help="Of strangers, to get a name: at first 0.05."
        ),
    ] = None,
    plugin: options.Plugins = None,
) -> None:
    """Save a face space with its people, or add people to one.

    A folder holds a sub-folder of pictures for each person. Given only the space, it lists them.

    \b
    Examples:
      facebench enroll people.npz crops
      facebench enroll people.npz photos --detector hog
      facebench enroll people.npz new1.png new2.png --name p11
    """
    from facebench.cli.console import progress_bar, say, show
    from facebench.errors import counted, listed
    from facebench.views.terminal import plain
    from facebench.workflows.enroll import enroll

    with progress_bar("Calibrating") as progress:
        done = enroll(
            space,
            pictures,
            dataset=dataset,
            train=train,
            name=name,
            name_from=name_from,
            remove=remove,
            detector=detector,
            recognizer=recognizer,
            preprocess=preprocess,
            size=size,
            learn_from=learn_from,
            false_accepts=false_accepts,
            plugin=plugin,
            progress=progress,
        )
    people = [f"{person} ({count})" for person, count in done.people.items()]
    enrolled = counted(len(people), "person", "people")
    show(plain(done.space.describe(space.name), "bold"))
    show(plain(f"Enrolled, {enrolled}: {listed(people, 12 if done.saved else len(people))}."))
    for line in done.calibration.describe():
        show(plain(line, "yellow" if done.calibration.threshold is None else ""))
    for note in done.notes:
        say(note, "dim")
    if done.saved:
        say(f"Wrote {space}")
