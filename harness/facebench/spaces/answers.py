"""Who each face is, as records and as pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from facebench.contracts.arrays import Array
from facebench.errors import InputError
from facebench.escaping import harmless
from facebench.images import read_image
from facebench.io.writing import Writer
from facebench.sheets import BLUE, BOX, GREEN, ORANGE, Mark, Tile, marked, save_picture, sheet
from facebench.spaces.blends import MOST_PICTURES
from facebench.spaces.space import FaceSpace

UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Answer:
    image: str
    box: tuple[int, ...] | None  # where in the image, if it was searched
    crop: Array
    ranking: dict[str, float]  # every enrolled person's distance, nearest first
    limit: float  # the greatest distance that is accepted
    claim: str | None = None
    wider_limit: float = -math.inf  # the greatest that is a near miss

    @property
    def accepted(self) -> bool:
        """Whether the claim holds, or else whether the face gets a name."""
        (_, nearest), *others = self.ranking.items()
        if self.claim is not None:
            return self.ranking[self.claim] <= self.limit
        return nearest <= self.limit and not (others and others[0][1] == nearest)

    @property
    def verdict(self) -> str:
        """A name or "unknown"; for a claim, "accepted" or "rejected"."""
        if self.claim is not None:
            return "accepted" if self.accepted else "rejected"
        return next(iter(self.ranking)) if self.accepted else UNKNOWN

    @property
    def probably(self) -> str | None:
        """For an unknown face that only just missed the threshold, the nearest name."""
        near = self.claim is None and replace(self, limit=self.wider_limit).accepted
        return next(iter(self.ranking)) if near and not self.accepted else None

    @property
    def caption(self) -> str:
        return f"probably {self.probably}" if self.probably else self.verdict

    @property
    def colour(self) -> str:
        return GREEN if self.accepted else BLUE if self.probably else ORANGE

    def candidates(self, top: int) -> list[tuple[int, str, float]]:
        """Rank, name and distance of the person who is claimed, or else of the nearest few."""
        ranked = [(rank, *pair) for rank, pair in enumerate(self.ranking.items(), 1)]
        return ranked[:top] if self.claim is None else [x for x in ranked if x[1] == self.claim]


@dataclass(frozen=True, eq=False)
class Answers:
    space: FaceSpace
    threshold: float | None
    faces: Sequence[Answer]
    top: int
    notes: Sequence[str]
    photos: Mapping[str, Path | Array] = field(default_factory=dict)  # those that were searched

    def rows(self) -> list[dict[str, Any]]:
        """One record for each face and candidate."""
        return [
            {"image": face.image}
            | (dict(zip(BOX, face.box, strict=True)) if face.box else {})
            | {"verdict": face.verdict, "rank": rank, "subject": subject, "distance": distance}
            | {"threshold": self.threshold, "probably": face.probably}
            for face in self.faces
            for rank, subject, distance in face.candidates(self.top)
        ]

    def save(self, path: str | Path) -> None:
        """Draw on the photograph if just one was searched, and otherwise draw the sheet."""
        Writer(Path(face.image) for face in self.faces).claim([Path(path)])
        save_picture(
            self.marked(*self.photos) if len(self.photos) == 1 else self.sheet(), Path(path)
        )

    def sheet(self) -> Image.Image:
        """Each face, beside the first enrolled picture of each of its candidates."""
        if len(self.faces) * min(self.top, len(self.space.crops.people)) > MOST_PICTURES:
            raise InputError(f"A sheet holds {MOST_PICTURES:,} candidates. Write a .csv instead.")
        crops = self.space.crops[self.space.crops.enrolled]
        portraits = dict(zip(crops.subjects[::-1], crops.pixels[::-1], strict=True))
        rows = [
            [
                Tile(face.crop, f"{face.image}\n{face.caption}", face.colour),
                *(
                    Tile(portraits[subject], f"{rank}. {subject}\n{distance:.4g}")
                    for rank, subject, distance in face.candidates(self.top)
                ),
            ]
            for face in self.faces
        ]
        return sheet(rows, self.space.method.label)

    def marked(self, name: str) -> Image.Image:
        """One of `photos`, with a labelled box round each face."""
        photo = self.photos[name]
        marks = [
            Mark(
                face.box,
                harmless(face.claim if face.claim and face.accepted else face.caption),
                face.colour,
            )
            for face in self.faces
            if face.box and face.image == name
        ]
        return marked(read_image(photo) if isinstance(photo, Path) else photo, marks)
