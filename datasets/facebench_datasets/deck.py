import re
from dataclasses import dataclass, replace
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.contracts.datasets import Origin
from facebench.images import ImageFiles, fingerprint, stored_form
from facebench.io.files import natural_key
from facebench.io.sources import MATRIX_SUFFIXES, open_source
from facebench_datasets.genuine import Copy, one_file_each, real_fingerprints
from facebench_datasets.locate import locate
from facebench_datasets.notes import passed_over

# s1/1.pgm, however the folder and the file have been renamed around their numbers.
_SHOT = re.compile(r"(?:^|/)[^/\d]*(\d+)[^/\d]*/[^/\d]*(\d+)[^/\d]*(?:\.\w+)?$")


@dataclass(frozen=True)
class Deck(Dataset):
    """The ORL set: ten images each of 40 people."""

    path: Path | None = parameter(None, "its folder, archive or deck.mat, if not installed")
    check: bool = parameter(True, "false runs on a damaged copy, and marks the results")

    origin = Origin(
        url="https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip",
        sha256="509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
        terms="When you use these images, give credit to AT&T Laboratories Cambridge.",
        citation="F. Samaria and A. Harter, Parameterisation of a stochastic model for human face "
        "identification, 2nd IEEE Workshop on Applications of Computer Vision, 1994.",
    )

    def load(self) -> Faces:
        place = locate("deck", self.path)
        packed = place.suffix.lower() in MATRIX_SUFFIXES
        faces = self._from_matrix(place) if packed else self._from_files(place)
        return replace(faces, title="ORL deck", train="9")

    def _from_files(self, place: Path) -> Faces:
        source = open_source(place)
        pictures = source.pictures()
        shots = sorted(
            (int(x[1]), int(x[2]), name) for name in pictures if (x := _SHOT.search(name))
        )
        if not shots:
            raise InputError(f"{place} holds no images named like s1/1.pgm, as the ORL set's are.")
        files = one_file_each([(f"s{person}/{shot}", name) for person, shot, name in shots], source)
        copy = Copy("deck", source, files, real_fingerprints("deck"), self.check)
        names = list(files.values())
        return Faces(
            images=ImageFiles.within(source, names, strict=False),
            subjects=list(map(_person, files)),
            names=names,
            notes=passed_over(set(pictures) - set(names), "picture", "not named like s1/1.pgm"),
            check=copy.check,
        )

    def _from_matrix(self, place: Path) -> Faces:
        from facebench_datasets.mat import Mat

        stored = Mat(place, per_person=10).unpack()
        images = [image.T if image.shape == (92, 112) else image for image in stored.images]
        real = real_fingerprints("deck")
        by_print = {each: key for key, each in real.items()}
        keys = [by_print.get(fingerprint(stored_form(image, "deck")), "") for image in images]
        # The real pictures say who they are, in whatever order the file has them.
        people = set(zip(stored.subjects, map(_person, keys), strict=True))
        if sorted(keys) != sorted(real) or (stored.labelled and len(people) != 40):
            order = list(dict.fromkeys(stored.subjects))
            keys = [
                f"s{order.index(person) + 1}/{stored.subjects[: at + 1].count(person)}"
                for at, person in enumerate(stored.subjects)
            ]
        by_key = dict(zip(keys, images, strict=True))
        keys.sort(key=natural_key)
        return Faces(
            images=[by_key[key] for key in keys],
            subjects=list(map(_person, keys)),
            names=keys,
            check=Copy("deck", place, {key: key for key in keys}, real, self.check).check,
        )


def _person(key: str) -> str:
    return key.partition("/")[0]
