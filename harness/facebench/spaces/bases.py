"""A recognizer's basis images, with how much of the faces' variance lies along each."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from facebench import linalg
from facebench.contracts.abilities import Basis, HasBasis
from facebench.contracts.arrays import Array
from facebench.errors import InputError, blame
from facebench.escaping import utf8
from facebench.io.writing import ARRAYS, Writer
from facebench.results.displays import Axis, Chart, Series
from facebench.sheets import Tile, save_picture, sheet
from facebench.spaces.blends import MOST_PICTURES, wrapped
from facebench.spaces.space import FaceSpace
from facebench.views.charts import draw

_ARRAY_FORMATS = (".npz", ".mat")
_COLUMNS, _COLUMNS_OF_PEOPLE = 8, 9


@dataclass(frozen=True, eq=False)
class BasisImages:
    title: str
    noun: str
    mean: Array | None  # (h, w)
    axes: Array  # (k, h, w), of unit length
    numbers: Array  # (k,): each one's place in its basis
    owners: Array | None  # (k,): whose it is, if each person has a basis
    variances: Array  # (k,): of the images, or its owner's images, along each
    shares: Array  # (k,): of their whole variance
    orthogonal: bool  # If not, the shares overlap, and must not be added.
    names: Array  # (n,): the images
    subjects: Array  # (n,)
    coefficients: Array  # (n, k)

    def rows(self) -> list[dict[str, Any]]:
        """The spectrum, averaged over people if each has a basis."""
        rows, total = [], 0.0
        for number in np.unique(self.numbers).tolist():
            variance, share = (
                float(each[self.numbers == number].mean()) for each in (self.variances, self.shares)
            )
            total += share
            summed = {"cumulative": total} if self.orthogonal else {}
            rows.append({"axis": number, "variance": variance, "share": share} | summed)
        return rows

    @property
    def measure(self) -> str:
        """What the shares are of. About black rather than a mean, that is not variance."""
        what = "energy" if self.mean is None else "variance"
        return what if self.owners is None else f"a person's {what}"

    def arrays(self) -> dict[str, Array]:
        held = "mean axes numbers owners variances shares names subjects coefficients"
        return {name: x for name in held.split() if (x := getattr(self, name)) is not None}

    def sheet(self, spectrum: bool = True) -> Image.Image:
        """The mean and the axes, each stretched from black to white, above the spectrum."""
        if len(self.axes) > MOST_PICTURES:
            raise InputError(
                f"A sheet holds {MOST_PICTURES:,} pictures, not {len(self.axes):,}. "
                "Draw the first few with -k, or write an .npz."
            )
        whose = [self.noun] * len(self.axes) if self.owners is None else self.owners
        tiles = [
            Tile(
                _stretched(axis),
                f"{name}{' ' if self.owners is None else ': '}{number}\n{100 * share:.3g}%",
            )
            for axis, name, number, share in zip(
                self.axes, whose, self.numbers, self.shares, strict=True
            )
        ]
        mean = [] if self.mean is None else [Tile(self.mean, "Mean face")]
        if self.owners is None:
            rows = wrapped(mean + tiles, _COLUMNS)
        else:
            each = len(np.unique(self.numbers))
            across = each * max(_COLUMNS_OF_PEOPLE // each, 1)
            rows = [mean] if mean else []
            rows += [tiles[start : start + across] for start in range(0, len(tiles), across)]
        faces = sheet(rows, self.title)
        if not spectrum:
            return faces
        chart = Image.open(io.BytesIO(draw(self.spectrum())))
        return _above(faces, chart.resize((2 * chart.width // 3, 2 * chart.height // 3)))

    def spectrum(self) -> Chart:
        rows = self.rows()
        labels = {"share": "Each", "cumulative": "Cumulative"}
        series = [
            Series(label, [row["axis"] for row in rows], [100 * row[key] for row in rows])
            for key, label in labels.items()
            if key in rows[0]
        ]
        note = "" if self.orthogonal else "The axes are not orthogonal, so their shares overlap."
        shares = Axis(f"% of {self.measure}", limits=(0, None))
        return Chart("Spectrum", Axis(self.noun), shares, series, note)

    def save(self, path: str | Path, spectrum: bool = True) -> None:
        """Write `.npz`, `.mat` or a picture, by the extension."""
        path, content = Path(path), io.BytesIO()
        if path.suffix.lower() not in _ARRAY_FORMATS:
            save_picture(self.sheet(spectrum), path)
            return
        arrays: dict[str, Any] = self.arrays()
        if path.suffix.lower() == ".npz":
            np.savez(content, **arrays)
        else:
            from scipy.io import savemat

            # MATLAB stacks images along the last axis, and keeps text of unequal length in cells.
            arrays["axes"] = np.moveaxis(self.axes, 0, -1)
            cells = {
                name: np.array([utf8(text).decode() for text in x], object)
                for name, x in arrays.items()
                if x.dtype.kind == "U"
            }
            savemat(content, arrays | cells, oned_as="column")
        Writer().write(path, content.getvalue(), ARRAYS)


def _stretched(axis: Array) -> Array:
    """From black to white. A glint in an eye is clipped, or it would turn all else grey."""
    low, high = np.percentile(axis, (0.2, 99.8))
    return ((axis - low) / (high - low or 1)).clip(0, 1)


def _above(upper: Image.Image, lower: Image.Image) -> Image.Image:
    both = Image.new("RGB", (max(upper.width, lower.width), upper.height + lower.height), "white")
    both.paste(upper, (0, 0))
    both.paste(lower, ((both.width - lower.width) // 2, upper.height))
    return both


def basis_images(space: FaceSpace, components: int | None, title: str) -> BasisImages:
    """The model's basis, or else the gallery's: the first `components`, or all."""
    crops = space.crops
    holder, chosen = (
        (space.model, crops.trained)
        if isinstance(space.model, HasBasis)
        else (space.gallery, crops.enrolled)
    )
    if not isinstance(holder, HasBasis):
        raise space.lacks("basis images", "basis()")
    images, labels = space.seen(chosen)
    shape, people = images.shape[1:], np.array(crops.labelled(np.flatnonzero(chosen))[0])
    with blame(space.label, "basis"):
        basis = holder.basis()
        axes = linalg.unit_rows(_flat(basis.axes, len(basis.axes), shape))
        mean = None if basis.mean is None else _flat(basis.mean, 1, shape)[0]
        owners, places = _owners_and_places(basis, len(people))
    if components is not None:
        if not 1 <= components <= places.max() + 1:
            raise InputError(f"-k must be from 1 to {places.max() + 1} here, not {components}.")
        axes, owners, places = (each[places < components] for each in (axes, owners, places))
    rows = linalg.flatten(images) - (np.zeros(1) if mean is None else mean)
    coefficients = rows @ axes.T
    counts_for = np.ones_like(coefficients) if basis.owners is None else labels[:, None] == owners
    energies = np.sum(counts_for * coefficients**2, axis=0)
    totals = linalg.energies(rows) @ counts_for
    overlaps = np.triu(axes @ axes.T * (owners[:, None] == owners), 1)
    return BasisImages(
        title=title,
        noun=basis.noun,
        mean=None if mean is None else mean.reshape(shape),
        axes=axes.reshape(-1, *shape),
        numbers=basis.first + places,
        owners=None if basis.owners is None else people[owners],
        variances=energies / np.maximum(counts_for.sum(axis=0) - (mean is not None), 1),
        shares=energies / np.where(totals > 0, totals, 1),
        orthogonal=bool(np.abs(overlaps).max() < 1e-4),
        names=crops.names[chosen],
        subjects=crops.subjects[chosen],
        coefficients=coefficients,
    )


def _flat(images: Array, count: int, shape: tuple[int, ...]) -> Array:
    values = np.asarray(images, np.float64)
    if not count or values.size != count * np.prod(shape) or not np.isfinite(values).all():
        raise ValueError(f"it must give finite images of shape {shape}, not {values.shape}")
    return values.reshape(count, -1)


def _owners_and_places(basis: Basis, people: int) -> tuple[Array, Array]:
    """Each axis's owner, which is 0 if the basis is shared, and its place among that owner's."""
    owners = np.zeros(len(basis.axes), int) if basis.owners is None else np.asarray(basis.owners)
    if owners.shape != (len(basis.axes),) or not np.isin(owners, range(people)).all():
        raise ValueError("owners must hold a label for each axis")
    return owners, np.tril(owners[:, None] == owners, -1).sum(axis=1)
