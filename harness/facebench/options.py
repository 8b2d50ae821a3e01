"""Every option of a comparison, declared once.

The command line, the Python functions, configs and provenance all follow from these fields, and
from those of `results.view.View`. This module imports no NumPy, so that `--help` stays quick.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from facebench.contracts.parameters import Size
    from facebench.registry.specs import Chain, Spec

_RECOGNISE, _DETECT = ("run", "verify"), ("detect",)
# What `--pairs` takes besides a file. Only the first two pair the probes of a split.
PAIR_SCHEMES = ("all", "previous", "images")


class Option(NamedTuple):
    help: str  # empty if only Python has it
    value: str = ""  # what stands for its value in the help; empty for a switch
    type: Any = str  # of one value, as it is typed
    short: str = ""  # such as "-r"
    many: bool = False  # whether it may be repeated
    plugin: str = ""  # the kind of plugin that its specs name
    chain: bool = False  # whether those chain, as a/b
    commands: tuple[str, ...] = ()  # those that take it; by default, all
    default: Any = None

    def key(self, name: str) -> str:
        """Its name in a config. A switch that is on by default is turned off by `no_NAME`."""
        return f"no_{name}" if self.default is True else name


def option(default: Any, help: str = "", value: str = "", **details: Any) -> Any:
    """A dataclass field that is an option. With a default of `()`, it may be repeated."""
    if isinstance(default, bool):
        details["type"] = bool
    declared = Option(help, value, many=default == (), default=default, **details)
    return dataclasses.field(default=default, metadata={"option": declared})


def options_of(*holders: Any, command: str = "") -> dict[str, Option]:
    """The options among the fields of dataclasses: all, or those that a command takes."""
    found = {
        x.name: x.metadata["option"]
        for each in holders
        for x in dataclasses.fields(each)
        if x.metadata
    }
    return {
        name: x for name, x in found.items() if not command or command in (x.commands or [command])
    }


@dataclass(frozen=True)
class Experiment:
    """What is compared. An option that is repeated is an axis, and their product is the cells."""

    recognizer: Sequence[Spec] = option(
        (),
        "A recognizer. Repeat it to compare.",
        "SPEC",
        short="-r",
        plugin="recognizer",
        commands=_RECOGNISE,
    )
    # Except in `detect`, an item may be None: the images are then used as they are.
    detector: Sequence[Spec] = option(
        (),
        "A detector, to find each photo's faces. Repeat it to compare.",
        "SPEC",
        plugin="detector",
    )
    dataset: Sequence[Spec] = option(
        (), "A dataset. Repeat it to compare.", "SPEC", short="-d", plugin="dataset"
    )
    faces: Sequence[Spec] = option(
        (),
        "The crops to fit a detector on. By default it is pretrained, or fitted on dome.",
        "SPEC",
        plugin="dataset",
        commands=_DETECT,
    )
    pairs: Sequence[str | None] = option(
        (),
        "all: each probe with every person; previous: with its own and the preceding one; "
        "images: every two; or a file of pairs. By default, the dataset's own or else all.",
        "WHICH",
        commands=("verify",),
    )
    train: Sequence[str | None] = option(
        (),
        "The groups to train on (1,2), or images a person (count=5; just 5 without groups).",
        "WHICH",
        commands=_RECOGNISE,
    )
    test: str | None = option(None, "Probe only these groups.", "GROUPS", commands=_RECOGNISE)
    learn_from: Sequence[Spec | None] = option(
        (),
        "Fit on all the images of this other dataset. --train then only enrolls.",
        "SPEC",
        plugin="dataset",
        commands=_RECOGNISE,
    )
    tune: str | None = option(
        None,
        "Pick each sweep's setting without the probes: cv, or a validation group.",
        "HOW",
        commands=_RECOGNISE,
    )
    by: Sequence[str] = option(
        (), "Break the figures down by an attribute, such as gender.", "NAME", commands=_RECOGNISE
    )
    size: Sequence[Size | None] = option(
        (), "Resize every image first, as in 40x50.", "WxH", commands=_RECOGNISE
    )
    protocol: Sequence[Spec] = option(
        (), "How to split the dataset.", "SPEC", plugin="protocol", commands=_RECOGNISE
    )
    preprocess: Sequence[Chain] = option(
        (),
        "Applied to every image; a/b chains, none is empty.",
        "STEPS",
        plugin="preprocessor",
        chain=True,
        commands=_RECOGNISE,
    )
    perturb: Sequence[Chain] = option(
        (),
        "Applied to probes only; a/b chains, none is empty.",
        "STEPS",
        plugin="perturbation",
        chain=True,
    )
    scale: tuple[float, ...] | None = option(
        None, "Resize the photo by only these, as 0.45..0.55+0.01.", "RANGE", commands=_DETECT
    )
    min_face: float | None = option(
        None, "The width of the smallest face to look for.", "PIXELS", type=float, commands=_DETECT
    )
    seed: int = option(0, "Fixes noise and random splits.", "N", type=int)
    repeats: int = option(1, "Draw noise and random splits N times.", "N", type=int)
    plugin: Sequence[Path] = option(
        (), "Load plugins from a Python file, or from each in a folder.", "PATH", type=Path
    )


@dataclass(frozen=True)
class Execution:
    """How a comparison is carried out. None of this changes a figure."""

    jobs: int = option(1, "Run in N worker processes.", "N", type=int, short="-j")
    scheduler: str | None = option(None, "Run on a Dask cluster.", "ADDRESS")
    timeout: float | None = option(None, "Fail a method that takes longer.", "SECONDS", type=float)
    cache: bool = option(True, "Neither read nor write the cache.")
    keep_scores: bool = option(False)  # every distance, and not only each probe's top five
    timed: bool = option(False)  # Each cell runs alone and uncached, so that its time is its own.
    progress: Callable[[float, int], None] | None = option(None)  # with cells done, and in all
