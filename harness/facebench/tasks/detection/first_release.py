"""Opening a detection run of the first release, which saved only pooled figures."""

import numpy as np

from facebench.contracts.arrays import Array
from facebench.results.saved import Document, stored_split
from facebench.samples.splits import Split
from facebench.tasks.detection.cell import FOUND, MARK, SEARCH
from facebench.tasks.detection.scenes import photo_census


def upgraded(document: Document, arrays: dict[str, Array]) -> Document:
    """Photos are dealt to the parts by their counts alone, so saved figures stand for those."""
    splits: dict[object, Document] = {}

    def put(name: str, array: Array) -> str:
        arrays[name] = array
        return name

    for at, cell in enumerate(document["cells"]):
        rows, entries = cell["rows"], cell["entries"]
        parts = rows[:-1] or rows
        summary, _, *notes = entries[0]["heading"]
        groups = [row["group"] for row in rows[:-1] for _ in range(row["photos"] or 1)]
        names = [f"photo {n}" for n in range(1, (len(groups) or rows[-1]["photos"] or 1) + 1)]
        if (key := (cell["labels"]["dataset"], cell["status"] == "ok")) not in splits:
            census = photo_census(summary.rpartition(":")[0], names, groups, notes, "")
            split = Split(census, (), "", tuple(range(len(census.group_names))), (), summary)
            splits[key] = stored_split(split, f"split{at}", put)
        cell |= {"split": list(splits).index(key), "arrays": {}}
        if cell["status"] != "ok":
            continue
        searches, marks = np.zeros(len(names), SEARCH), np.zeros(rows[-1]["marked"], MARK)
        searches["photo"] = np.arange(len(names))
        searches["threshold"] = -np.inf if rows[-1]["threshold"] is None else rows[-1]["threshold"]
        firsts = np.cumsum([0, *(row["photos"] for row in parts[:-1])])
        marks["photo"] = np.repeat(firsts, [row["marked"] for row in parts])
        table = arrays.pop(f"detections-{at}", ())
        found = np.array([(0, x[0], x[1:5], x[5], x[6]) for x in table], FOUND)
        width = max(len(row["group"]) for row in rows)
        figures = np.array(
            [(x["metric"], x["labels"]["group"], x["value"], x["events"]) for x in entries],
            [("metric", "U32"), ("group", f"U{width}"), ("value", "<f8"), ("events", "<f8")],
        )
        own = {"searches": searches, "marks": marks, "detections": found, "figures": figures}
        cell["arrays"] = {name: put(f"cell{at}_{name}", array) for name, array in own.items()}
    return document | {"kind": "detection", "splits": list(splits.values())}
