"""Reading the options that several workflows share: datasets, sizes and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Dataset, Faces
from facebench.contracts.detectors import Scenes
from facebench.contracts.parameters import Size
from facebench.errors import InputError, listed
from facebench.images import ImageFiles, pictures_under, stored_form
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, resolve
from facebench.registry.values import numbers
from facebench.samples.labels import checked_labels

DEFAULT_DATASET = "dome"
DEFAULT_PROTOCOL = "split"


def alternatives(given: Any, *default: Any) -> list[Any]:
    """A list holds alternatives to compare. Anything else is one of them."""
    if isinstance(given, list | range):
        return list(given) or list(default)
    return list(default) if given is None else [given]


@dataclass(frozen=True)
class InMemory(Dataset):
    """Faces or scenes that are passed in Python."""

    content: Faces | Scenes

    def load(self) -> Faces | Scenes:
        return self.content


def datasets(registry: Registry, given: Any, kind: type = Faces) -> list[Spec]:
    """Specs, `Dataset` objects, `Faces` or `Scenes`, or tuples of the arguments of one `kind`."""
    specs: list[Spec] = []
    for item in alternatives(given, *[DEFAULT_DATASET] * (kind is Faces)):
        if isinstance(item, tuple) and len(item) > 1 and not isinstance(item[0], str):
            item = kind(*item)
        if isinstance(item, Faces | Scenes):
            label = item.title or ("arrays" if isinstance(item, Faces) else "scenes")
            if any(spec.label == label for spec in specs):
                label += f" #{len(specs) + 1}"
            specs.append(Spec(label, label, InMemory(item)))
        else:
            known = {spec.label for spec in specs if isinstance(item, str)}
            specs += [s for s in resolve(registry, "dataset", [item]) if s.label not in known]
    return specs


def unless_none(given: Any) -> Any:
    return None if isinstance(given, str) and given in ("", "none") else given


def detectors_or_none(registry: Registry, given: Any) -> list[Spec | None]:
    """None stands for `none`, which is the default, and comes first."""
    items = alternatives(given, None)
    named = [x for x in items if unless_none(x) is not None]
    return [*[None] * (len(named) < len(items)), *resolve(registry, "detector", named)]


def parse_scales(given: str | float | Sequence[float] | None) -> tuple[float, ...] | None:
    if given is None:
        return None
    return tuple(np.ravel(numbers(given) if isinstance(given, str) else given).tolist())


def parse_size(given: str | tuple[int, int] | None) -> Size | None:
    if given is None or given in ("", "none"):
        return None
    return Size.parse(given if isinstance(given, str) else "x".join(map(str, given)))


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
                f"Who is in {file}? Give a folder that has a sub-folder for each person, or add "
                f"--name NAME. --name-from file would call them {name.stem!r}, "
                f"and --name-from folder {name.parent.name!r}."
            )
    names = list(map(str, files.values()))
    people = checked_labels(subjects, "person", listed(paths, 2), names)
    return Faces(ImageFiles(list(files)), people, names=names, title="the pictures")


def one_dataset(registry: Registry, given: Any) -> Spec:
    specs = datasets(registry, given)
    if len(specs) > 1:
        raise InputError(f"{given} is a sweep of {len(specs)}, and this takes one dataset.")
    return specs[0]


def picture_of(faces: Faces, at: int) -> Array:
    assert faces.names
    return stored_form(np.asarray(faces.images[at]), faces.names[at])
