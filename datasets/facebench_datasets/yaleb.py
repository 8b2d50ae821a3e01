import re
from dataclasses import dataclass
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.errors import listed
from facebench.images import ImageFiles
from facebench_datasets.lights import SUBSETS
from facebench_datasets.locate import files_under, locate

# The frontal pose under one light. This leaves out the `Ambient` and `.bad` files.
_LIT = re.compile(r"yaleB(\d+)_P00A([+-]\d+)E([+-]\d+)\.\w+$", re.IGNORECASE)
_SOURCE = "It is CroppedYale.zip, of the Extended Yale Face Database B."


@dataclass(frozen=True)
class YaleB(Dataset):
    """Yale B: 64 lights on each person, in five subsets by angle."""

    people: int | None = parameter(None, "the first so many: 10, or up to 38", low=1)
    subjects: tuple[int, ...] | None = parameter(None, "or these, by number, as in 11..39")
    path: Path | None = parameter(None, "its folder, if not in FACEBENCH_DATA")

    def __post_init__(self) -> None:
        if self.people and self.subjects:
            raise ValueError("give people or subjects, not both")

    def load(self) -> Faces:
        folder = locate("yaleb", self.path, _SOURCE)
        shots = {
            name: (int(found[1]), SUBSETS.get((int(found[2]), int(found[3])), 5))
            for name in files_under(folder)
            if (found := _LIT.search(name))
        }
        chosen = self._chosen(sorted({person for person, _ in shots.values()}), folder)
        names = [name for name, (person, _) in shots.items() if person in chosen]
        return Faces(
            images=ImageFiles([folder / name for name in names]),
            subjects=[f"yaleB{shots[name][0]:02}" for name in names],
            groups=[shots[name][1] for name in names],
            names=names,
            title="Yale B",
            group_noun="subset",
            train="1",
        )

    def _chosen(self, present: list[int], folder: Path) -> set[int]:
        if self.subjects:
            # The database has no person 14, so a range may pass over that number.
            if missing := sorted(set(self.subjects) - {*present, 14}):
                raise InputError(f"{folder} has no Yale B subject {listed(missing)}.")
            return set(self.subjects)
        people = self.people or 10
        if people > len(present):
            raise InputError(f"{folder} holds {len(present)} people of Yale B, not {people}.")
        return set(present[:people])
