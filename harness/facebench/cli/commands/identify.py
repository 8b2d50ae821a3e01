from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from facebench.cli import options
from facebench.cli.options import option

if TYPE_CHECKING:
    from facebench.spaces.answers import Answers


def command(
    space: options.SpaceArgument,
    pictures: Annotated[
        list[Path], typer.Argument(metavar="PICTURES...", help="Files or folders.")
    ],
    claim: Annotated[
        str | None, option("--claim", value="NAME", help="Only verify that it is this person.")
    ] = None,
    find: Annotated[
        bool, option("--find", help="The pictures are whole photographs: find the faces first.")
    ] = False,
    threshold: Annotated[
        float | None,
        option("--threshold", value="DISTANCE", help="In place of the calibrated one."),
    ] = None,
    top: Annotated[int, option("--top", value="N", help="List the N nearest people.")] = 3,
    detector: options.OneDetector = None,
    faces: options.OneFaces = None,
    min_face: options.MinFace = None,
    recognizer: options.OneRecognizer = None,
    preprocess: options.OnePreprocess = None,
    format: options.RecordFormat = None,
    output: options.Outputs = None,
    plugin: options.Plugins = None,
) -> None:
    """Name the faces in pictures, by a face space that `enroll` saved.

    \b
    Examples:
      facebench identify people.npz crop.png
      facebench identify people.npz crop.png --claim p01
      facebench identify people.npz group.jpg --find -o named.png
      facebench identify people.npz holiday --find -o named
    """
    from facebench.cli.console import progress_bar, say
    from facebench.cli.records import RecordOutput, show_table
    from facebench.errors import InputError, counted
    from facebench.workflows.identify import identify
    from facebench.workflows.options import listed_pictures

    specs = [detector, faces, recognizer, preprocess]
    folders = [path for path in output or () if path.is_dir() or not path.suffix]
    if len(folders) > 1:
        raise InputError(f"-o names two folders, {folders[0]} and {folders[1]}. Keep one.")
    files = [path for path in output or () if path not in folders]
    delivery = RecordOutput(format, files, [space, *listed_pictures(pictures), specs, plugin])
    with progress_bar("Pictures") as progress:
        answers = identify(
            space,
            pictures,
            claim=claim,
            find=find,
            threshold=threshold,
            top=top,
            detector=detector,
            faces=faces,
            min_face=min_face,
            recognizer=recognizer,
            preprocess=preprocess,
            output=next(iter(folders), None),
            plugin=plugin,
            progress=progress,
        )

    def table() -> None:
        limit = "none" if answers.threshold is None else f"{answers.threshold:.4g}"
        title = f"{space.name}: {answers.space.method.label}, threshold {limit}"
        if answers.faces:
            show_table(title, ["Face", "Verdict", ">Rank", "Person", ">Distance"], _cells(answers))

    for note in answers.notes:
        say(note, "yellow")
    delivery.deliver(answers.rows(), table, answers.save)
    for folder in folders:
        say(f"Wrote {counted(len(answers.photos), 'picture')} to {folder}")


def _cells(answers: "Answers") -> Iterator[list[object]]:
    for face in answers.faces:
        place = f" at {face.box[0]},{face.box[1]}" if face.box else ""
        lead = [face.image + place, face.caption]
        for rank, subject, distance in face.candidates(answers.top):
            yield [*lead, rank, subject, f"{distance:#.4g}".rstrip(".")]
            lead = ["", ""]
