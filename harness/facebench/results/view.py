"""How results are shown. Nothing here changes a figure."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facebench.errors import InputError, unknown
from facebench.options import option, options_of
from facebench.registry.values import numbers

if TYPE_CHECKING:
    from facebench.results.entries import Metric

DETAILS = ("count", "interval", "spread", "none")


@dataclass(frozen=True)
class View:
    """Each field is the flag of that name. Left empty, it gets what suits the run."""

    metric: tuple[str, ...] = option((), "What to show. Repeat it for more.", "NAME")
    rows: tuple[str, ...] = option(
        (), "What goes down the table, such as train,recognizer.", "AXES"
    )
    columns: str | None = option(None, "What goes across, such as dataset.", "AXIS")
    only: tuple[str, ...] = option((), "Show only these, as in recognizer=fisher.", "AXIS=VALUE")
    detail: tuple[str, ...] = option((), f"Beside each figure: {', '.join(DETAILS)}.", "WHAT")
    decimals: int | None = option(
        None, "Decimals of a percentage; AUC and AP get two more.", "N", type=int
    )
    caption: str | None = option(None, "The title of tables and plots.", "TEXT")
    name: tuple[str, ...] = option((), "A display name, as in fisher=Ours.", "LABEL=NAME")
    latex_name: tuple[str, ...] = option(
        (), "A name for LaTeX only, which is not escaped.", "LABEL=TEX"
    )
    quote: Path | None = option(None, "Add published figures from a CSV.", "FILE", type=Path)
    table: str | None = option(None, "Another table than the matrix, such as differences.", "NAME")
    plot: str | None = option(None, "What a picture file shows, such as sweep or mistakes.", "NAME")
    against: str | None = option(None, "Compare each method with this one only.", "METHOD")
    threshold: str | None = option(
        None,
        "Count errors at these, as in 500 or 0..900+50.",
        "RANGE",
        commands=("verify", "export"),
    )
    all: bool = option(False, "Among the mistakes, show the right answers too.")
    probe: str | None = option(None, "In a picture of mistakes, show only this probe.", "NAME")
    no_images: bool = option(False, "Leave faces out of a report.")
    # The plugins that stand in the run with several settings, which a name must not hide.
    varied: frozenset[str] = frozenset()

    def changed(self, **options: Any) -> "View":
        """This view with some options set, as flags, a config or Python give them."""
        values: dict[str, Any] = {}
        for key, value in options.items():
            if key not in VIEW_OPTIONS:
                raise unknown("option of a view", key, VIEW_OPTIONS)
            if isinstance(value, Mapping):
                value = [f"{label}={text}" for label, text in value.items()]
            if key == "threshold" and value is not None:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                value = ",".join(map(str, value)) if several else str(value)
                numbers(value)
            if value is not None and VIEW_OPTIONS[key].many:
                items = [value] if isinstance(value, str) else list(map(str, value))
                if key not in ("only", "name", "latex_name"):
                    items = [part.strip().lower() for item in items for part in item.split(",")]
                value = () if (key, items) == ("only", ["all"]) else tuple(dict.fromkeys(items))
            if value is not None:
                values[key] = Path(value).expanduser() if key == "quote" else value
        view = replace(self, **values)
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
        for flag, example in (
            ("name", "fisher=Ours"),
            ("latex-name", "fisher=$F$"),
            ("only", "recognizer=fisher"),
        ):
            for text in getattr(self, flag.replace("-", "_")):
                if "=" not in text:
                    raise InputError(f"--{flag} {text} needs an =, as in --{flag} {example}.")

    def options(self) -> dict[str, Any]:
        """Those that are set, as `changed` takes them."""
        return {
            key: x
            for key, each in VIEW_OPTIONS.items()
            if (x := getattr(self, key)) != each.default
        }

    def decimals_of(self, metric: "Metric") -> int:
        """A count stays whole. A fraction, such as AUC, is as fine as a percentage would be."""
        if self.decimals is None or not metric.decimals:
            return metric.decimals
        return self.decimals if metric.unit else self.decimals + 2

    def among(self, labels: Sequence[Mapping[str, str]]) -> "View":
        """This view, for cells with these labels."""
        used = {(axis, label) for each in labels for axis, label in each.items()}
        counts = Counter((axis, label.partition(":")[0]) for axis, label in used)
        chains = (x for axis, x in used if axis in ("perturb", "preprocess") and "/" in x)
        varied = {plugin for (_, plugin), count in counts.items() if count > 1}
        return replace(self, varied=frozenset(varied.union(x.partition(":")[0] for x in chains)))

    def display(self, label: str) -> str:
        """The name to show for a label. Naming `eigen` also names each `eigen:...`."""
        if label in (names := self.names()):
            return names[label]
        if (method := label.removesuffix(" (quoted)")) in names:
            return f"{names[method]} (quoted)"
        plugin, _, settings = label.partition(":")
        if plugin not in names:
            return label
        return f"{names[plugin]} ({settings})" if plugin in self.varied else names[plugin]

    def names(self, latex: bool = False) -> dict[str, str]:
        """Display names by label. The last `=` that follows a whole spec divides the two."""
        texts = self.latex_name if latex else self.name
        found = (re.fullmatch(r"((?:[^=]*[:,/][\w-]+=)*[^=]*)=(.*)", x, re.S) for x in texts)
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


VIEW_OPTIONS = options_of(View)
