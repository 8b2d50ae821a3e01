"""Writing aligned crops as a dataset: a folder for each person, and a manifest."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from facebench.alignment.eyes import Original
from facebench.errors import InputError
from facebench.files import atomically, write_file
from facebench.tables import Table

MANIFEST, CLICKS = "manifest.csv", "eyes.csv"
_PICTURE_EXTENSION = re.compile(r"\.(?:p[bgnp]m|png|jpe?g|tga|bmp|gif|tiff?|webp|hei[cf])$", re.I)


class CropFolder:
    """Making one refuses any folder in which something but `align`'s own crops could be lost."""

    def __init__(self, path: Path, inputs: Sequence[Path], eyes: Path) -> None:
        self.path, self.manifest = path, path / MANIFEST
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Name a folder with -o.")
        place = path.resolve()
        for given in inputs:
            if place.is_relative_to(given.resolve()) or given.resolve().is_relative_to(place):
                raise InputError(
                    f"{path} would mix crops with {given}. Name another folder with -o."
                )
        self._earlier = self._earlier_crops()
        ours = self._earlier | {file.resolve() for file in (eyes, self.manifest, path / CLICKS)}
        files = (file for file in path.rglob("*") if file.is_file())
        if other := next((x for x in files if x.resolve() not in ours and x.name[0] != "."), None):
            raise self._not_ours(other)

    def write(self, crops: Sequence[tuple[Original, bytes]]) -> int:
        """Replace the dataset. Returns how many crops of an earlier run were removed."""
        originals = [original for original, _ in crops]
        names = _file_names(originals)
        columns = ["path", "subject", "group", "original"]
        if not any(each.group for each in originals):
            columns.remove("group")
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for name, each in zip(names, originals, strict=True):
            writer.writerow({"path": name, "original": each.name} | each._asdict())
        # In this order, the manifest lists every crop that is there, even after an interruption.
        stale = self._earlier - {(self.path / name).resolve() for name in names}
        for file in stale:
            file.unlink(missing_ok=True)
        write_file(self.manifest, text.getvalue())
        for name, (_, content) in zip(names, crops, strict=True):
            with atomically(self.path / name) as stream:  # The folder holds only crops.
                stream.write(content)
        return len(stale)

    def _earlier_crops(self) -> set[Path]:
        if not self.manifest.exists():
            return set()
        try:
            table = Table(self.manifest, {"path": (), "original": ()})
            files = {row.path("path").resolve() for row in table if row["original"]}
        except InputError as error:
            raise self._not_ours(self.manifest) from error
        return {file for file in files if file.is_relative_to(self.path.resolve())}

    def _not_ours(self, file: Path) -> InputError:
        return InputError(
            f"{self.path} holds files that `align` did not write, such as {file.name}. "
            "Name a new folder with -o."
        )


def _file_names(originals: Sequence[Original]) -> list[str]:
    """`person/picture.png`: valid on every system, and distinct whatever the letter case."""
    names: dict[str, str] = {}
    for each in originals:
        stem = _PICTURE_EXTENSION.sub("", PurePosixPath(each.name).name)
        wanted = f"{_safe(each.subject)}/{_safe(stem)}"
        name, number = wanted, 1
        while name.casefold() in names:
            number += 1
            name = f"{wanted}-{number}"
        names[name.casefold()] = f"{name}.png"
    return list(names.values())


def _safe(part: str) -> str:
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$', "_", part[:100]) or "_"
