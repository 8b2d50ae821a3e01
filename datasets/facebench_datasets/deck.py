import re
from dataclasses import dataclass
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.images import ImageFiles
from facebench_datasets.locate import files_under, locate

_SHOT = re.compile(r"(?:^|/)(s\d+)/\d+\.\w+$", re.IGNORECASE)
_SOURCE = "It is att_faces.zip, the ORL database of AT&T Laboratories Cambridge."


@dataclass(frozen=True)
class Deck(Dataset):
    """The ORL set: ten images each of 40 people."""

    path: Path | None = parameter(None, "its folder, if not in FACEBENCH_DATA")

    def load(self) -> Faces:
        folder = locate("deck", self.path, _SOURCE)
        shots = {name: found[1] for name in files_under(folder) if (found := _SHOT.search(name))}
        if not shots:
            raise InputError(f"{folder} holds no images named like s1/1.pgm. {_SOURCE}")
        return Faces(
            images=ImageFiles([folder / name for name in shots]),
            subjects=list(shots.values()),
            names=list(shots),
            title="ORL deck",
            train="9",
        )
