"""A saved run: a folder of JSON, NumPy arrays and the TOML that repeats it. It holds no faces."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from facebench.errors import InputError, describe
from facebench.io.writing import ARRAYS_FILE, CONFIG_FILE, RUN_FORMAT, Writer
from facebench.io.writing import RUN_FILE as RUN_FILE
from facebench.results.base import Results
from facebench.results.config import config_text, portable, read_config
from facebench.results.privacy import anonymous, scrubber
from facebench.results.storage import ArrayStore, restored, stored
from facebench.results.view import View

VERSION = 1


def save(results: Results[Any], folder: Path) -> list[str]:
    """Returns what the user should know of the saved config."""
    writer = Writer(results.inputs())
    writer.claim_run(folder)
    public, store = anonymous(results), ArrayStore()
    document = {
        "format": RUN_FORMAT,
        "version": VERSION,
        "view": public.view.options(),
        "provenance": public.provenance,
        **stored(public, store),
    }
    options, lost = portable(results.recipe | results.view.options(), folder)
    options |= scrubber(options.get("name", ()))({"name": options.get("name")})
    notes = [
        f"{CONFIG_FILE} names {name} without its folder. To repeat the run, add that or link to it."
        for name in dict.fromkeys(lost)
    ]
    text = json.dumps(document, indent=1, default=_plain) + "\n"
    arrays: dict[str, Any] = store.arrays
    writer.write_run(folder, text, config_text(options), lambda file: np.savez(file, **arrays))
    return notes


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def read_run(folder: Path) -> Results[Any]:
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
        with np.load(folder / ARRAYS_FILE, allow_pickle=False) as arrays:
            results = restored(document, ArrayStore(arrays))
        view = View().changed(**document["view"])
    except InputError:
        raise
    except (OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"The saved run {folder} is damaged: {describe(error)}.") from error
    config = folder / CONFIG_FILE
    recipe = read_config(config, load_plugins=False) if config.is_file() else {}
    recipe = {key: value for key, value in recipe.items() if key not in (*View._fields, "plugin")}
    return replace(results, view=view, recipe=recipe)
