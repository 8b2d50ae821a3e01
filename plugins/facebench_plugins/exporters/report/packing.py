"""Exhibits as the compact data that the viewer reads: each text and picture is held once."""

import base64
import io
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

from PIL import Image

from facebench.results.displays import Album, Exhibit, Picture
from facebench.sheets import displayable

MOST_EXHIBITS = 20_000
MOST_PICTURE_BYTES = 30_000_000
_MOST_LOSSLESS_PIXELS = 64 * 64


def packed(exhibits: Iterator[Exhibit], images: bool, names: dict[str, str]) -> dict[str, Any]:
    """`names` are the display names of the table, which the menus use too."""
    pack = _Pack(images)
    items = [pack.exhibit(each) for each in islice(exhibits, MOST_EXHIBITS)]
    notes = []
    if next(exhibits, None):
        notes.append(f"Only the first {MOST_EXHIBITS:,} are here, mistakes first.")
    if pack.size >= MOST_PICTURE_BYTES:
        notes.append("The later ones have no pictures, to keep the file small.")
    return {
        "exhibits": items,
        "texts": list(pack.texts),
        "pictures": pack.pictures,
        "albums": pack.albums,
        "note": " ".join(notes),
        "menus": {axis: names.get(axis, axis) for each in items for axis in each[1]},
    }


class _Pack:
    def __init__(self, images: bool) -> None:
        self.texts: dict[str, int] = {}
        self.pictures: list[str] = []
        self.albums: list[Any] = []
        self.size = 0
        self._images = images
        self._pictures: dict[Hashable, int] = {}
        self._albums: dict[Hashable, int] = {}

    def exhibit(self, exhibit: Exhibit) -> list[Any]:
        return [
            self._text(exhibit.title),
            {name: self._text(value) for name, value in exhibit.facets.items()},
            self._text(exhibit.answer or ("right" if exhibit.right else "wrong")),
            [self._picture(picture) for picture in exhibit.pictures],
            [self._text(line) for line in exhibit.lines],
            [self._album(album) for album in exhibit.albums] if self._images else [],
            exhibit.among,
        ]

    def _text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))

    def _album(self, album: Album) -> int:
        if album.key not in self._albums:
            self._albums[album.key] = len(self.albums)
            self.albums.append([album.title, [self._picture(each) for each in album.pictures()]])
        return self._albums[album.key]

    def _picture(self, picture: Picture) -> list[Any]:
        """Its place in `pictures` or -1, its caption, and how it is framed."""
        wanted = self._images and picture.key not in self._pictures
        if wanted and picture.pixels and self.size < MOST_PICTURE_BYTES:
            self._pictures[picture.key] = len(self.pictures)
            self.pictures.append(_data_uri(Image.fromarray(displayable(picture.pixels())), picture))
            self.size += len(self.pictures[-1])
        frame = None if picture.right is None else int(picture.right)
        return [self._pictures.get(picture.key, -1), self._text(picture.caption), frame]


def _data_uri(image: Image.Image, picture: Picture) -> str:
    image.thumbnail((8 * picture.height, picture.height), Image.Resampling.BILINEAR)
    format = "png" if image.width * image.height <= _MOST_LOSSLESS_PIXELS else "jpeg"
    file = io.BytesIO()
    image.save(file, format, quality=75, optimize=True)
    return f"data:image/{format};base64,{base64.b64encode(file.getvalue()).decode()}"
