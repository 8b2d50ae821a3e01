"""The results of `find`: the faces in each photograph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.errors import counted

BOX = ("x", "y", "width", "height")


@dataclass(frozen=True, eq=False)
class Finding:
    image: str
    faces: Array = field(default_factory=lambda: np.empty((0, 5)))  # box and score, best first
    reason: str = ""  # why it has no face, or why it could not be searched
    failed: bool = False
    passed_over: int = 0  # faces other than the one that was cropped
    least: float | None = None  # if it was shrunk, the width of the smallest face looked for
    written: Sequence[Path] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    detector: str
    window: tuple[float, float]
    threshold: float
    photos: Sequence[Finding]

    def rows(self) -> list[dict[str, Any]]:
        """One record for each face: photo by photo, and best first."""
        return [
            {"image": photo.image}
            | dict(zip(BOX, map(round, box), strict=True))
            | {"score": score, "scale": round(self.window[0] / box[2], 4)}
            for photo in self.photos
            for *box, score in photo.faces.tolist()
        ]

    def notes(self) -> list[str]:
        """What the rows do not show."""
        notes = []
        for what, photos in (
            ("No face in", [x for x in self.photos if not len(x.faces) and not x.failed]),
            ("Could not search", [x for x in self.photos if x.failed]),
        ):
            notes += [f"{what} {self._share(photos)}:"] if photos else []
            notes += [f"  {x.reason}" if x.failed else f"  {x.image}: {x.reason}." for x in photos]
        if crowded := [photo for photo in self.photos if photo.passed_over]:
            notes.append(f"More than one face in {self._share(crowded)}. The best was cropped:")
            notes += [f"  {x.image}: {x.passed_over + 1} faces." for x in crowded]
        if widths := [photo.least for photo in self.photos if photo.least]:
            notes.append(
                f"In {counted(len(widths), 'large photo')}, faces narrower than about "
                f"{max(widths):.0f} pixels were not looked for. --min-face sets that width."
            )
        return notes

    def _share(self, photos: Sequence[Finding]) -> str:
        return f"{len(photos):,} of {counted(len(self.photos), 'photo')}"
