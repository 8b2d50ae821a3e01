"""How often `identify` is right about strangers: `deck`, with ten people left out.

Each quarter of the people is left out in turn. The other 30 are enrolled from their first five
images, which alone set the threshold. Probes are their other five, and all ten of each stranger.

    python benchmarks/strangers.py [RECOGNIZER...]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from tabulate import tabulate

from facebench.workflows.enroll import enroll
from facebench.workflows.identify import identify
from facebench_datasets.deck import Deck


def outcomes(recognizer, images, subjects, folder):
    counts = Counter()
    places = np.arange(len(images))
    for quarter in range(4):
        stranger = places // 100 == quarter
        known = ~stranger & (places % 10 < 5)
        space = folder / f"{quarter}.npz"
        enroll(space, dataset=(images[known], subjects[known]), recognizer=recognizer)
        answers = identify(space, list(images[~known]))
        for face, person, new in zip(
            answers.faces, subjects[~known], stranger[~known], strict=True
        ):
            verdict = {person: "right", "unknown": "unknown"}.get(face.verdict, "wrong")
            counts[quarter if new else "enrolled", verdict] += 1
    return counts


def main():
    deck = Deck().load()
    images, subjects = np.array(list(deck.images)), np.array(deck.subjects)
    rows = []
    for recognizer in sys.argv[1:] or [
        "lbph:radius=2",
        "lbph",
        "eigen",
        "fisher",
        "euclidean",
        "subspace",
    ]:
        with tempfile.TemporaryDirectory() as folder:
            counts = outcomes(recognizer, images, subjects, Path(folder))
        enrolled = [counts["enrolled", verdict] for verdict in ("right", "unknown", "wrong")]
        unknown = [counts[quarter, "unknown"] for quarter in range(4)]
        rows.append([recognizer, f"{sum(unknown)} {unknown}", *enrolled])
    headers = [
        "",
        "Of 400 strangers:\nunknown [by quarter]",
        "Of 600 enrolled:\nright",
        "\nunknown",
        "\nwrong",
    ]
    print(tabulate(rows, headers))


if __name__ == "__main__":
    main()
