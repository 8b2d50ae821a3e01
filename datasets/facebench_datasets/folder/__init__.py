"""Your own pictures, in a folder or an archive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from facebench import Dataset, Faces, InputError, parameter
from facebench.images import ImageFiles
from facebench.io.sources import MATRIX_SUFFIXES, Source, open_source
from facebench.tables import Choice
from facebench_datasets.folder.naming import Pattern, Shot, by_subfolder, unwrapped
from facebench_datasets.notes import passed_over

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".list")


@dataclass(frozen=True)
class Folder(Dataset):
    """Your pictures: a sub-folder a person, or named by a pattern or a manifest."""

    path: Path = parameter(help="a folder, a zip or tar archive, or a CSV manifest")
    pattern: str | None = parameter(None, "as in subset{group}/person{subject}_{shot}.png")
    manifest: Path | None = parameter(None, "a CSV of path, subject and perhaps group")
    image: str | None = parameter(None, "the manifest's column of paths")
    subject: str | None = parameter(None, "the manifest's column of people")
    group: str | None = parameter(None, "the manifest's column of groups")

    def __post_init__(self) -> None:
        if sum(map(bool, (self.pattern, self.manifest, self._is_manifest()))) > 1:
            raise ValueError("give a pattern or one manifest, not both")
        if (self.image or self.subject or self.group) and not (
            self.manifest or self._is_manifest()
        ):
            raise ValueError("image, subject and group name the columns of a manifest; give one")
        if self.pattern:
            Pattern(self.pattern)

    def load(self) -> Faces:
        path = Path(self.path)
        if path.suffix.lower() in MATRIX_SUFFIXES:
            raise InputError(f"{path} is a matrix file. Read it with mat:path={path}")
        if self._is_manifest():
            from facebench_datasets.folder.manifest import beside

            faces = beside(path, self._choices(), path.parent)
        else:
            faces = self._within(open_source(path))
        return replace(faces, title=path.resolve().name)

    def _is_manifest(self) -> bool:
        return Path(self.path).suffix.lower() in _MANIFEST_SUFFIXES and not Path(self.path).is_dir()

    def _choices(self) -> dict[str, Choice]:
        return {
            "path": Choice("image", self.image),
            "subject": Choice("subject", self.subject),
            "group": Choice("group", self.group),
        }

    def _within(self, source: Source) -> Faces:
        pictures = source.pictures()
        if not pictures:
            raise InputError(f"{source.path} holds no pictures.")
        if self.manifest:
            from facebench_datasets.folder.manifest import within

            faces = within(Path(self.manifest), self._choices(), source, [*source.names, *pictures])
            reason = "not in the manifest"
        elif self.pattern:
            faces = _faces(source, Pattern(self.pattern).shots(source, pictures))
            reason = "unlike the pattern"
        else:
            faces, reason = _faces(source, by_subfolder(pictures, source.path)), ""
        assert isinstance(faces.images, ImageFiles)
        used = set(faces.images.paths)
        others = [*set(source.names) - set(pictures) - used, *source.clutter]
        notes = [
            *passed_over(set(pictures) - used, "picture", reason),
            *passed_over(others, "file", "hidden, or no picture"),
        ]
        return replace(faces, notes=notes)


def _faces(source: Source, shots: Sequence[Shot]) -> Faces:
    names = [shot.name for shot in shots]
    groups = [shot.group for shot in shots]
    return Faces(
        images=ImageFiles.within(source, names),
        subjects=[shot.subject for shot in shots],
        groups=groups if any(groups) else None,
        names=unwrapped(names),
    )
