"""The words above and below a matrix."""

from collections.abc import Sequence

from facebench.errors import listed
from facebench.results.displays import BEST, TIED
from facebench.results.entries import METHOD_AXES, QUOTED, Entry, common_heading, pieces
from facebench.results.view import View
from facebench.samples.labels import grouped

_SETTINGS = {
    "faces": "Fitted on the crops of",
    "preprocess": "Preprocessed with",
    "perturb": "Probes perturbed with",
    "recognizer": "Recognized with",
    "detector": "Detected with",
}


def heading(entries: Sequence[Entry], fixed: dict[str, str], view: View) -> tuple[str, ...]:
    """`fixed` holds the labels of the axes that are neither rows nor columns."""
    headings = dict.fromkeys(entry.heading for entry in entries if entry.heading)
    lines = common_heading(headings) if headings else []
    if len({entry.labels.get("dataset") for entry in entries}) > 1:
        lines = ["; ".join(each) for each in headings]
    used = {axis: view.display(label) for axis, label in fixed.items() if label}
    return (*lines, *(f"{words} {used[axis]}" for axis, words in _SETTINGS.items() if axis in used))


def caption(entries: Sequence[Entry], details: Sequence[str]) -> str:
    metrics = list(dict.fromkeys(entry.metric for entry in entries))
    first = metrics[0]
    text = f"{first.title} in {first.unit}" if first.unit else first.title
    if len(metrics) > 1:  # Each is named in the table.
        others = {f"{x.short or x.title} in {x.unit}" for x in metrics if x.unit not in ("", "%")}
        text = "; ".join([*(["Rates in %"] * any(x.unit == "%" for x in metrics)), *sorted(others)])
    if "count" in details and any(entry.events is not None for entry in entries):
        text += f" ({' or '.join(dict.fromkeys(m.counts for m in metrics if m.counts))})"
    if "spread" in details and any(entry.extras.get("se") is not None for entry in entries):
        text += " (standard error over the folds)"
    elif "spread" in details and any(entry.spread is not None for entry in entries):
        text += " (standard deviation over repeats, or else folds)"
    if "interval" in details and any(entry.interval for entry in entries):
        text += " [95% interval]"
    return f"{text.strip()}." if text else ""


def key(used: set[str], down: Sequence[str], across: str) -> tuple[tuple[str, str], ...]:
    if across in METHOD_AXES:
        scope = "on the same probes" if set(down) & set(METHOD_AXES) else "in each row"
    else:
        scope = "in each column" if set(down) <= set(METHOD_AXES) else "on the same probes"
    meanings = {BEST: f"the best {scope}", TIED: "those that cannot be told from it"}
    return tuple((mark, meaning) for mark, meaning in meanings.items() if mark in used)


def cautions(
    entries: Sequence[Entry], methods: Sequence[str], too_few: bool, tied: bool
) -> list[str]:
    metrics = dict.fromkeys(entry.metric for entry in entries)
    notes = list(dict.fromkeys(line for metric in metrics for line in metric.note.splitlines()))
    if too_few:
        notes.append(
            f"There are too few {entries[0].clusters[1]} for a test to tell these methods apart."
        )
    elif len(methods) > 8 and tied:
        notes.append("Among so many, the test is cautious. For one pair, use `facebench compare`.")
    steps = {entry.labels.get("preprocess", "") for entry in entries}
    tuned = {entry.labels["recognizer"] for entry in entries if entry.chosen}
    swept = [
        len({"".join(pieces(x)[::2]) for x in each}) < len(each)
        for each in ({*methods} - tuned, steps)
    ]
    if any(swept):
        way_out = " --tune cv picks it without them." * (
            swept[0] and "recognizer" in entries[0].labels
        )
        notes.append(
            f"The best of a sweep is picked on the probes, so its figure is optimistic.{way_out}"
        )
    return notes


def origins(entries: Sequence[Entry], method: str, view: View) -> list[str]:
    """Which settings were chosen by tuning, and where the quoted figures are from."""
    notes = []
    for label, own in grouped((x for x in entries if x.chosen), lambda x: x.labels[method]).items():
        plugin = label.partition(":")[0]
        choices = dict.fromkeys(x.chosen.replace(f"{plugin}:", "") for x in own)
        notes.append(f"For {view.display(label)}, tuning chose {' or '.join(choices)}.")
    quoted = grouped((x for x in entries if x.status == QUOTED and x.reason), lambda x: x.reason)
    for source, own in quoted.items():
        names = dict.fromkeys(
            view.display(x.labels[method]).removesuffix(f" ({QUOTED})") for x in own
        )
        notes.append(
            f"Quoted from {source.rstrip('.')}, and neither measured nor tested here: "
            f"{', '.join(names)}."
        )
    return notes


def problems(entries: Sequence[Entry], method: str, view: View) -> list[str]:
    def shared(entry: Entry) -> tuple[str, str, str]:
        """The words before and after the method's name. One detector fails many methods alike."""
        label, name = entry.labels[method], view.display(entry.labels[method])
        if entry.status == "skipped":
            return "Skipped ", name, f": {entry.reason}"
        if entry.reason.startswith(f"{label} after "):
            return "", name, entry.reason.removeprefix(label)
        named = entry.reason.startswith((f"{label}: ", f"{label} "))
        return "", "", name + entry.reason.removeprefix(label) if named else entry.reason

    said = grouped(
        (shared(entry) for entry in entries if entry.reason and entry.status != QUOTED),
        lambda x: x[::2],
    )
    notes = [
        before + listed(dict.fromkeys(name for _, name, _ in alike), 3) + after
        for (before, after), alike in said.items()
    ]
    more = [f"{len(notes) - 8} more reasons are in the CSV and JSON output."]
    return notes if len(notes) <= 9 else notes[:8] + more
