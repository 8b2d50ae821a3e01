"""The options that commands share, so that one idea has one flag everywhere."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(*flags: str, value: str | None = None, help: str) -> Any:
    return typer.Option(*flags, metavar=value, help=help)


Recognizers = Annotated[
    list[str] | None,
    option("--recognizer", "-r", value="SPEC", help="A recognizer. Repeat it to compare."),
]
Datasets = Annotated[
    list[str] | None,
    option("--dataset", "-d", value="SPEC", help="A dataset. Repeat it to compare."),
]
Trains = Annotated[
    list[str] | None,
    option(
        "--train",
        value="WHICH",
        help="The groups to train on (1,2), or images a person (count=5; just 5 without groups).",
    ),
]
Test = Annotated[str | None, option("--test", value="GROUPS", help="Probe only these groups.")]
Sizes = Annotated[
    list[str] | None, option("--size", value="WxH", help="Resize every image first, as in 40x50.")
]
Protocols = Annotated[
    list[str] | None, option("--protocol", value="SPEC", help="How to split the dataset.")
]
Preprocess = Annotated[
    list[str] | None,
    option(
        "--preprocess", value="STEPS", help="Applied to every image; a/b chains, none is empty."
    ),
]
Perturb = Annotated[
    list[str] | None,
    option("--perturb", value="STEPS", help="Applied to probes only; a/b chains, none is empty."),
]
Seed = Annotated[int, option("--seed", value="N", help="Fixes noise and random splits.")]
Repeats = Annotated[
    int, option("--repeats", value="N", help="Draw noise and random splits N times.")
]
Format = Annotated[
    str | None,
    option("--format", value="NAME", help="Print only this: csv, json, markdown, latex, ..."),
]
Outputs = Annotated[
    list[Path] | None,
    option("--output", "-o", value="FILE", help="Write a file, in the format of its extension."),
]
Plugins = Annotated[
    list[Path] | None, option("--plugin", value="FILE", help="Load plugins from a Python file.")
]
Jobs = Annotated[int, option("--jobs", "-j", value="N", help="Run in N worker processes.")]
Scheduler = Annotated[
    str | None, option("--scheduler", value="ADDRESS", help="Run on a Dask cluster.")
]
Timeout = Annotated[
    float | None, option("--timeout", value="SECONDS", help="Fail a cell that takes longer.")
]
NoCache = Annotated[bool, option("--no-cache", help="Neither read nor write the cache.")]

Save = Annotated[
    Path | None, option("--save", value="DIR", help="Keep the whole run, for export and compare.")
]
Config = Annotated[
    Path | None, option("--config", value="FILE", help="Take options from a TOML file.")
]
Runs = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[RUN]...", help="Saved runs, or score files in bob's CSV format."),
]
All = Annotated[bool, option("--all", help="Among the mistakes, show the right answers too.")]
Against = Annotated[
    str | None, option("--against", value="METHOD", help="Compare each method with this one only.")
]
Threshold = Annotated[
    str | None,
    option("--threshold", value="RANGE", help="Count errors at these, as in 500 or 0..900+50."),
]

# The options of a view, by the field of `results.view.View` that each sets.
VIEW: dict[str, Any] = {
    "metric": Annotated[
        list[str] | None, option("--metric", value="NAME", help="What to show. Repeat it for more.")
    ],
    "rows": Annotated[
        list[str] | None,
        option("--rows", value="AXES", help="What goes down the table, such as train,recognizer."),
    ],
    "columns": Annotated[
        str | None, option("--columns", value="AXIS", help="What goes across, such as dataset.")
    ],
    "only": Annotated[
        list[str] | None,
        option("--only", value="AXIS=VALUE", help="Show only these, as in recognizer=fisher."),
    ],
    "detail": Annotated[
        list[str] | None,
        option("--detail", value="WHAT", help="Beside each figure: count, interval, spread, none."),
    ],
    "decimals": Annotated[
        int | None,
        option("--decimals", value="N", help="Decimals of a percentage; AUC and AP get two more."),
    ],
    "caption": Annotated[
        str | None, option("--caption", value="TEXT", help="The title of tables and plots.")
    ],
    "name": Annotated[
        list[str] | None,
        option("--name", value="LABEL=NAME", help="A display name, as in fisher=Ours."),
    ],
    "table": Annotated[
        str | None,
        option("--table", value="NAME", help="Another table than the matrix, such as differences."),
    ],
    "plot": Annotated[
        str | None,
        option(
            "--plot", value="NAME", help="What a picture file shows, such as sweep or mistakes."
        ),
    ],
    "against": Against,
    "threshold": Threshold,
    "all": All,
    "no_images": Annotated[bool, option("--no-images", help="Leave faces out of a report.")],
}
