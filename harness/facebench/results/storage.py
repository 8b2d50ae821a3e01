"""Each kind of results as a JSON document that names its arrays, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.metrics.trials import TRIAL
from facebench.results import snapshot
from facebench.results.base import Results
from facebench.results.identification import Identification, IdentificationCell, Round, Split
from facebench.results.verification import Claims, Verification, VerificationCell

_CELL_FIELDS = ("labels", "status", "reason", "seconds")
_CENSUS_TEXTS = ("title", "size", "group_noun", "digest")
_CENSUS_LISTS = ("people", "group_names", "names", "notes")
_CENSUS_ARRAYS = ("labels", "groups", "pictures")


class ArrayStore:
    """Arrays by name. One that several cells share is stored and read once."""

    def __init__(self, source: Mapping[str, Array] | None = None) -> None:
        self.arrays: dict[str, Array] = {}
        self._source = source or {}
        self._names: dict[int, str] = {}

    def put(self, name: str, array: Array | None) -> str | None:
        if array is None:
            return None
        name = self._names.setdefault(id(array), name)
        self.arrays[name] = array
        return name

    def get(self, name: str | None) -> Any:
        if name is not None and name not in self.arrays:
            self.arrays[name] = self._source[name]
        return None if name is None else self.arrays[name]


def stored(results: Results[Any], store: ArrayStore) -> dict[str, Any]:
    cells = [{key: getattr(cell, key) for key in _CELL_FIELDS} for cell in results.cells]
    if not isinstance(results, Identification | Verification):
        store.arrays |= results.arrays()
        return {"kind": "figures", **snapshot.stored(results, cells)}
    splits = {split: at for at, split in enumerate({cell.split: 0 for cell in results.cells})}
    for at, (record, cell) in enumerate(zip(cells, results.cells, strict=True)):
        if isinstance(cell, IdentificationCell):
            arrays = {"trials": cell.trials, "scores": cell.scores}
        else:
            assert isinstance(cell, VerificationCell)
            arrays = {"distances": cell.distances, **cell.claims._asdict()}
        record["split"] = splits[cell.split]
        record["arrays"] = {key: store.put(f"cell{at}_{key}", x) for key, x in arrays.items()}
    return {
        "kind": type(results).__name__.lower(),
        "cells": cells,
        "splits": [_stored_split(split, f"split{at}", store) for split, at in splits.items()],
    }


def _stored_split(split: Split, name: str, store: ArrayStore) -> dict[str, Any]:
    census = split.census
    masks = np.zeros((len(split.rounds), 3, (len(census) + 7) // 8), np.uint8)
    for packed, each in zip(masks, split.rounds, strict=True):
        for part, images in enumerate((each.fold.train, each.fold.enrolled, each.fold.probes)):
            packed[part] = np.packbits(np.bincount(images, minlength=len(census)) > 0)
    return {
        "trained_on": split.trained_on,
        "notes": split.notes,
        "groups": split.groups,
        "rounds": [{"fold": each.number, "repeats": each.repeats} for each in split.rounds],
        "masks": store.put(f"{name}_masks", masks),
        "dataset": {key: getattr(census, key) for key in (*_CENSUS_TEXTS, *_CENSUS_LISTS)}
        | {key: store.put(f"{name}_{key}", getattr(census, key)) for key in _CENSUS_ARRAYS},
    }


def restored(document: dict[str, Any], store: ArrayStore) -> Results[Any]:
    cells, provenance = document["cells"], document["provenance"]
    common = [{key: cell[key] for key in _CELL_FIELDS} for cell in cells]
    if not cells:
        raise ValueError("it has no cells")
    if document["kind"] == "figures":
        return snapshot.restored(document, common)
    splits = [_restored_split(split, store) for split in document["splits"]]
    for fields, cell in zip(common, cells, strict=True):
        fields["split"] = splits[cell["split"]]
        fields |= {key: store.get(name) for key, name in cell["arrays"].items()}
    if document["kind"] == "identification":
        if any(fields["trials"].dtype != TRIAL for fields in common):
            raise ValueError("its trials have other fields")
        return Identification([IdentificationCell(**fields) for fields in common], provenance)
    for fields in common:
        fields["claims"] = Claims._make(fields.pop(key, None) for key in Claims._fields)
    return Verification([VerificationCell(**fields) for fields in common], provenance)


def _restored_split(split: dict[str, Any], store: ArrayStore) -> Split:
    dataset = split["dataset"]
    fields: dict[str, Any] = {key: dataset[key] for key in _CENSUS_TEXTS}
    fields |= {key: tuple(dataset[key]) for key in _CENSUS_LISTS}
    census = Census(**fields, **{key: store.get(dataset[key]) for key in _CENSUS_ARRAYS})
    rounds = []
    for each, packed in zip(split["rounds"], store.get(split["masks"]), strict=True):
        train, gallery, probes = (
            np.flatnonzero(mask).astype(np.int32) for mask in np.unpackbits(packed, axis=1)
        )
        fold = Fold(train, probes, None if np.array_equal(train, gallery) else gallery)
        rounds.append(Round(fold, each["fold"], tuple(each["repeats"])))
    groups, notes = tuple(split["groups"]), tuple(split["notes"])
    return Split(census, tuple(rounds), split["trained_on"], groups, notes)
