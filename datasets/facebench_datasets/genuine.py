"""Telling the real edition of a named dataset from a damaged copy, by its decoded pixels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from facebench import InputError
from facebench.errors import counted, listed
from facebench.io.sources import Source


def real_fingerprints(dataset: str) -> dict[str, str]:
    """The `facebench.images.fingerprint` of each real image, by its key, in natural order."""
    words = (Path(__file__).parent / "fingerprints" / f"{dataset}.txt").read_text("ascii").split()
    return dict(zip(words[::2], words[1::2], strict=True))


def one_file_each(keyed: Sequence[tuple[str, str]], source: Source) -> dict[str, str]:
    """File names by key, from pairs of key and name."""
    files: dict[str, str] = {}
    for key, name in keyed:
        if files.setdefault(key, name) != name:
            raise InputError(
                f"{source.path} has two files for {key}: {files[key]} and {name}. Keep one."
            )
    return files


class Copy:
    """Someone's copy of a named dataset: its names, and the real fingerprints, both by key."""

    def __init__(
        self,
        dataset: str,
        place: Path | Source,
        names: Mapping[str, str],
        real: Mapping[str, str],
        enforced: bool,
    ) -> None:
        self._dataset, self._place = dataset, place
        self._names, self._real, self._enforced = names, real, enforced

    def check(self, prints: Sequence[str]) -> list[str]:
        """Refuse a copy that is not the real one or, with `check=false`, mark its results.

        Its files are to be read leniently, even if their pixels are shifted: this judges them.
        """
        real, names = self._real, self._names
        found = dict(zip(names, prints, strict=True))
        altered = [key for key, each in found.items() if each and real.get(key, each) != each]
        faults = {
            "altered": [names[key] for key in altered],
            "missing": [key for key in real if key not in found],
            "added": [name for key, name in names.items() if key not in real],
        }
        counts = {f"{counted(len(x), 'image')} {fault}": x for fault, x in faults.items() if x}
        if not counts:
            return []
        if not self._enforced:
            return [f"NOT THE REAL {self._dataset} (check=false): {', '.join(counts)}"]
        path = self._place.path if isinstance(self._place, Source) else self._place
        details = "; ".join(f"{count} ({listed(x, 10)})" for count, x in counts.items())
        cause = self._cause(altered[0], found[altered[0]]) if altered else ""
        raise InputError(
            f"{path} is not the real {self._dataset}: {details}. {cause}"
            f"Get a fresh copy with `facebench data fetch {self._dataset} --replace`, "
            "or add check=false to the spec to use this one, with its results marked."
        )

    def _cause(self, key: str, found: str) -> str:
        name, size, real_size = self._names[key], found.split(":")[0], self._real[key].split(":")[0]
        if size != real_size:
            return f"{name} is {size}, not {real_size}. "
        if twins := [other for other, each in self._real.items() if each == found]:
            return f"{name} has the pixels of {twins[0]}. "
        if isinstance(self._place, Source):
            try:
                self._place.image(name)
            except InputError as error:
                return f"{error} "
        return ""
