"""Formats for programs."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from facebench import Exporter, InputError, Results
from facebench.escaping import as_csv


@dataclass(frozen=True)
class Csv(Exporter):
    """One row for each combination of the options, and each group of probes."""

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
    """Every score of one method, as bob's CSV. Higher means more alike."""

    extensions = (".bob.csv", ".scores.csv")
    needs_scores = True

    def export(self, results: Results[Any]) -> str:
        from facebench.tasks.score_files import write_scores

        return write_scores(results)


@dataclass(frozen=True)
class Npz(Exporter):
    """One method's embeddings, with their images' names, as `-r embeddings:path=` reads them."""

    extensions = (".npz",)

    def export(self, results: Results[Any]) -> bytes:
        cell = results.only_cell("A file of embeddings")
        if cell.labels["perturb"] or not cell.embeddings:
            raise InputError(
                "Embeddings are written by a new run, of images that are not perturbed."
            )
        arrays: dict[str, Any] = {**cell.embeddings()}
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()
