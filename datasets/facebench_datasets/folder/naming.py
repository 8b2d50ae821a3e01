"""Reading who a picture shows from its path."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from facebench import InputError
from facebench.errors import listed, unknown
from facebench.io.sources import Source

_FIELDS = ("subject", "group", "shot")
_KINDS = {"": "[^/]+{}", "d": r"(?<!\d)\d+(?!\d)", "w": r"[^\W_]+{}"}
_TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*+)")
# Matching one name takes time that grows with this power of its length.
_MOST_WILDCARDS = 5


class Shot(NamedTuple):
    name: str
    subject: str
    group: str = ""


def unwrapped(names: list[str]) -> list[str]:
    """Without the folders that all share, so that a set has the same names wherever it lies."""
    top = posixpath.commonprefix(names).rfind("/") + 1 if "/" in names[0] else 0
    return [name[top:] for name in names] if top else names


def by_subfolder(pictures: Sequence[str], place: Path) -> list[Shot]:
    """One sub-folder a person, below any folders that wrap them all."""
    folders = {name: name.rpartition("/")[0] for name in pictures}
    top = posixpath.commonprefix([f"{x}/" for x in folders.values()]).rpartition("/")[0]
    shots = [Shot(name, folder[len(top) :].lstrip("/")) for name, folder in folders.items()]
    loose = [shot.name for shot in shots if not shot.subject]
    if len(loose) == len(shots):
        raise InputError(
            f"The pictures of {place} are all in one folder: {listed(loose, 3)}. Give each person "
            "a sub-folder, or say where names hold the person, as in pattern={subject}_{shot}.png"
        )
    if loose:
        raise InputError(
            f"{place} has pictures in no person's folder: {listed(loose)}. "
            f"Move them, or leave them out with pattern={top + '/' if top else ''}{{subject}}/*"
        )
    if deep := [shot.name for shot in shots if "/" in shot.subject]:
        raise InputError(
            f"{place} has folders within folders, as in {deep[0]}. Say which is the person: "
            "pattern={group}/{subject}/* or pattern={subject}/{group}/*"
        )
    return shots


class Pattern:
    """Matches the end of a path, in any letter case.

    `{subject}`, `{group}` and `{shot}` stand for text within one name; with `:d` for a whole number
    and with `:w` for letters and digits. `*` is any text within a name, and `**/` any folders.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        tidy = unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./").lstrip("/")
        wildcards = max(len(_TOKEN.findall(part)) for part in tidy.split("/"))
        if max(wildcards, tidy.count("**/")) > _MOST_WILDCARDS:
            raise InputError(f"A pattern takes at most {_MOST_WILDCARDS} fields and stars a name.")
        # A path that can be read in two ways shows it when these two disagree.
        self._greedy, self._lazy = _compiled(tidy, ""), _compiled(tidy, "?")
        if "subject" not in self._greedy.groupindex:
            raise InputError("The pattern needs {subject}, where a path names the person.")

    def match(self, name: str) -> Shot | None:
        path = unicodedata.normalize("NFC", name)
        one, other = (
            Shot(name, found["subject"], found.groupdict().get("group", "")) if found else None
            for found in (self._greedy.fullmatch(path), self._lazy.fullmatch(path))
        )
        if one and other and one != other:
            what = "subject" if one.subject != other.subject else "group"
            raise InputError(
                f"The pattern {self.text} reads {name} in two ways: the {what} is "
                f"{getattr(one, what)!r} or {getattr(other, what)!r}. Narrow a field: "
                "{shot:d} takes only digits, and {subject:w} only letters and digits."
            )
        return one

    def shots(self, source: Source, pictures: Sequence[str]) -> list[Shot]:
        shots = [shot for name in pictures if (shot := self.match(name))]
        if not shots:
            raise InputError(
                f"No picture of {source.path} is named like {self.text}. "
                f"It has {listed(pictures, 3)}."
            )
        return shots


def _compiled(pattern: str, laziness: str) -> re.Pattern[str]:
    parts, seen = [], set()
    for token in _TOKEN.split("**/" + pattern.removeprefix("**/")):
        if token == "**/":
            parts.append(f"(?:[^/]+/)*{laziness}")
        elif token.startswith("*"):
            parts.append(f"[^/]*{laziness}")
        elif _TOKEN.fullmatch(token):
            field, _, kind = token[1:-1].lower().partition(":")
            if field not in _FIELDS:
                raise unknown("field in the pattern", field, _FIELDS)
            if kind not in _KINDS:
                raise unknown(f"kind of {field}", kind, filter(None, _KINDS))
            fresh = f"(?P<{field}>{_KINDS[kind].format(laziness)})"
            parts.append(f"(?P={field})" if field in seen else fresh)
            seen.add(field)
        elif "{" in token or "}" in token:
            raise InputError("The pattern has a brace without its partner.")
        else:
            parts.append(re.escape(token))
    return re.compile("".join(parts), re.IGNORECASE | re.DOTALL)
