import json
from dataclasses import dataclass
from typing import Any

import facebench


@dataclass(frozen=True)
class Example(facebench.Exporter):
    """One line of JSON for each cell and probe group."""

    extensions = (".jsonl",)

    def export(self, results: facebench.Results[Any]) -> str:
        """Return text or bytes. `results.tables()` has the matrix, laid out."""
        return "".join(json.dumps(row) + "\n" for row in results.rows())
