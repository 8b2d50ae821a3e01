"""From what the user typed, or passed in Python, to configured plugins."""

import itertools
import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from facebench.contracts.parameters import Parameter, parameters_of, settings_of
from facebench.errors import InputError, PluginError, describe, unknown
from facebench.registry.discovery import BUILT_IN, KINDS, Registration, Registry, Stalled
from facebench.registry.values import MOST_VALUES, alternatives, as_text, is_plain, is_text


@dataclass(frozen=True, eq=False)
class Spec:
    """One plugin, with one value for each parameter."""

    name: str
    label: str  # the name and the keys that were typed
    plugin: Any
    source: str = ""  # the package or file of its code; empty for an object, which is not cached
    choices: tuple["Spec", ...] = ()  # of a sweep that is tuned, whose `plugin` is only its first

    @property
    def third_party(self) -> bool:
        """Whether it runs code that is not facebench's own."""
        return self.source != BUILT_IN or getattr(self.plugin, "third_party", False)

    def settings(self) -> dict[str, Any]:
        """The name and every parameter, defaults included, as JSON can hold them."""
        values = {
            key: value if isinstance(value, bool | int | float | None) else as_text(value)
            for key, value in settings_of(self.plugin).items()
        }
        return {"name": self.name, "parameters": values}


class Unavailable:
    """Stands in for a plugin that could not be imported, so that its cells fail with the cause."""

    colour = gram_only = learns = uses_rng = False
    uses_training = takes_groups = True
    frame = None

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def fail(self, *arguments: object) -> NoReturn:
        raise PluginError(self.reason)

    load = describe = apply = fit = enroll = fail


Chain = tuple[Spec, ...]


def chain_label(chain: Chain) -> str:
    return "/".join(step.label for step in chain)


def resolve(registry: Registry, kind: str, given: Iterable[Any]) -> list[Spec]:
    """The plugins that specs, classes or objects stand for, with sweeps expanded."""
    specs: list[Chain] = []
    for item in given:
        for chain in _chains(registry, kind, item):
            if len(chain) != 1:
                raise InputError(f"{item!r} is not one {kind}. Repeat the option to compare more.")
            specs.append(chain)
    return [spec for (spec,) in _distinct(specs)]


def resolve_one(registry: Registry, kind: str, given: Any) -> Spec:
    specs = resolve(registry, kind, [given])
    if len(specs) > 1:
        raise InputError(f"{given} is a sweep of {len(specs)}, and this takes one {kind}.")
    return specs[0]


def resolve_chains(registry: Registry, kind: str, given: Iterable[Any]) -> list[Chain]:
    """The same for steps, which chain: `a/b` as text, or a tuple in Python."""
    return _distinct([chain for item in given for chain in _chains(registry, kind, item)])


def _distinct(chains: list[Chain]) -> list[Chain]:
    """Drop what was asked for twice, and number different objects that read the same."""
    seen: dict[str, list[Chain]] = {}
    kept = []
    for chain in chains:
        twins = seen.setdefault(chain_label(chain), [])
        if any(all(map(_same, chain, twin)) for twin in twins):
            continue
        twins.append(chain)
        if len(twins) > 1:
            last = chain[-1]
            chain = (*chain[:-1], replace(last, label=f"{last.label} #{len(twins)}"))
        kept.append(chain)
    return kept


def _same(one: Spec, other: Spec) -> bool:
    a, b = vars(one.plugin), vars(other.plugin)
    if type(one.plugin) is not type(other.plugin) or a.keys() != b.keys():
        return False
    return all(a[key] is b[key] or (is_plain(a[key]) and a[key] == b[key]) for key in a)


def _chains(registry: Registry, kind: str, item: Any) -> list[Chain]:
    if item is None or (isinstance(item, str) and item.strip() in ("", "none")):
        return [()]
    if isinstance(item, tuple | list):
        links = [_chains(registry, kind, link) for link in item]
        return [sum(chains, ()) for chains in _product(links, item)]
    if not isinstance(item, str):
        return [(_from_object(registry, kind, item),)]
    steps, rest = [], item.strip()
    while rest:
        name = re.split("[:/]", rest, maxsplit=1)[0]
        try:
            entry = registry.find(kind, name)
            plugin = entry.load()
        except Stalled as error:
            if kind == "exporter":
                raise
            return [(Spec(name, item, Unavailable(str(error).splitlines()[-1])),)]
        except InputError as error:
            if kind == "dataset" and os.path.exists(item):  # noqa: PTH110 (never raises)
                readers = {".mat": "mat", ".npz": "mat", ".bin": "pack"}
                reader = readers.get(item[-4:].lower(), "folder")
                raise InputError(
                    f"{item} is a path, not a name. Write {reader}:path={item}."
                ) from error
            if kind == "recognizer" and item.lower().endswith((".npy", ".npz")):
                raise InputError(f"{item} is a path. Write embeddings:path={item}.") from error
            raise
        typed, rest = _read_settings(name, rest[len(name) :], _declared(name, plugin))
        steps.append(_expand(entry, plugin, typed))
    return _product(steps, item)


def _product(options: Sequence[Sequence[Any]], what: object) -> list[tuple[Any, ...]]:
    if (count := math.prod(map(len, options))) > MOST_VALUES:
        raise InputError(f"{what} gives {count:,} settings: the limit is {MOST_VALUES:,}.")
    return list(itertools.product(*options))


def _read_settings(
    name: str, text: str, declared: dict[str, Parameter]
) -> tuple[dict[str, str], str]:
    """Read `:key=value,...` up to the end of a step. Returns what is left for the next step."""
    typed: dict[str, str] = {}
    keys = "|".join(re.escape(key).replace(r"\-", "[-_]") for key in declared)
    while text[:1] in (":", ",") and text[1:]:
        written, equals, text = text[1:].partition("=")
        key = written.strip().replace("_", "-")
        if not declared:
            raise InputError(f"{name} has no parameters, so it cannot take {written!r}.")
        if not equals:
            raise InputError(
                f"{name}: write key=value, not {written!r}. Keys: {', '.join(declared)}."
            )
        if key not in declared:
            raise unknown(f"parameter of {name}", key, declared)
        if key in typed:
            raise InputError(f"{name}: {key} is given twice. For a sweep, write {key}=A,B.")
        ending = rf",(?:{keys})=|$" if is_text(declared[key].type) else r",[^,=/]*=|/|$"
        end = next(re.finditer(ending, text)).start()
        typed[key], text = text[:end], text[end:]
    return typed, text[1:]


def _declared(name: str, plugin: type) -> dict[str, Parameter]:
    try:
        return parameters_of(plugin)
    except Exception as error:
        raise InputError(f"The parameters of {name} cannot be read: {describe(error)}") from error


def _expand(entry: Registration, plugin: type, typed: dict[str, str]) -> list[Spec]:
    name, declared = entry.name, parameters_of(plugin)
    for key, item in declared.items():
        if item.required and key not in typed:
            raise InputError(f"{name} needs {key}=, as in {name}:{key}=... ({item.help or key}).")
    options = []
    for key, text in typed.items():
        try:
            options.append(alternatives(text, declared[key].type))
        except InputError as error:
            raise InputError(f"{name}:{key}={text}: {error}") from error
    specs = []
    for choice in _product(options, name):
        chosen = dict(zip(typed, choice, strict=True))
        label = _label(name, {key: text for key, (text, _) in chosen.items()})
        values = {declared[key].field: value for key, (_, value) in chosen.items()}
        with redirect_stdout(sys.stderr):
            specs.append(Spec(name, label, _configured(label, plugin, values), entry.source))
    return specs


def _configured(label: str, plugin: Any, values: dict[str, Any]) -> Any:
    try:
        instance = plugin(**values) if isinstance(plugin, type) else plugin
        kind: type = type(instance)
        for item in parameters_of(kind).values():
            item.check(getattr(instance, item.field))
    except ValueError as error:
        raise InputError(f"{label}: {str(error).rstrip('.')}.") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{label} cannot be set up: {describe(error)}") from error
    return instance


def _from_object(registry: Registry, kind: str, given: Any) -> Spec:
    plugin = given if isinstance(given, type) else type(given)
    if not hasattr(plugin, KINDS[kind]):
        # An adapter's class says which foreign objects it takes as its first parameter.
        for entry in registry.entries(kind):
            with suppress(InputError):
                adapter: Any = entry.load()
                if hasattr(adapter, "adapts") and adapter.adapts(given):
                    return _from_object(registry, kind, adapter(given))
        raise InputError(
            f"A {kind} is a spec or a facebench.{kind.title()}, not {plugin.__name__}."
        )
    entry = registry.entry_of(kind, plugin)
    name = entry.name
    if given is plugin:
        entry.load()
    instance = _configured(name, given, {})
    declared = parameters_of(plugin)
    changed = {
        key: as_text(value) if is_plain(value) else type(value).__name__
        for key, value in settings_of(instance).items()
        if not is_plain(value) or value != declared[key].default
    }
    return Spec(name, _label(name, changed), instance, BUILT_IN if entry.source == BUILT_IN else "")


def _label(name: str, texts: dict[str, str]) -> str:
    return f"{name}:{','.join(f'{key}={text}' for key, text in texts.items())}" if texts else name
