"""Keeping the user's folders out of what is passed on."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from facebench.results.run import RunType

_START = r"(?:[A-Za-z]:[\\/]|\\\\|/|~[\\/]|\.\.[\\/])"
# In a spec a path may hold anything, up to the next key.
_IN_SPEC = re.compile(rf"(?:^|(?<==)){_START}.+?(?=,[\w-]+=|$)")
_FOLDERS_IN_PROSE = re.compile(rf"(?<![\w.:/\\<]){_START}(?:[^\s/\\'\",]+[\\/]+)+")


def anonymous(results: RunType) -> RunType:
    """The results with each path cut to its last name, or to as many as tell it from others."""
    labels = {label for cell in results.cells for label in (*cell.labels.values(), *cell.chosen)}
    clean = scrubber([*labels, *_texts(results.provenance), *_texts(results.recipe)])
    cells = [
        replace(c, labels=clean(c.labels), reason=clean(c.reason), chosen=clean(c.chosen))
        for c in results.cells
    ]
    named = {
        key: clean(getattr(results.view, key)) for key in ("name", "latex_name", "only", "against")
    }
    return replace(
        results,
        cells=cells,
        provenance=clean(results.provenance),
        recipe=clean(results.recipe),
        view=replace(results.view, **named),
    )


def scrubber(specs: Iterable[str]) -> Callable[[Any], Any]:
    """A function that cleans text, or lists and dictionaries of it, of the paths in `specs`."""
    paths = {
        path: re.split(r"[\\/]+", path.rstrip("\\/")) for x in specs for path in _IN_SPEC.findall(x)
    }
    short = {}
    for path in sorted(paths, key=len, reverse=True):
        parts, kept = paths[path], 1
        rivals = [other for other in paths.values() if not _same_place(other, parts)]
        while kept < len(parts) - 1 and any(other[-kept:] == parts[-kept:] for other in rivals):
            kept += 1
        short[path] = "/".join(parts[-kept:])

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(key): clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(clean, value))
        if not isinstance(value, str | PurePath):
            return value
        text = str(value)
        for path, name in short.items():
            text = text.replace(path, name)
        return _FOLDERS_IN_PROSE.sub("", text)

    return clean


def _same_place(one: list[str], other: list[str]) -> bool:
    """Whether one path may be the other with its `~` written out."""
    shorter, longer = sorted((one, other), key=len)
    return shorter == longer or (shorter[0] == "~" and longer[1 - len(shorter) :] == shorter[1:])


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item)]
    return [str(value)] if isinstance(value, str | PurePath) else []
