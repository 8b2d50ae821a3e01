"""Formats for programs."""

import json
from dataclasses import dataclass
from typing import Any

from facebench import Exporter, Results
from facebench.escaping import as_csv


@dataclass(frozen=True)
class Csv(Exporter):
    """One row for each cell and probe group."""

    extensions = (".csv",)

    def export(self, results: Results[Any]) -> str:
        return as_csv(results.records())


@dataclass(frozen=True)
class Json(Exporter):
    """The rows of the CSV, with the run's provenance."""

    extensions = (".json",)

    def export(self, results: Results[Any]) -> str:
        document = {"provenance": results.provenance, "results": results.records()}
        return json.dumps(document, indent=2) + "\n"


@dataclass(frozen=True)
class Bob(Exporter):
    """Every score of one cell, as bob's CSV. Higher means more alike."""

    extensions = (".bob.csv", ".scores.csv")
    needs_scores = True

    def export(self, results: Results[Any]) -> str:
        from facebench.tasks.score_files import write_scores

        return write_scores(results)
