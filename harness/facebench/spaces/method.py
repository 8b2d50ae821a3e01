"""A recognizer with its preprocessing, and how a face-space file names them.

A file may come from anyone. It names registered plugins, and gives them numbers and choices only.
Text can name a module to import or a file to load, and a path would not survive a move, so such
a parameter is never stored or read: the user gives it again.
"""

import re
from dataclasses import dataclass
from typing import Any

from facebench.contracts.frames import Frame
from facebench.contracts.parameters import parameters_of, settings_of
from facebench.errors import InputError
from facebench.registry.discovery import Registry
from facebench.registry.specs import Chain, Spec, chain_label, resolve_one
from facebench.registry.values import as_text, is_plain, is_text

_OPTIONS = {"recognizer": "-r", "preprocessor": "--preprocess", "detector": "--detector"}
_NUMBERS_OR_CHOICE = re.compile(r"[^=/:]+")


@dataclass(frozen=True)
class Method:
    recognizer: Spec
    preprocess: Chain = ()
    detector: dict[str, Any] | None = None  # its `entry`, if the faces were cut from photographs
    frame: Frame | None = None  # and how

    @property
    def label(self) -> str:
        steps = f" after {chain_label(self.preprocess)}" if self.preprocess else ""
        return self.recognizer.label + steps

    @property
    def colour(self) -> bool:
        return bool(self.recognizer.plugin.colour)

    def stored(self) -> dict[str, Any]:
        cut = {}
        if self.detector and self.frame:
            cut = {"detector": self.detector, "landmarks": dict(self.frame.landmarks)}
        return cut | {
            "recognizer": entry(self.recognizer),
            "preprocess": [entry(step) for step in self.preprocess],
        }


def entry(spec: Spec) -> dict[str, Any]:
    """Defaults are stored too, so that a release which changes one changes no saved space."""
    declared = parameters_of(spec.plugin.__class__)
    parameters, withheld = {}, []
    for key, value in settings_of(spec.plugin).items():
        if is_plain(value) and not is_text(declared[key].type):
            if value is not None and as_text(value):
                parameters[key] = as_text(value)
        elif not is_plain(value) or value != declared[key].default:
            withheld.append(key)
    return {"name": spec.name, "parameters": parameters, "withheld": withheld}


def revived(registry: Registry, kind: str, stored: dict[str, Any], source: object) -> Spec:
    """The plugin that a file's entry stands for."""
    name, option = stored["name"], _OPTIONS[kind]
    try:
        declared = parameters_of(registry.find(kind, name).load())
    except InputError as error:
        raise InputError(
            f"{source} needs the {kind} {name!r}. Install it, or add --plugin FILE. {error}"
        ) from error
    settings: dict[str, str] = stored["parameters"]
    withheld = stored["withheld"] + [
        key
        for key, text in settings.items()
        if key not in declared
        or is_text(declared[key].type)
        or not _NUMBERS_OR_CHOICE.fullmatch(text)
    ]
    if withheld:
        example = ",".join(f"{key}=..." for key in withheld)
        raise InputError(
            f"{source} was made with the {kind} {name}, and a face space is not trusted with "
            f"text or paths, which can name code. Give it again: {option} {name}:{example}"
        )
    typed = ",".join(f"{key}={text}" for key, text in settings.items())
    plugin = resolve_one(registry, kind, f"{name}:{typed}" if typed else name).plugin
    changed = [
        f"{key}={as_text(value)}"
        for key, value in settings_of(plugin).items()
        if key in settings and value != declared[key].default
    ]
    return Spec(name, f"{name}:{','.join(changed)}" if changed else name, plugin)
