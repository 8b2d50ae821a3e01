import re
from dataclasses import dataclass
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.errors import listed
from facebench.images import ImageFiles
from facebench_datasets.locate import files_under, locate

_CROP = re.compile(r"(?:^|/)([^/]+)/[^/]*?(\d+)\D*\.(?:tga|png|jpe?g|bmp|p[gp]m|gif|tiff?)$", re.I)
_NEUTRAL = re.compile(r"neutral|(?:non?|not|un)[-_ ]?smil", re.IGNORECASE)
_SOURCE = "It is a class's own set: two folders of face crops, numbered by person."


@dataclass(frozen=True)
class Course(Dataset):
    """A class's crops: a neutral and another face of each person."""

    path: Path | None = parameter(None, "a folder with two folders of numbered crops")

    def load(self) -> Faces:
        root = locate("course", self.path, _SOURCE)
        crops = {
            name: (found[1], int(found[2]))
            for name in files_under(root)
            if (found := _CROP.search(name)) and not found[1].lower().startswith("group")
        }
        folders = sorted({folder for folder, _ in crops.values()})
        if len(folders) != 2:
            raise InputError(
                f"{root} must hold two folders of numbered crops, such as neutral/07.tga and "
                f"smiling/s07.tga. It has: {listed(folders) or 'none'}."
            )
        return Faces(
            images=ImageFiles([root / name for name in crops]),
            subjects=[f"{person:02}" for _, person in crops.values()],
            groups=[folder for folder, _ in crops.values()],
            names=list(crops),
            title="Course set",
            train=next(filter(_NEUTRAL.search, folders), folders[0]),
            size=(25, 25),
        )
