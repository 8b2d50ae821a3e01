"""A saved run: a folder of JSON, NumPy arrays and the TOML that repeats it. It holds no faces."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facebench.errors import InputError, describe, listed
from facebench.files import atomically, write_file
from facebench.results.base import Results
from facebench.results.config import config_text, portable, read_config
from facebench.results.privacy import anonymous, scrubber
from facebench.results.storage import Shelf, restored, stored
from facebench.results.view import View

FORMAT, VERSION = "facebench-run", 1
RUN_FILE, ARRAYS_FILE, CONFIG_FILE = FILES = ("run.json", "arrays.npz", "experiment.toml")


def check_free(folder: Path, outputs: Sequence[Path] = ()) -> None:
    """Refuse a folder where saving would replace anything."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"Cannot save the run in {folder}: it is a file.")
    if taken := [
        name for name in FILES if (folder / name).exists() or (folder / name).is_symlink()
    ]:
        raise InputError(
            f"{folder} already holds {listed(taken)}. Save in another folder, or delete that first."
        )
    spare(outputs, [folder])


def spare(outputs: Sequence[Path], sources: Sequence[Path]) -> None:
    """Refuse to write over a score file, or a file of a saved run."""
    kept = {each.resolve() for path in sources for each in (path, *(path / x for x in FILES))}
    for path in outputs:
        if path.resolve() in kept:
            raise InputError(f"-o {path} would overwrite a saved run or its scores. Name another.")


def save(results: Results[Any], folder: Path) -> list[str]:
    """Returns what the user should know of the saved config."""
    check_free(folder)
    public, shelf = anonymous(results), Shelf()
    document = {
        "format": FORMAT,
        "version": VERSION,
        "view": public.view.options(),
        "provenance": public.provenance,
        **stored(public, shelf),
    }
    options, lost = portable(results.recipe | results.view.options(), folder)
    options |= scrubber(options.get("name", ()))({"name": options.get("name")})
    notes = [
        f"{CONFIG_FILE} names {name} without its folder. To repeat the run, add that or link to it."
        for name in dict.fromkeys(lost)
    ]
    try:
        with atomically(folder / ARRAYS_FILE) as file:
            np.savez(file, **shelf.arrays)  # type: ignore[arg-type]
        write_file(folder / CONFIG_FILE, config_text(options))
        # Last, so that a folder with this file is whole.
        write_file(folder / RUN_FILE, json.dumps(document, indent=1, default=_plain) + "\n")
    except BaseException:
        for name in FILES if folder.is_dir() else ():
            (folder / name).unlink(missing_ok=True)
        raise
    return notes


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def read_run(folder: Path) -> Results[Any]:
    """It runs no code of the run's: the plugin files that its config names are not loaded."""
    if not (folder / RUN_FILE).is_file():
        raise InputError(f"{folder} is not a saved run: it has no {RUN_FILE}. --save writes one.")
    try:
        document = json.loads((folder / RUN_FILE).read_text("utf-8-sig"))
        if document["format"] != FORMAT or document["version"] != VERSION:
            raise InputError(
                f"{folder} is a {document['format']} of version {document['version']}, and this "
                f"facebench reads {FORMAT} version {VERSION}."
            )
        with np.load(folder / ARRAYS_FILE, allow_pickle=False) as arrays:
            results = restored(document, Shelf(arrays))
        view = View().changed(**document["view"])
    except InputError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"The saved run {folder} is damaged: {describe(error)}.") from error
    config = folder / CONFIG_FILE
    recipe = read_config(config, load_plugins=False) if config.is_file() else {}
    recipe = {key: value for key, value in recipe.items() if key not in (*View._fields, "plugin")}
    return replace(results, view=view, recipe=recipe)
