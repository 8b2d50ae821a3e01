"""Faces in a MATLAB or NumPy file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from facebench import Array, Dataset, Faces, InputError, Size, limits, parameter
from facebench.errors import unknown
from facebench_datasets.mat.choosing import images_variable, labels_in, labels_variable
from facebench_datasets.mat.folding import folded, row_by_row
from facebench_datasets.mat.layout import Clues, arranged
from facebench_datasets.mat.levels import Images, to_levels
from facebench_datasets.mat.variables import read_variables


class Unpacked(NamedTuple):
    images: Images
    subjects: list[str]
    labelled: bool  # whether the file itself names the people
    groups: list[str] | None
    variable: str
    notes: list[str]


@dataclass(frozen=True)
class Mat(Dataset):
    """A .mat or .npz file. Give only what the file leaves open."""

    path: Path = parameter(help="the file")
    images: str | None = parameter(None, "the variable that holds the images")
    labels: str | None = parameter(None, "the variable that names each image's person")
    groups: str | None = parameter(None, "a variable that names each image's group")
    per_person: int | None = parameter(None, "without labels: consecutive images a person", low=1)
    shape: Size | None = parameter(None, "of flattened images, as width x height")
    order: Literal["columns", "rows"] | None = parameter(None, "how they were flattened")
    axes: str | None = parameter(None, "what the array's axes are, such as hwn or nv")
    black: float | None = parameter(None, "the value that becomes 0")
    white: float | None = parameter(None, "the value that becomes 1")

    def load(self) -> Faces:
        found = self.unpack()
        return Faces(
            images=found.images,
            subjects=found.subjects,
            groups=found.groups,
            names=[f"{found.variable} #{at}" for at in range(1, len(found.images) + 1)],
            title=Path(self.path).name,
            notes=found.notes,
        )

    def unpack(self) -> Unpacked:
        path = Path(self.path)
        variables = read_variables(path)
        variable = images_variable(variables, self.images, path)
        array, name = variables[variable], f"{variable} in {path}"
        others = {key: x for key, x in variables.items() if key not in (variable, self.groups)}
        counts = {array.size} if array.dtype == object else set(array.shape)
        labelled_by = self.labels or labels_variable(
            others, () if self.per_person else counts, path
        )
        labels = self._vector(variables, labelled_by)
        if labels is None and not self.per_person and not _holds_stacks(array):
            raise InputError(
                f"{path} has no labels. If each person's images are consecutive, add "
                "per-person=N; if a variable names the people, add labels=NAME."
            )
        rule = f"people from {labelled_by}" if labels else f"{self.per_person} a person"
        if _holds_stacks(array):
            images, labels = _from_stacks(array, labels, name)
            how, rule = variable, "a cell a person"
        else:
            images, how = self._pictures(array, labels, name)
            how = variable + how
        limits.within(len(images), limits.MOST_IMAGES, "images", name)
        if isinstance(images, np.ndarray):
            images = row_by_row(images)
        subjects = self._subjects(labels, len(images), name)
        images, levels = to_levels(images, self.black, self.white, name)
        groups = self._vector(variables, self.groups)
        notes = [f"Images from {how}; {rule}", *filter(None, [levels])]
        return Unpacked(images, subjects, labels is not None, groups, variable, notes)

    def _vector(self, variables: Mapping[str, Array], name: str | None) -> list[str] | None:
        if name is None:
            return None
        if name not in variables:
            raise unknown(f"variable of {Path(self.path).name}", name, variables)
        if (labels := labels_in(variables[name])) is None:
            raise InputError(f"{name} in {self.path} is not a vector of whole numbers or text.")
        return labels

    def _pictures(self, array: Array, labels: list[str] | None, name: str) -> tuple[Images, str]:
        """The images, upright, and how they were flattened, if they were."""
        if array.dtype == object:
            images = [np.squeeze(cell) for cell in self._cells(array, name)]
            if {image.ndim for image in images} == {1} and len(set(map(len, images))) == 1:
                array = np.array(images)
            else:
                return self._turned(images, name), ""
        else:
            clues = Clues(len(labels or ()) or None, self.per_person, self.shape, self.axes)
            array = arranged(array, clues, name)
        if array.ndim > 2:
            return self._turned(list(array), name) if self.shape else array, ""
        usual = "rows" if Path(self.path).suffix.lower() == ".npz" else "columns"
        pictures, order = folded(array, self.shape, self.order, usual, name)
        return pictures, f", flattened by {order}"

    def _cells(self, cells: Array, name: str) -> Array:
        """In a row, person by person."""
        cells = np.squeeze(cells)
        if cells.ndim > 1:
            fitting = [x for x in ("ps", "sp") if cells.shape[x.index("s")] == self.per_person]
            if cells.ndim > 2 or (axes := self.axes or "".join(fitting)) not in ("ps", "sp"):
                raise InputError(
                    f"{name} is a grid of cells. Give per-person=N, and, if it is square, axes=ps "
                    "for a row a person or axes=sp for a column."
                )
            cells = (cells if axes == "ps" else cells.T).ravel()
        if empty := [at for at, cell in enumerate(cells, 1) if not cell.size]:
            raise InputError(f"Cell {empty[0]} of {name} is empty.")
        return cells

    def _turned(self, images: list[Array], name: str) -> list[Array]:
        """Pictures that were stored transposed are turned to `shape`."""
        for at, image in enumerate(images if self.shape else ()):
            if image.shape[1::-1] != self.shape:
                if image.shape[:2] != self.shape:
                    raise InputError(f"Image {at + 1} of {name} does not have shape={self.shape}.")
                images[at] = image.swapaxes(0, 1)
        return images

    def _subjects(self, labels: list[str] | None, count: int, name: str) -> list[str]:
        each = self.per_person
        if labels is None:
            assert each
            if count % each:
                raise InputError(f"{name} has {count:,} images: no multiple of per-person={each}.")
            return [str(at // each + 1) for at in range(count)]
        if len(labels) != count:
            raise InputError(f"{name} has {count:,} images, and there are {len(labels):,} labels.")
        if each and set(Counter(labels).values()) != {each}:
            raise InputError(f"The labels of {self.path} do not give per-person={each}.")
        return labels


def _holds_stacks(array: Array) -> bool:
    """Whether each cell is one person's images, as (h, w, shots). Three shots would be colour."""
    return array.dtype == object and any(x.ndim == 3 and x.shape[2] != 3 for x in array.flat)


def _from_stacks(cells: Array, labels: list[str] | None, name: str) -> tuple[Images, list[str]]:
    people = labels or [str(at) for at in range(1, cells.size + 1)]
    if len(people) != cells.size:
        raise InputError(f"{name} has {cells.size} cells, and there are {len(people):,} labels.")
    stacks = [np.moveaxis(np.atleast_3d(cell), 2, 0) for cell in cells.ravel("F")]
    subjects = [person for person, stack in zip(people, stacks, strict=True) for _ in stack]
    return [image for stack in stacks for image in stack], subjects
