"""Delivering results as `--format`, `-o`, `--save` and the options of the view ask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from facebench.cli.console import emit, progress_bar, say, show
from facebench.errors import InputError, listed
from facebench.io.writing import Writer, named_in
from facebench.registry.discovery import Registry
from facebench.registry.specs import resolve_one
from facebench.results.quotes import read_quotes
from facebench.results.run import COSTS
from facebench.results.view import View
from facebench.views.exporting import exporter_for, notice, render, shows_faces
from facebench.views.results import Results
from facebench.workflows.compare import compare, task_of

# A file to write, perhaps with options of the view that hold for it alone.
File = Path | tuple[Path, Mapping[str, Any]]
_PREFIXES = {"ok": "Warning", "skipped": "Skipped", "failed": "Failed"}


class Output:
    """Make it before the work, so that an unknown format or a bad output is refused first."""

    def __init__(
        self,
        registry: Registry,
        format: str | None,
        files: Sequence[File] | None,
        save: Path | None = None,
        view: Mapping[str, Any] | None = None,
        recipe: Mapping[str, Any] | None = None,
        config: Path | None = None,
    ) -> None:
        self.view, self.recipe = dict(view or {}), dict(recipe or {})
        self._printed = resolve_one(registry, "exporter", format) if format else None
        pairs = [file if isinstance(file, tuple) else (file, {}) for file in files or ()]
        self._files = [(path, exporter_for(registry, path), own) for path, own in pairs]
        self._exporters = [(exporter, own) for _, exporter, own in self._files]
        self._exporters += [(self._printed, {})] if self._printed else []
        views = [View().changed(**self.view | dict(own)) for _, own in [(None, {}), *pairs]]
        self._views = views
        self.metrics = list(dict.fromkeys(name for view in views for name in view.metric))
        quoted = [view.quote for view in views if view.quote]
        for path in quoted:
            read_quotes(path)
        self._save = save
        writer = Writer(named_in([self.recipe, config, quoted]))
        if save:
            writer.claim_run(save)
        writer.claim(path for path, _ in pairs)

    def computed(self, command: str, given: Mapping[str, Any]) -> Results[Any]:
        """Run a comparison, keeping what the outputs will need."""
        for name in self.metrics:
            task_of(command).metric(name)
        options = dict(given)
        options |= {
            "cache": not options.pop("no_cache", False),
            "timed": any(x.name in self.metrics for x in COSTS),
        }
        exporters = (exporter.plugin for exporter, _ in self._exporters)
        needs_scores = bool(self._save) or any(getattr(x, "needs_scores", False) for x in exporters)
        checked = [view.against for view in self._views if view.table == "agreement"]
        with progress_bar("Comparing") as progress:
            options |= {"keep_scores": needs_scores or bool(checked), "progress": progress}
            return compare(command, options, checked[0] if checked else None)

    def loaded_or_run(self, given: Mapping[str, Any]) -> Results[Any]:
        """The saved runs, if any are named, or else a new run."""
        if not given.get("runs"):
            return self.computed("run", {name: x for name, x in given.items() if name != "runs"})
        from facebench.workflows.export import gather

        for flag in sorted(given.keys() - {"runs", "plugin"}):
            raise InputError(
                f"--{flag.replace('_', '-')} is for a new run. To pick from a saved one, "
                "write for example --only recognizer=fisher."
            )
        return gather(
            given["runs"], self.view, self.metrics, given.get("plugin"), self.wants_faces, say
        )

    def wants_faces(self, results: Results[Any]) -> bool:
        """Whether some output would show the pictures, if the results had them."""
        return any(shows_faces(self._viewed(results, own), spec) for spec, own in self._exporters)

    def deliver(self, results: Results[Any]) -> None:
        """Print, save and write the results. Exit with 1 if a cell failed or all were skipped."""
        if "runs" not in self.recipe or not results.recipe:  # A saved run keeps its own.
            results = replace(results, recipe=self.recipe or results.recipe)
        shown = self._viewed(results, {})
        if self._printed is None:
            show(shown)
            if shown.view.table not in (None, "", "matrix"):  # Only the matrix lists failures.
                for cell in {c.reason: c for c in shown.cells if c.status != "skipped"}.values():
                    if cell.reason:
                        say(f"{_PREFIXES[cell.status]}: {cell.reason}")
        else:
            emit(render(shown, self._printed))
            problems = (f"{_PREFIXES[c.status]}: {c.reason}" for c in shown.cells if c.reason)
            for message in dict.fromkeys([*problems, notice(shown, self._printed, "The output")]):
                if message:
                    say(message)
        if lines := shown.unplaced_quotes():
            say(f"Not shown, as they are for other conditions or metrics: {listed(lines, 5)}.")
        if self._save:
            from facebench.results.saved import save

            view = results.view.changed(**self.view)
            for message in save(replace(results, view=view), self._save):
                say(message, "yellow")
            say(f"Saved the run in {self._save}")
        writer = Writer(results.inputs())  # Only now are defaults and saved runs' data known.
        for path, exporter, own in self._files:
            viewed = self._viewed(results, own)
            writer.write(path, render(viewed, exporter))
            say(f"Wrote {path}")
            if message := notice(viewed, exporter, path):
                say(message, "yellow")
        if not shown.succeeded:
            raise typer.Exit(1)

    def _viewed(self, results: Results[Any], own: Mapping[str, Any]) -> Results[Any]:
        viewed = results.viewed(**self.view | dict(own))
        # As they are saved, so that a later export gives the very same files.
        if not self._save:
            return viewed
        from facebench.results.privacy import anonymous

        return anonymous(viewed)
