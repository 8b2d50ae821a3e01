"""A saved run: a folder of JSON, NumPy arrays and the TOML that repeats it. It holds no faces."""

import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.protocols import Census, Fold
from facebench.errors import InputError, describe
from facebench.io.writing import ARRAYS_FILE, CONFIG_FILE, RUN_FILE, RUN_FORMAT, Writer
from facebench.results.config import config_text, portable, read_config
from facebench.results.privacy import anonymous, scrubber
from facebench.results.quotes import Quote
from facebench.results.run import Run, Scoring
from facebench.results.view import VIEW_OPTIONS, View
from facebench.samples.attributes import Attribute
from facebench.samples.splits import Round, Split

VERSION = 1

Document = dict[str, Any]
# It brings a document of an earlier release, and its arrays, to today's form.
Upgrade = Callable[[Document, dict[str, Array]], Document]

_CELL_FIELDS = ("labels", "status", "reason", "seconds")
_CENSUS_TEXTS = ("title", "size", "group_noun", "digest", "noun", "named")
_CENSUS_LISTS = ("people", "group_names", "names", "notes")
_CENSUS_ARRAYS = {"labels": "labels", "groups": "groups", "pictures": "originals"}


def _today(labels: dict[str, str]) -> dict[str, str]:
    """Earlier releases had no detector before a recognizer."""
    items = list(labels.items())
    if "detector" not in labels:
        items.insert(list(labels).index("preprocess"), ("detector", ""))
    return dict(items)


def save(run: Run[Any], folder: Path) -> list[str]:
    """Returns what the user should know of what was saved."""
    writer = Writer(run.inputs())
    writer.claim_run(folder)
    public = anonymous(run)
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}

    def put(name: str, array: Array) -> str:
        """An array that several cells share is stored once."""
        arrays[name := names.setdefault(id(array), name)] = array
        return name

    splits = {split: at for at, split in enumerate({cell.split: 0 for cell in public.cells})}
    document = {
        "format": RUN_FORMAT,
        "version": VERSION,
        "view": replace(public.view, quote=None).options(),
        "quotes": run.quoted(),
        "provenance": public.provenance,
        "kind": run.task.name,
        "cells": [
            {key: getattr(cell, key) for key in _CELL_FIELDS}
            | {"chosen": cell.chosen}
            | {"split": splits[cell.split]}
            | {"arrays": {key: put(f"cell{at}_{key}", x) for key, x in cell.arrays.items()}}
            for at, cell in enumerate(public.cells)
        ],
        "splits": [stored_split(split, f"split{at}", put) for split, at in splits.items()],
    }
    options, lost = portable(run.recipe | run.view.options(), folder)
    for key in ("name", "latex_name"):
        options[key] = scrubber(options.get(key, ()))(options.get(key))
    text = json.dumps(document, indent=1, default=_plain) + "\n"
    writer.write_run(folder, text, config_text(options), lambda file: np.savez(file, **arrays))
    return [*filter(None, dict.fromkeys(x.omitted() for x in run.cells if x.status == "ok"))] + [
        f"{CONFIG_FILE} names {name} without its folder. To repeat the run, add that or link to it."
        for name in dict.fromkeys(lost)
    ]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def stored_split(split: Split, name: str, put: Callable[[str, Array], str]) -> dict[str, Any]:
    census = split.census
    masks = np.zeros((len(split.rounds), 3, (len(census) + 7) // 8), np.uint8)
    for packed, each in zip(masks, split.rounds, strict=True):
        for part, images in enumerate((each.fold.train, each.fold.enrolled, each.fold.probes)):
            packed[part] = np.packbits(np.bincount(images, minlength=len(census)) > 0)
    return {
        "trained_on": split.trained_on,
        "summary": split.summary,
        "notes": split.notes,
        "groups": split.groups,
        "rounds": [{"fold": each.number, "repeats": each.repeats} for each in split.rounds],
        "by": [[x.name, x.values, put(f"{name}_by{at}", x.codes)] for at, x in enumerate(split.by)],
        "masks": put(f"{name}_masks", masks),
        "dataset": {key: getattr(census, key) for key in (*_CENSUS_TEXTS, *_CENSUS_LISTS)}
        | {key: put(f"{name}_{key}", getattr(census, x)) for key, x in _CENSUS_ARRAYS.items()},
    }


def read_run(folder: Path, tasks: Sequence[Scoring], upgrades: Mapping[str, Upgrade]) -> Run[Any]:
    """It runs no code of the run's: the plugin files that its config names are not loaded."""
    if not (folder / RUN_FILE).is_file():
        raise InputError(f"{folder} is not a saved run: it has no {RUN_FILE}. --save writes one.")
    try:
        document = json.loads((folder / RUN_FILE).read_text("utf-8-sig"))
        if document["format"] != RUN_FORMAT or document["version"] != VERSION:
            raise InputError(
                f"{folder} is a {document['format']} of version {document['version']}, and this "
                f"facebench reads {RUN_FORMAT} version {VERSION}."
            )
        with np.load(folder / ARRAYS_FILE, allow_pickle=False) as file:
            arrays = dict(file)
        if upgrade := upgrades.get(document["kind"]):
            document = upgrade(document, arrays)
        task = {task.name: task for task in tasks}[document["kind"]]
        splits = [_restored_split(split, arrays) for split in document["splits"]]
        cells = [
            task.cell(
                labels=_today(cell["labels"]),
                **{key: cell[key] for key in _CELL_FIELDS[1:]},
                chosen=tuple(cell.get("chosen", ())),
                split=splits[cell["split"]],
                arrays={key: arrays[name] for key, name in cell["arrays"].items() if name},
            )
            for cell in document["cells"]
        ]
        if not cells:
            raise ValueError("it has no cells")
        run = Run(
            task,
            cells,
            document["provenance"],
            view=View().changed(**document["view"]),
            quotes=tuple(Quote(*x) for x in document.get("quotes", ())),
        )
        run.entries(task.METRICS[0])  # Arrays that are not this task's are damage too.
    except InputError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"The saved run {folder} is damaged: {describe(error)}.") from error
    config = folder / CONFIG_FILE
    recipe = read_config(config, load_plugins=False) if config.is_file() else {}
    return replace(
        run, recipe={k: v for k, v in recipe.items() if k not in (*VIEW_OPTIONS, "plugin")}
    )


def _restored_split(split: dict[str, Any], arrays: Mapping[str, Array]) -> Split:
    dataset = split["dataset"]
    fields: dict[str, Any] = {key: dataset[key] for key in _CENSUS_TEXTS if key in dataset}
    fields |= {key: tuple(dataset[key]) for key in _CENSUS_LISTS}
    fields |= {x: arrays[dataset[key]] for key, x in _CENSUS_ARRAYS.items()}
    census = Census(**fields)
    rounds = []
    for each, packed in zip(split["rounds"], arrays[split["masks"]], strict=True):
        train, gallery, probes = (
            np.flatnonzero(mask).astype(np.int32) for mask in np.unpackbits(packed, axis=1)
        )
        fold = Fold(train, probes, None if np.array_equal(train, gallery) else gallery)
        rounds.append(Round(fold, each["fold"], tuple(each["repeats"])))
    groups, notes = tuple(split["groups"]), tuple(split["notes"])
    return Split(
        census,
        tuple(rounds),
        split["trained_on"],
        groups,
        notes,
        split.get("summary", ""),
        by=tuple(
            Attribute(name, tuple(values), arrays[x]) for name, values, x in split.get("by", ())
        ),
    )
