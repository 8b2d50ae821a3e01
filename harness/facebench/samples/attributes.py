"""What a dataset says of its samples, such as gender or the light's azimuth, for `--by`."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from facebench import limits
from facebench.contracts.arrays import Array
from facebench.contracts.datasets import Faces
from facebench.contracts.protocols import Census
from facebench.errors import InputError, unknown
from facebench.samples.labels import as_labels, checked_numbering, is_missing, spelt_as_in
from facebench.samples.templates import Templates

BLANK, MIXED = "(blank)", "(mixed)"
MOST_VALUES = 200
# An attribute is one of people if this share of those with several samples have a single value.
_CONSISTENT = 0.9


class Attribute(NamedTuple):
    name: str
    values: tuple[str, ...]
    codes: Array  # for each sample, an index into `values`

    def group(self, code: int) -> str:
        """As a row calls it."""
        return f"{self.name}={self.values[code]}"

    def of_people(self, census: Census) -> Array | None:
        """Each person's commonest value, unless this describes pictures and not people."""
        pairs, counts = np.unique(
            census.labels.astype(int) * len(self.values) + self.codes, return_counts=True
        )
        people, codes = np.divmod(pairs, len(self.values))
        told = np.array([value != BLANK for value in self.values])[codes]
        several = np.bincount(people, counts * told) > 1
        if np.count_nonzero(np.bincount(people, told) > 1) > (1 - _CONSISTENT) * several.sum():
            return None
        order = np.argsort(counts * told, kind="stable")
        commonest = np.full(len(census.people), -1)
        commonest[people[order]] = codes[order]
        return commonest


def attribute(name: str, faces: Faces, kept: Array, templates: Templates | None) -> Attribute:
    """Of the images that are `kept`, or of their templates."""
    if not faces.attributes:
        raise InputError(
            f"--by {name}: {faces.title} has no attributes. Give it a manifest with a "
            f"column {name}."
        )
    if (name := spelt_as_in(faces.attributes, name)) not in faces.attributes:
        raise unknown(f"attribute of {faces.title}", name, faces.attributes)
    texts = as_labels(faces.attributes[name])
    told = {text: text.strip() for text in set(texts) if not is_missing(text)}
    with suppress(ValueError):
        told = {text: f"{float(text):z.12g}" for text in told}
    limits.within(
        len(set(told.values())),
        MOST_VALUES,
        "values",
        f"The attribute {name}",
        "Put them in bands.",
    )
    try:
        values = sorted(set(told.values()), key=float)
    except ValueError:
        values = list(checked_numbering(sorted(set(told.values())), name, faces.title)[0])
    places = {
        text: values.index(told[text]) if text in told else len(values) for text in set(texts)
    }
    codes = np.fromiter(map(places.__getitem__, texts), np.int16, len(texts))[kept]
    if templates:
        own, starts = codes[templates.images], templates.bounds[:-1]
        least, most = np.minimum.reduceat(own, starts), np.maximum.reduceat(own, starts)
        codes = np.where(least == most, least, len(values) + 1).astype(np.int16)
    return Attribute(name, (*values, BLANK, MIXED), codes)
