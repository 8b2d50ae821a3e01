import re
from dataclasses import dataclass, replace
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.contracts.datasets import Origin
from facebench.errors import listed
from facebench.images import ImageFiles
from facebench.io.sources import PICTURE_SUFFIXES, Source, open_source
from facebench_datasets.genuine import Copy, one_file_each, real_fingerprints
from facebench_datasets.lights import SUBSETS, light_attributes
from facebench_datasets.locate import locate

# The frontal pose under one light. This leaves out other poses, and `Ambient` and `.bad` files.
_LIT = re.compile(r"yaleB(\d\d_P00A[+-]\d{3}E[+-]\d\d)[^./]*(?:\.(\w+))?$", re.IGNORECASE)
_SUBSETS = {f"A{azimuth:+04}E{elevation:+03}": n for (azimuth, elevation), n in SUBSETS.items()}
_PEOPLE = [number for number in range(1, 40) if number != 14]
_RAW_SHAPE = (480, 640)


@dataclass(frozen=True)
class YaleB(Dataset):
    """Yale B: 64 lights on each person, in five subsets by angle."""

    people: int | None = parameter(None, "the first so many: 10, or up to 38", low=1, high=38)
    subjects: tuple[int, ...] | None = parameter(None, "or these, by number, as in 11..39")
    path: Path | None = parameter(None, "its folder or archive, if not installed")
    check: bool = parameter(True, "false runs on a damaged copy, and marks the results")

    origin = Origin(
        url="https://web.archive.org/web/20220127084451id_/"
        "http://vision.ucsd.edu/extyaleb/CroppedYaleBZip/CroppedYale.zip",
        sha256="8bbabf3836d077d60626c9ee3c54c2d2851a8d2c15c8b7e13b9bc162e86ea573",
        terms="Free for research, with citation. It may not be passed on inside another database.",
        citation="A. Georghiades, P. Belhumeur and D. Kriegman, From few to many: illumination "
        "cone models for face recognition under variable lighting and pose, IEEE TPAMI, 2001. "
        "K.-C. Lee, J. Ho and D. Kriegman, Acquiring linear subspaces for face recognition under "
        "variable lighting, IEEE TPAMI, 2005.",
    )

    def __post_init__(self) -> None:
        if self.people and self.subjects:
            raise ValueError("give people or subjects, not both")

    def load(self) -> Faces:
        source = open_source(locate("yaleb", self.path))
        shots = _shots(source)
        raw = source.image(shots[0][1], strict=False).shape[:2] == _RAW_SHAPE
        chosen = {f"yaleB{person:02}" for person in self._chosen(_people(shots), raw, source.path)}
        files = one_file_each([shot for shot in shots if shot[0][:7] in chosen], source)
        real = {key: each for key, each in real_fingerprints("yaleb").items() if key[:7] in chosen}
        copy = Copy("yaleb", source, files, real, self.check)
        names = list(files.values())
        return Faces(
            images=ImageFiles.within(source, names, strict=raw and self.check),
            subjects=[key[:7] for key in files],
            groups=[_SUBSETS.get(key[11:], 5) for key in files],
            names=names,
            attributes=light_attributes([(int(key[12:16]), int(key[17:])) for key in files]),
            title="Yale B, uncropped" if raw else "Yale B",
            group_noun="subset",
            train="1",
            notes=_raw_notes(len(files), len(chosen)) if raw else (),
            check=None if raw else copy.check,
        )

    def entire(self) -> "YaleB":
        if self.people or self.subjects:
            return self
        return replace(
            self, subjects=tuple(_people(_shots(open_source(locate("yaleb", self.path)))))
        )

    def _chosen(self, present: list[int], raw: bool, place: Path) -> list[int]:
        if self.subjects:
            # The database has no person 14, so a range may pass over that number.
            wanted = [person for person in self.subjects if person != 14]
        else:
            # The raw edition is published in two parts: people 1 to 10, and 11 to 39.
            count = self.people or 10
            wanted = (present if (raw or not self.check) and present[count - 1 :] else _PEOPLE)[
                :count
            ]
        missing = [person for person in wanted if person not in present]
        if not wanted or (missing and (self.check or missing == wanted)):
            raise InputError(
                f"{place} has no Yale B subject {listed(missing or [14])}. "
                f"It has {listed(present, 40)}: choose among them with subjects=."
            )
        return wanted


def _shots(source: Source) -> list[tuple[str, str]]:
    """Keys such as yaleB01_P00A+000E+00, and their files. Keys sort into natural order as text."""
    shots = [
        (f"yaleB{found[1].upper()}", name)
        for name in source.names
        if (found := _LIT.search(name)) and (not found[2] or found[2].lower() in PICTURE_SUFFIXES)
    ]
    if not shots:
        raise InputError(
            f"{source.path} holds no images named like yaleB01_P00A+000E+00.pgm, as Yale B's are."
        )
    return sorted(shots)


def _people(shots: list[tuple[str, str]]) -> list[int]:
    return sorted(map(int, {key[5:7] for key, _ in shots}))


def _raw_notes(images: int, people: int) -> list[str]:
    note = "The raw edition's frontal pose, background included; its pixels are not checked"
    absent = len(SUBSETS) * people - images
    return [note, f"{absent:,} of its images are missing"] if absent > 0 else [note]
