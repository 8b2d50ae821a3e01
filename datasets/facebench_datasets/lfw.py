import hashlib
from dataclasses import dataclass
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.contracts.datasets import Origin
from facebench.images import ImageFiles
from facebench.io.files import cache_folder
from facebench.io.sources import Source, open_source, refuse_stand_in
from facebench.io.writing import atomically
from facebench_datasets.folder.naming import Pattern
from facebench_datasets.locate import locate
from facebench_datasets.notes import passed_over

_PHOTOS = 13_233
_PAIRS = ("pairs.txt", "pairs.csv")  # The second is Kaggle's.
_PAIRS_URL = "https://ndownloader.figshare.com/files/5976006"
_PAIRS_SHA256 = "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592"


@dataclass(frozen=True)
class Lfw(Dataset):
    """Labeled Faces in the Wild: news photographs, and 6,000 pairs in ten folds."""

    path: Path | None = parameter(None, "the folder or archive of any edition, if not installed")

    origin = Origin(
        url="https://ndownloader.figshare.com/files/5976018",
        sha256="055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
        terms="These are news photographs, gathered for research. Their owners keep the copyright.",
        citation="G. B. Huang, M. Ramesh, T. Berg and E. Learned-Miller, Labeled Faces in the "
        "Wild: a database for studying face recognition in unconstrained environments, University "
        "of Massachusetts, Amherst, Technical Report 07-49, 2007.",
        beside=(("pairs.txt", _PAIRS_URL, _PAIRS_SHA256),),
        misfiled=True,
    )

    def load(self) -> Faces:
        source = open_source(locate("lfw", self.path))
        pictures = source.pictures()
        photos = _photos(source, pictures)
        files, pairs = list(photos.values()), _pairs(source)
        notes = passed_over(set(pictures) - set(files), "picture", "not named as LFW's are")
        if len(files) < _PHOTOS:
            notes.append(f"This copy has {len(files):,} of LFW's {_PHOTOS:,} photographs")
        if not pairs:
            notes.append(
                f"This copy lacks LFW's pairs. Save {_PAIRS_URL} in or beside it as pairs.txt, "
                "or name that file with --pairs"
            )
        return Faces(
            images=ImageFiles.within(source, files),
            subjects=[photo.partition("/")[0] for photo in photos],
            names=["/".join(file.split("/")[-2:]) for file in files],
            title="LFW",
            notes=notes,
            pairs=pairs,
        )


def _photos(source: Source, pictures: list[str]) -> dict[str, str]:
    """The file of each photograph, by its Name/Name_0001."""
    pattern = Pattern("{subject}/{subject}_{shot:d}.*")
    photos: dict[str, str] = {}
    for file in filter(pattern.match, pictures):
        photo = "/".join(file.rpartition(".")[0].split("/")[-2:])
        if photos.setdefault(photo, file) != file:
            raise InputError(
                f"{source.path} holds two editions of LFW: it has {photos[photo]} and {file}. "
                "Name a folder that holds one, as in lfw:path=FOLDER."
            )
    if not photos:
        raise InputError(
            f"{source.path} holds no pictures named like Al_Gore/Al_Gore_0001.jpg, as LFW's are."
        )
    return photos


def _pairs(source: Source) -> Path | None:
    """The outermost file of pairs in the copy, or else one beside it."""
    inside = [name for each in _PAIRS for name in source.names if f"/{name}".endswith(f"/{each}")]
    if not inside:
        beside = (source.path.resolve().parent / name for name in _PAIRS)
        path = next(filter(Path.is_file, beside), None)
    else:
        name = min(inside, key=lambda name: name.count("/"))
        path = source.path / name if source.path.is_dir() else _unpacked(source, name)
    if path:
        refuse_stand_in(path)
    return path


def _unpacked(archive: Source, name: str) -> Path:
    """A member as a file, which outlasts the run because saved results may name it."""
    content = archive.read(name)
    path = cache_folder() / "lfw" / hashlib.sha256(content).hexdigest()[:16] / Path(name).name
    with atomically(path) as file:
        file.write(content)
    return path
