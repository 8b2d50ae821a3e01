"""Formats for programs: one record for each cell and probe group."""

import csv
import io
import json
from dataclasses import dataclass
from typing import Any

from facebench import Exporter, Results


@dataclass(frozen=True)
class Csv(Exporter):
    """One row for each cell and probe group."""

    extensions = (".csv",)

    def export(self, results: Results[Any]) -> str:
        rows, text = results.rows(), io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return text.getvalue()


@dataclass(frozen=True)
class Json(Exporter):
    """The rows of the CSV, with the run's provenance."""

    extensions = (".json",)

    def export(self, results: Results[Any]) -> str:
        document = {"provenance": results.provenance, "results": results.rows()}
        return json.dumps(document, indent=2) + "\n"
