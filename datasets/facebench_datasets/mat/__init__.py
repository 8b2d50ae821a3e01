"""Faces in a MATLAB or NumPy file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from facebench import Array, Dataset, Faces, InputError, Size, limits, parameter
from facebench.errors import unknown
from facebench_datasets.mat.choosing import (
    as_counts,
    images_variable,
    labels_in,
    labels_variable,
    split_parameters,
)
from facebench_datasets.mat.folding import are_embeddings, folded, row_by_row
from facebench_datasets.mat.layout import Clues, arranged, image_counts
from facebench_datasets.mat.levels import Images, to_levels
from facebench_datasets.mat.variables import OBJECT, read_variables

# Two arrays whose brightest values differ by more than this factor are on different scales.
_MOST_BRIGHTER = 8


class Unpacked(NamedTuple):
    images: Images
    subjects: list[str]
    labelled: bool  # whether the file itself names the people
    groups: list[str] | None
    names: list[str]
    notes: list[str]


class _Part(NamedTuple):
    """One array of images, with its values as they are stored."""

    variable: str
    images: Images
    subjects: list[str]
    numbered: int  # how many people there are, if they are known only by their order
    note: str


@dataclass(frozen=True)
class Mat(Dataset):
    """A .mat or .npz file. Give only what the file leaves open."""

    path: Path = parameter(help="the file")
    images: str | None = parameter(None, "the variable that holds the images")
    labels: str | None = parameter(None, "a variable of each image's person, or of counts a person")
    test_images: str | None = parameter(None, "a second variable of images, for testing")
    test_labels: str | None = parameter(None, "the labels of test-images")
    groups: str | None = parameter(None, "a variable that names each image's group")
    per_person: int | None = parameter(None, "without labels: consecutive images a person", low=1)
    shape: Size | None = parameter(None, "of flattened images, as width x height")
    order: Literal["columns", "rows"] | None = parameter(None, "how they were flattened")
    axes: str | None = parameter(None, "what the array's axes are, such as hwn or nv")
    black: float | None = parameter(None, "the value that becomes 0")
    white: float | None = parameter(None, "the value that becomes 1")

    def __post_init__(self) -> None:
        if self.test_labels and not self.test_images:
            raise ValueError("test-labels needs test-images")
        if self.test_images and (self.groups or self.images in (None, self.test_images)):
            raise ValueError("test-images needs another variable in images=, and takes no groups=")

    def load(self) -> Faces:
        found = self.unpack()
        return Faces(
            images=found.images,
            subjects=found.subjects,
            groups=found.groups,
            names=found.names,
            title=Path(self.path).name,
            notes=found.notes,
        )

    def unpack(self) -> Unpacked:
        path = Path(self.path)
        variables = read_variables(path)
        if not self.images and getattr(variables.get("embeddings"), "ndim", 0) == 2:
            raise _not_pictures(f"embeddings in {path}")
        if self.test_images:
            parts = self._train_and_test(variables)
            images: Images = [image for part in parts for image in part.images]
            sizes = [len(part.images) for part in parts]
            groups: list[str] | None = ["train"] * sizes[0] + ["test"] * sizes[1]
        else:
            parts = [self._part(variables)]
            images, groups = parts[0].images, self._vector(variables, self.groups)
        name = f"{' and '.join(part.variable for part in parts)} in {path}"
        limits.within(len(images), limits.MOST_IMAGES, "images", name)
        images, levels = to_levels(images, self.black, self.white, name)
        return Unpacked(
            images=images,
            subjects=[subject for part in parts for subject in part.subjects],
            labelled=not parts[0].numbered,
            groups=groups,
            names=[f"{x.variable} #{at}" for x in parts for at in range(1, len(x.images) + 1)],
            notes=[*(part.note for part in parts), *filter(None, [levels])],
        )

    def _train_and_test(self, variables: Mapping[str, Array]) -> list[_Part]:
        second = replace(
            self,
            images=self.test_images,
            labels=self.test_labels,
            test_images=None,
            test_labels=None,
        )
        stacked = _holds_stacks(variables[images_variable(variables, self.images, Path(self.path))])
        if not (self.labels and self.test_labels) and (
            self.labels or self.test_labels or not (self.per_person or stacked)
        ):
            raise InputError(
                f"Name the labels of both sets of {self.path}: {split_parameters(variables)}."
            )
        train, test = self._part(variables), second._part(variables)
        both = f"{train.variable} and {test.variable} in {self.path}"
        if train.numbered != test.numbered:
            raise InputError(
                f"{both} do not number the same people, so who is who is unknown. "
                "Give each a vector of labels, or of counts for every person."
            )
        dim, bright = sorted(max(float(x.max()) for x in part.images) for part in (train, test))
        if bright > _MOST_BRIGHTER * dim:
            raise InputError(
                f"{both} are on different scales: one reaches {dim:g}, the other {bright:g}. "
                "Save them alike."
            )
        return [train, test]

    def _part(self, variables: Mapping[str, Array]) -> _Part:
        path = Path(self.path)
        variable = images_variable(variables, self.images, path)
        array, name = variables[variable], f"{variable} in {path}"
        others = {key: x for key, x in variables.items() if key not in (variable, self.groups)}
        stacked = _holds_stacks(array)
        depths = [np.atleast_3d(cell).shape[2] for cell in array.ravel("F")] if stacked else []
        if stacked:  # Counts of each cell's images say nothing new, and are no labels.
            others = {k: x for k, x in others.items() if as_counts(labels_in(x) or ()) != depths}
        lengths = {array.size} if array.dtype == object else set(array.shape)
        labelled_by = self.labels or labels_variable(others, lengths, self.per_person, path)
        labels = self._vector(variables, labelled_by)
        if labels is None and not self.per_person and not stacked:
            raise InputError(
                f"{path} has no labels. If each person's images are consecutive, add "
                "per-person=N; if a variable names the people, add labels=NAME."
            )
        counts = as_counts(labels or ())
        if stacked:
            labels = None if counts == depths else labels
            images, subjects = _from_stacks(array, labels, name)
            subjects = self._subjects(subjects, len(images), name)
            note = f"Images from {variable}; a cell a person"
            return _Part(variable, images, subjects, 0 if labels else array.size, note)
        rule = f"people from {labelled_by}" if labels else f"{self.per_person} a person"
        if tallied := self._are_counts(counts, array, lengths, f"{labelled_by} in {path}"):
            labels = [str(person) for person, count in enumerate(counts, 1) for _ in range(count)]
            rule = f"consecutive images a person, counted by {labelled_by}"
        images, how = self._pictures(array, labels, name)
        if isinstance(images, np.ndarray):
            images = row_by_row(images)
        subjects = self._subjects(labels, len(images), name)
        numbered = len(counts) if tallied else 0 if labels else len(set(subjects))
        return _Part(variable, images, subjects, numbered, f"Images from {variable}{how}; {rule}")

    def _are_counts(self, counts: list[int], array: Array, lengths: set[int], name: str) -> bool:
        """Whether a vector counts each person's images, and does not label each image."""
        if sum(counts) not in lengths or sum(counts) == len(counts):
            return False
        if len(counts) not in lengths:
            return True
        possible = image_counts(array, Clues(None, None, self.shape, self.axes))
        if (len(counts) in possible) == (sum(counts) in possible):
            raise InputError(
                f"{name} may label {len(counts):,} images or count {sum(counts):,}. "
                "Settle it with shape=WIDTHxHEIGHT or axes=."
            )
        return sum(counts) in possible

    def _vector(self, variables: Mapping[str, Array], name: str | None) -> list[str] | None:
        if name is None:
            return None
        if name not in variables:
            raise unknown(f"variable of {Path(self.path).name}", name, variables)
        if variables[name] is OBJECT:
            raise InputError(
                f"{name} in {self.path} is a MATLAB object, such as a string or categorical array, "
                f"which cannot be read. Save cellstr({name}) instead, or name another variable."
            )
        if (labels := labels_in(variables[name])) is None:
            raise InputError(
                f"{name} in {self.path} is not a vector of whole numbers or text. "
                "Save it as one, or name another variable."
            )
        if "" in labels:
            raise InputError(
                f"Entry {labels.index('') + 1} of {name} in {self.path} is NaN or blank. "
                "Give that image a label, or leave it out."
            )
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
        if are_embeddings(array, has_shape=bool(self.shape)):
            raise _not_pictures(name)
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


def _not_pictures(name: str) -> InputError:
    return InputError(
        f"{name} holds vectors, not pictures, and rescaling them as pixels would change their "
        "distances. Save them as a .npy or .npz file and list their people in a CSV. Then use "
        "-d folder:path=LIST.csv -r embeddings:path=FILE."
    )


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
