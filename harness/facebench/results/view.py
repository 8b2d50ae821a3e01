"""How results are shown. Nothing here changes a figure."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from facebench.errors import InputError, unknown
from facebench.registry.values import numbers
from facebench.results.entries import Metric

DETAILS = ("count", "interval", "spread", "none")


class View(NamedTuple):
    """Each field is the flag of that name. Left empty, it gets what suits the run."""

    metric: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()  # axes, such as "recognizer"
    columns: str | None = None
    only: tuple[str, ...] = ()  # each "axis=value"
    detail: tuple[str, ...] = ()  # what stands beside a figure: some of `DETAILS`
    decimals: int | None = None  # of a percentage
    caption: str | None = None
    name: tuple[str, ...] = ()  # each "label=display name"
    table: str | None = None  # another table than the matrix
    plot: str | None = None
    against: str | None = None  # the baseline of the table of differences
    threshold: str | None = None  # for verification: a value or a range
    all: bool = False  # exhibit the right answers too
    no_images: bool = False

    def changed(self, **options: Any) -> "View":
        """This view with some options set, as flags, a config or Python give them."""
        values: dict[str, Any] = {}
        for key, value in options.items():
            if key not in self._fields:
                raise unknown("option of a view", key, self._fields)
            if isinstance(value, Mapping):
                value = [f"{label}={text}" for label, text in value.items()]
            if key == "threshold" and value is not None:
                value = value if isinstance(value, str) else ",".join(map(str, np.ravel(value)))
                numbers(value)
            if value is not None and self._field_defaults[key] == ():
                items = [value] if isinstance(value, str) else list(map(str, value))
                if key not in ("only", "name"):
                    items = [part.strip().lower() for item in items for part in item.split(",")]
                value = () if (key, items) == ("only", ["all"]) else tuple(dict.fromkeys(items))
            if value is not None:
                values[key] = value
        view = self._replace(**values)
        view._check()
        return view

    def _check(self) -> None:
        if self.decimals is not None and not 0 <= self.decimals <= 10:
            raise InputError(f"--decimals must be from 0 to 10, not {self.decimals}.")
        for detail in self.detail:
            if detail not in DETAILS:
                raise unknown("detail", detail, DETAILS)
        if self.columns in self.rows:
            raise InputError(f"{self.columns} cannot be both the rows and the columns.")
        for flag, example in (("name", "fisher=Ours"), ("only", "recognizer=fisher")):
            for text in getattr(self, flag):
                if "=" not in text:
                    raise InputError(f"--{flag} {text} needs an =, as in --{flag} {example}.")

    def options(self) -> dict[str, Any]:
        """Those that are set, as `changed` takes them."""
        pairs = self._asdict().items()
        return {key: value for key, value in pairs if value != self._field_defaults[key]}

    def decimals_of(self, metric: Metric) -> int:
        """A count stays whole. A fraction, such as AUC, is as fine as a percentage would be."""
        if self.decimals is None or not metric.decimals:
            return metric.decimals
        return self.decimals if metric.unit else self.decimals + 2

    def display(self, label: str) -> str:
        """The name to show for a label. Naming `eigen` also names each `eigen:...`."""
        if not self.name:
            return label
        names = self.names()
        plugin, colon, settings = label.partition(":")
        return names.get(label, names.get(plugin, plugin) + colon + settings)

    def names(self) -> dict[str, str]:
        """Display names by label. The last `=` that follows a whole spec divides the two."""
        found = (re.fullmatch(r"((?:[^=]*[:,/][\w-]+=)*[^=]*)=(.*)", x, re.S) for x in self.name)
        return {each[1]: each[2] for each in found if each}

    def chosen(self) -> dict[str, list[str]]:
        """The values that `only` allows, by axis."""
        chosen: dict[str, list[str]] = {}
        for text in self.only:
            axis, _, value = text.partition("=")
            chosen.setdefault(axis.strip().lower(), []).append("" if value == "none" else value)
        return chosen

    def admits(self, labels: Mapping[str, str]) -> bool:
        return all(
            axis not in labels or labels[axis] in values or labels[axis].split(":")[0] in values
            for axis, values in self.chosen().items()
        )
