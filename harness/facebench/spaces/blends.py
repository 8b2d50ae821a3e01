"""Pictures made from points of a face space: reconstructions and morphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from facebench.contracts.abilities import Reconstructs
from facebench.contracts.arrays import Array
from facebench.errors import InputError, blame, counted
from facebench.linalg import flatten
from facebench.sheets import Tile, picture_format, save_picture, sheet
from facebench.spaces.space import FaceSpace

MOST_PICTURES = 1000
_COLUMNS = 11
_FRAME_HEIGHT = 256
_FRAME_MILLISECONDS, _PAUSE_MILLISECONDS = 80, 600


class Codec:
    """Some faces and their features, and the way back from features to pictures."""

    def __init__(self, space: FaceSpace, pictures: Sequence[Array]) -> None:
        if not isinstance(model := space.model, Reconstructs):
            raise space.lacks("reconstruction", "embed() and reconstruct()")
        self._label, self._model = space.label, model
        self.faces = space.prepared([space.as_crop(picture) for picture in pictures])
        with blame(self._label, "embed"):
            self._features = flatten(np.asarray(model.embed(self.faces)))
        self.components = self._features.shape[1]

    def features(self, components: int) -> Array:
        """The first so many of each face."""
        if not 0 <= components <= self.components:
            raise InputError(
                f"{self._label} has {counted(self.components, 'component')} here, "
                f"so -k must be from 0 to {self.components}, not {components}."
            )
        return self._features[:, :components]

    def pictures(self, features: Array) -> Array:
        with blame(self._label, "reconstruct"):
            made = np.asarray(self._model.reconstruct(features), np.float64)
            if not np.isfinite(made).all():
                raise ValueError("it returned NaN or infinite pixels")
            return made.reshape(len(features), *self.faces.shape[1:])


def _shown(pictures: Array, faces: Array) -> Array:
    """On the scale of the faces, and clipped: a stretch would hide a change of brightness."""
    low, high = min(faces.min(), 0), max(faces.max(), 1)
    return ((pictures - low) / (high - low)).clip(0, 1)


def wrapped(tiles: Sequence[Tile], columns: int = _COLUMNS) -> list[Sequence[Tile]]:
    """Rows of nearly equal length."""
    length = -(-len(tiles) // -(-len(tiles) // columns))
    return [tiles[start : start + length] for start in range(0, len(tiles), length)]


@dataclass(frozen=True, eq=False)
class Reconstructions:
    title: str
    names: Sequence[str]
    trained_on: Sequence[bool]  # for each face: if so, its error flatters the space
    components: Sequence[int]
    faces: Array  # (faces, h, w), as the recognizer sees them
    pictures: Array  # (faces, counts of components, h, w)

    @property
    def mse(self) -> Array:
        """(faces, counts of components): the mean squared error, with pixels on 0 to 255."""
        errors = 255 * (self.pictures - self.faces[:, None])
        return np.mean(errors**2, axis=tuple(range(2, errors.ndim)))

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"image": name, "trained_on": seen, "components": k, "mse": mse, "rms": mse**0.5}
            for name, seen, errors in zip(self.names, self.trained_on, self.mse, strict=True)
            for k, mse in zip(self.components, errors.tolist(), strict=True)
        ]

    def sheet(self) -> Image.Image:
        rows = []
        for name, face, made, errors in zip(
            self.names, self.faces, self.pictures, self.mse, strict=True
        ):
            tiles = [
                Tile(_shown(picture, face), f"k = {k}\nMSE {mse:,.1f}")
                for k, picture, mse in zip(self.components, made, errors, strict=True)
            ]
            rows += wrapped([Tile(_shown(face, face), name), *tiles])
        return sheet(rows, self.title)

    def save(self, path: str | Path) -> None:
        save_picture(self.sheet(), Path(path))


@dataclass(frozen=True, eq=False)
class Morph:
    title: str
    names: Sequence[str]
    faces: Array  # the two ends, as the recognizer sees them
    shares: Array  # for each picture, how far it is from the first face to the second
    pictures: Array

    def strip(self) -> Image.Image:
        """The pictures in order, between the two faces."""
        first, last = map(Tile, _shown(self.faces, self.faces), self.names)
        labels = (f"{round(100 * share)}%" for share in self.shares)
        tiles = map(Tile, _shown(self.pictures, self.faces), labels)
        return sheet(wrapped([first, *tiles, last], 15), self.title)

    def save(self, path: str | Path) -> None:
        """A GIF is animated, there and back. Any other picture is the strip."""
        if picture_format(path := Path(path)) != "GIF":
            save_picture(self.strip(), path)
            return
        frames = [
            sheet([[Tile(picture)]], height=_FRAME_HEIGHT)
            for picture in _shown(self.pictures, self.faces)
        ]
        way = [_PAUSE_MILLISECONDS] + [_FRAME_MILLISECONDS] * (len(frames) - 2)
        rest = frames[1:] + frames[-2:0:-1]
        save_picture(frames[0], path, save_all=True, append_images=rest, duration=2 * way, loop=0)
