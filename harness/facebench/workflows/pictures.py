"""Faces from the files and folders that a command line names, or from one dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.engine.reading import Reading
from facebench.errors import InputError, blame, listed
from facebench.images import ImageFiles, pictures_under, stored_form
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec
from facebench.samples.labels import checked_labels
from facebench.workflows.options import datasets


def listed_pictures(paths: Sequence[Path]) -> dict[Path, PurePosixPath]:
    """Each picture once, with its path from the folder that was named, or that it lies in."""
    found: dict[Path, tuple[Path, PurePosixPath]] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        root, files = (path, pictures_under(path)) if path.is_dir() else (path.parent, [path])
        if not files:
            raise InputError(f"{path} holds no pictures.")
        for file in files:
            name = PurePosixPath(root.resolve().name, *file.relative_to(root).parts)
            found.setdefault(file.resolve(), (file, name))
    return dict(found.values())


def faces_in(paths: Sequence[Path], name_from: str | None) -> Faces:
    """A picture in a sub-folder shows the person of that name. For others, `name_from` decides."""
    if name_from not in (None, "file", "folder"):
        raise InputError(f"--name-from is file or folder, not {name_from!r}.")
    files = listed_pictures(paths)
    subjects = []
    for file, name in files.items():
        if name_from == "file":
            subjects.append(name.stem)
        elif len(name.parts) > 2 or name_from == "folder":
            subjects.append(name.parts[:-1][:2][-1])
        else:
            raise InputError(
                f"Who is in {file}? Put each person's pictures in a sub-folder, or add "
                f"--name NAME, --name-from file ({name.stem}) "
                f"or --name-from folder ({name.parent})."
            )
    names = list(map(str, files.values()))
    people = checked_labels(subjects, "person", listed(paths, 2), names)
    return Faces(ImageFiles(list(files)), people, names=names, title="the pictures")


def one_dataset(registry: Registry, given: Any) -> Spec:
    specs = datasets(registry, given)
    if len(specs) > 1:
        raise InputError(f"{given} is a sweep of {len(specs)}, and this takes one dataset.")
    return specs[0]


def dataset_faces(dataset: Spec) -> Faces:
    """What a dataset holds, with names, and with its images still unread."""
    with blame(dataset.label, "load"):
        reading = Reading(dataset)
    return replace(reading.faces, names=reading.names, title=reading.faces.title or dataset.name)


def picture_of(faces: Faces, at: int) -> Array:
    assert faces.names
    return stored_form(np.asarray(faces.images[at]), faces.names[at])
