"""`facebench plugin check`: does a plugin keep its contract?"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import facebench
from facebench.contracts.parameters import parameters_of
from facebench.errors import InputError, PluginError, Skip, blame, unknown
from facebench.registry.discovery import BUILT_IN, KINDS, Registration, Registry, one_command
from facebench.registry.plugin_files import PluginFiles
from facebench.registry.specs import Spec, resolve
from facebench.results.run import Status
from facebench.workflows.conformance import checks

_CHECKS: dict[str, Callable[[Spec], None]] = {
    "dataset": checks.check_dataset,
    "recognizer": checks.check_recognizer,
    "preprocessor": checks.check_preprocessor,
    "perturbation": checks.check_perturbation,
    "protocol": checks.check_protocol,
    "detector": checks.check_detector,
    "exporter": checks.check_exporter,
}


@dataclass(frozen=True)
class Verdict:
    kind: str
    label: str
    status: Status
    advice: str = ""


Judge = Callable[[str, Spec], Verdict]


def assert_conforms(given: Any, plugin: Sequence[str | Path] = ()) -> None:
    """For an author's tests: check a spec, a class or an object. `plugin` names plugin files.

    Raises AssertionError, saying what to change, also if the plugin could not be tried.
    """
    for verdict in check_plugins([given], plugin):
        if verdict.status != "ok":
            raise AssertionError(f"{verdict.kind} {verdict.label}: {verdict.advice}")


def check_plugins(
    given: Sequence[Any], files: Sequence[str | Path] = (), timeout: float | None = None
) -> Iterator[Verdict]:
    """Check specs, objects and `.py` files. With none, all that `files` or else anyone offers.

    With a `timeout`, each import and each check runs in a worker process, for at most so long.
    """
    with one_command(timeout), ExitStack() as stack:
        judge: Judge = _verdict
        if timeout:
            from facebench.registry.isolation import Worker

            judge = partial(_verdict_apart, stack.enter_context(closing(Worker(timeout))))
        yield from _verdicts(given, files, judge)


def _verdicts(given: Sequence[Any], files: Sequence[str | Path], judge: Judge) -> Iterator[Verdict]:
    paths = [x for x in given if isinstance(x, str | Path) and _is_file(str(x))]
    named = [item for item in given if not any(item is path for path in paths)]
    registry = Registry([*files, *paths])
    for item in named:
        for kind in _kinds_of(item, registry):
            for spec in resolve(registry, kind, [item]):
                yield judge(kind, spec)
    if named and not paths:
        return
    sources = {str(file) for file in registry.files}
    for source, error in registry.broken.items():
        if source in sources or not sources:
            yield Verdict("source", source, "failed", error)
    entries = [e for k in KINDS for e in registry.entries(k) if e.source in sources or not sources]
    for source in sources - {entry.source for entry in entries} - set(registry.broken):
        advice = "It offers nothing. Add a @facebench.hookimpl function that returns {name: class}."
        yield Verdict("source", source, "failed", advice)
    for entry in entries:
        yield _verdict_on_defaults(registry, entry, judge)


def _is_file(text: str) -> bool:
    return text.endswith(".py") and "=" not in text


def _kinds_of(item: Any, registry: Registry) -> list[str]:
    if isinstance(item, str):
        names = {kind: [entry.name for entry in registry.entries(kind)] for kind in KINDS}
        name = item.partition(":")[0]
        if kinds := [kind for kind in KINDS if name in names[kind]]:
            return kinds
        raise registry.explained(unknown("plugin", name, sum(names.values(), [])))  # noqa: RUF017
    plugin = item if isinstance(item, type) else type(item)
    if kinds := [kind for kind in KINDS if issubclass(plugin, getattr(facebench, kind.title()))]:
        return kinds
    raise InputError(f"{plugin.__name__} must subclass facebench.Recognizer or one of its kin.")


def _verdict_on_defaults(registry: Registry, entry: Registration, judge: Judge) -> Verdict:
    try:
        for key, parameter in parameters_of(entry.load()).items():
            if parameter.required:
                advice = f"It needs a value: facebench plugin check {entry.name}:{key}=..."
                return Verdict(entry.kind, entry.name, "skipped", advice)
        (spec,) = resolve(registry, entry.kind, [entry.name])
    except InputError as error:
        return Verdict(entry.kind, entry.name, "failed", str(error))
    return judge(entry.kind, spec)


def _verdict_apart(worker: Any, kind: str, spec: Spec) -> Verdict:
    import cloudpickle

    from facebench.registry.isolation import Crashed

    files = list(PluginFiles.latest.files.values()) if PluginFiles.latest else []
    try:
        return worker.call(_unpacked_verdict, files, kind, cloudpickle.dumps(spec))
    except Crashed as crash:
        return Verdict(kind, spec.label, "failed", f"{crash.culprit or spec.label}: {crash}")


def _unpacked_verdict(files: list[Path], kind: str, spec: bytes) -> Verdict:
    PluginFiles(files)
    return _verdict(kind, pickle.loads(spec))


def _verdict(kind: str, spec: Spec) -> Verdict:
    try:
        with blame(spec.label, "the check"):
            _CHECKS[kind](spec)
    except PluginError as fault:
        advice = str(fault)
        if "read-only" in advice:
            advice += ". It writes to its input: work on a copy, as in images = images.copy()."
        return Verdict(kind, spec.label, "failed", advice)
    except (Skip, InputError) as error:
        # Missing data or a missing extra is no fault of the plugin's.
        excused = isinstance(error, Skip) or kind == "dataset" or spec.source == BUILT_IN
        return Verdict(kind, spec.label, "skipped" if excused else "failed", str(error))
    return Verdict(kind, spec.label, "ok")
