from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from facebench.cli import options
from facebench.cli.options import option


def command(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTOS...", help="Files or folders.")],
    mark: Annotated[
        int | None, option("--mark", value="N", help="The best N, whatever their scores.")
    ] = None,
    threshold: Annotated[
        float | None, option("--threshold", value="SCORE", help="In place of the calibrated one.")
    ] = None,
    crop: Annotated[
        bool, option("--crop", help="Cut out the best face of each photo, or the best --mark N.")
    ] = False,
    size: Annotated[str | None, option("--size", value="WxH", help="Resize the crops.")] = None,
    output: Annotated[
        list[Path] | None,
        option("--output", "-o", value="PATH", help="A picture, a folder for many, .csv or .json."),
    ] = None,
    heatmap: Annotated[
        Path | None,
        option("--heatmap", value="PATH", help="Draw the likelihood of a face centre there."),
    ] = None,
    detector: options.OneDetector = None,
    faces: options.OneFaces = None,
    scale: options.Scale = None,
    min_face: options.MinFace = None,
    format: options.RecordFormat = None,
    plugin: options.Plugins = None,
) -> None:
    """Find the faces in photographs, and mark them or cut them out.

    \b
    Examples:
      facebench find photo.jpg -o marked.png --heatmap heat.png
      facebench find photo.jpg --mark 4 --scale 0.45..0.55+0.01
      facebench find photos --crop -o crops
    """
    from facebench.cli.console import progress_bar, say, show
    from facebench.cli.records import RecordOutput, show_table
    from facebench.errors import counted, listed
    from facebench.views.terminal import plain
    from facebench.workflows.find import find
    from facebench.workflows.options import listed_pictures

    records = [path for path in output or () if path.suffix.lower() in (".csv", ".json")]
    columns = ("image", "x", "y", "width", "height", "score", "scale")
    inputs = [*listed_pictures(photos), detector, faces, plugin] if records else []
    delivery = RecordOutput(format, records, inputs, columns=columns)
    stale: list[Path] = []
    with progress_bar("Photos") as progress:
        found = find(
            photos,
            detector=detector,
            faces=faces,
            scale=scale,
            min_face=min_face,
            mark=mark,
            threshold=threshold,
            crop=crop,
            size=size,
            output=[path for path in output or () if path not in records],
            heatmap=heatmap,
            plugin=plugin,
            progress=progress,
            removed=stale.extend,
        )
    rows = found.rows()

    def table() -> None:
        rule = f"the best {mark}" if mark else f"threshold {found.threshold:.3g}"
        alone = len(found.photos) == 1
        where = found.photos[0].image if alone else counted(len(found.photos), "photo")
        title = f"{counted(len(rows), 'face')} in {where} ({found.detector}, {rule})"
        headings = ["Photo", ">#", ">x", ">y", ">Width", ">Height", ">Scale", ">Score"]
        if rows:
            show_table(title, headings[alone:], (cells[alone:] for cells in _cells(rows)))
        else:
            show(plain(title, "bold"))

    delivery.deliver(rows, table, lambda path: None)
    for note in found.notes():
        say(note, "yellow")
    written = [path for photo in found.photos for path in photo.written]
    for path in written if len(written) <= 5 else [f"{len(written):,} pictures, as {written[0]}"]:
        say(f"Wrote {path}")
    if stale:
        say(f"Removed {counted(len(stale), 'picture')} of an earlier run: {listed(stale, 3)}.")
    if any(photo.failed for photo in found.photos):
        raise typer.Exit(1)


def _cells(rows: list[dict[str, Any]]) -> Iterator[list[object]]:
    for image, faces in groupby(rows, lambda row: row["image"]):
        for rank, row in enumerate(faces, 1):
            box = [row[side] for side in ("x", "y", "width", "height")]
            yield [image * (rank == 1), rank, *box, f"{row['scale']:.3f}", f"{row['score']:.3f}"]
