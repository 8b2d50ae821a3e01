"""The mistakes as one picture."""

import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from facebench import InputError, Results
from facebench.escaping import harmless
from facebench.linalg import blocks
from facebench.results.displays import Exhibit
from facebench.sheets import Tile, encoded, font, sheet

MOST_EXHIBITS = 300
_FRAMES = {True: "#0072b2", False: "#d55e00", None: None}
_MOST_CELLS_SHOWN_EACH = 6
_ALBUM_HEIGHT, _ALBUM_COLUMNS, _MOST_ROWS = 112, 12, 12
_TALLEST_FACE = 200  # Anything taller is a scene, and gets a row to itself.


def _wanted(results: Results[Any], format: str) -> Iterator[Exhibit]:
    view = results.view
    if format == "svg" or view.no_images:
        raise InputError("The mistakes are photographs: write .png or .pdf, without --no-images.")
    wanted = (each for each in results.exhibits() if view.all or view.probe or not each.right)
    if view.probe:
        named = [x for x in wanted if f"/{x.title}".endswith(f"/{view.probe}")]
        if not named:
            raise InputError(f"No probe of this run is named {view.probe}.")
        wanted = (each for each in named)
    for each in wanted:
        if any(picture.pixels is None for picture in each.pictures):
            raise InputError(
                "The picture of the mistakes needs the run's images, which are not here."
            )
        yield each


def both_people(results: Results[Any], format: str) -> bytes:
    """For the first few mistakes: the probe, then every image of its person and of the other."""
    rows: list[list[Tile]] = []
    wanted = _each_probe_once(_wanted(results, format))
    for exhibit in wanted:
        rows.append(_tiles(exhibit, _ALBUM_HEIGHT))
        for album in exhibit.albums:
            tiles = [Tile(x.pixels(), x.caption) for x in album.pictures() if x.pixels]
            rows += [tiles[part] for part in blocks(len(tiles), _ALBUM_COLUMNS)]
        if len(rows) >= _MOST_ROWS:
            break
    title = "Each mistake, with all images of both people" if rows else "No mistakes"
    title += ": the first ones" * bool(next(wanted, None))
    return _encoded(sheet(rows, results.view.caption or title, _ALBUM_HEIGHT), format)


def lineup(results: Results[Any], format: str) -> bytes:
    view, wanted = results.view, _wanted(results, format)
    if len(results.cells) > _MOST_CELLS_SHOWN_EACH:
        wanted = _each_probe_once(wanted)
    exhibits = list(islice(wanted, MOST_EXHIBITS))
    pictures = [picture for each in exhibits for picture in each.pictures]
    title = view.caption or (
        "Probes" if view.all or view.probe else "Mistakes" if exhibits else "No mistakes"
    )
    if next(wanted, None):
        title += f": the first {MOST_EXHIBITS}"
    height = max((picture.height for picture in pictures), default=112)
    groups = [_tiles(each, height) for each in exhibits]
    across = 1 if len(groups) <= 6 or height > _TALLEST_FACE else 2 if len(groups) <= 24 else 3
    width = max(map(len, groups), default=0)
    groups = [(group + [_text_tile("", height)] * width)[:width] for group in groups]
    rows = [
        [tile for group in groups[start : start + across] for tile in group]
        for start in range(0, len(groups), across)
    ]
    return _encoded(sheet(rows, title, height), format)


def _encoded(picture: Image.Image, format: str) -> bytes:
    undated: dict[str, Any] = (
        {"creationDate": None, "modDate": None, "quality": 95} if format == "pdf" else {}
    )
    return encoded(picture, format, **undated)


def _each_probe_once(exhibits: Iterator[Exhibit]) -> Iterator[Exhibit]:
    seen = set()
    for exhibit in exhibits:
        if (probe := (exhibit.facets.get("dataset"), exhibit.title)) not in seen:
            seen.add(probe)
            yield exhibit


def _tiles(exhibit: Exhibit, height: int) -> list[Tile]:
    tiles = [Tile(x.pixels(), x.caption, _FRAMES[x.right]) for x in exhibit.pictures if x.pixels]
    if height > _TALLEST_FACE:
        return tiles
    return [*tiles, _text_tile("\n".join(exhibit.lines), height)]


def _text_tile(text: str, height: int) -> Tile:
    """A list, such as the five nearest people, gets a line for each item."""
    items = harmless(text).replace(": ", ":\n").replace(", ", "\n").splitlines()
    lines = [line for item in items for line in textwrap.wrap(item, 24)]
    width = max((font(11).getlength(line) for line in lines), default=0)
    image = Image.new("L", (int(width) + 2, height), "white")
    ImageDraw.Draw(image).multiline_text((0, 0), "\n".join(lines), "black", font(11))
    return Tile(np.asarray(image))
