"""Finding the files of a named dataset."""

import os
from pathlib import Path

from facebench import InputError
from facebench.files import data_folder, natural_key


def locate(name: str, path: Path | None, source: str) -> Path:
    """The dataset's folder, or an error that says where it was looked for and how to get it."""
    folder = path or data_folder() / name
    if not folder.exists():
        raise InputError(
            f"The dataset {name} is not at {folder}. {source} Put it there, set FACEBENCH_DATA "
            f"to the folder that holds '{name}', or write {name}:path=FOLDER."
        )
    return folder


def files_under(folder: Path) -> list[str]:
    """Relative names, with forward slashes, in natural order. Hidden files are passed over."""
    names = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = Path(parent).relative_to(folder).as_posix() + "/"
        names += [(prefix + name).removeprefix("./") for name in files if name[0] != "."]
    return sorted(names, key=natural_key)
