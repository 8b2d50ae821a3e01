"""`facebench data list`, `add` and `fetch`. Nothing else in the core uses the network."""

import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

from facebench import limits
from facebench.contracts.datasets import Origin
from facebench.contracts.parameters import parameters_of
from facebench.errors import InputError, listed
from facebench.io.files import data_folder
from facebench.io.sources import MATRIX_SUFFIXES, open_source
from facebench.registry.discovery import Registry
from facebench.registry.specs import Spec, resolve_one
from facebench.workflows.catalogue import catalogue
from facebench.workflows.survey import Survey, survey

Progress = Callable[[int, int], None]

_PAUSES = (1, 2, 4)  # seconds before each further try of a download
_LONGEST_PAUSE = 60


class Stock(NamedTuple):
    name: str
    summary: str
    state: str  # whether it is installed, or how to get it


def list_data(*, plugin: Any = None) -> list[Stock]:
    return [
        Stock(x.entry.name, x.error or x.summary, "broken" if x.error else _state(x.entry))
        for x in catalogue(Registry(plugin or ()), "datasets")
    ]


def _state(entry: Any) -> str:
    kind = entry.load()
    if not _installable(kind):
        return "needs path=" if "path" in parameters_of(kind) else "ready"
    if (data_folder() / entry.name).exists():
        return "installed"
    return "fetch or add" if getattr(kind, "origin", None) else "add"


def _installable(kind: type) -> bool:
    path = parameters_of(kind).get("path")
    return path is not None and path.default is None


def add_data(name: str, path: Path, *, overwrite: bool = False, plugin: Any = None) -> Path:
    """Check a copy of a named dataset, and install it. The copy itself is left as it is."""
    spec, path = _named(name, plugin), Path(path)
    home = data_folder() / spec.name
    if overwrite and home.exists() and path.exists():
        if path.samefile(home):
            _check(spec, path)
            return home
        _spare_source(path, home)
    with _staging(spec.name, overwrite) as (_, folder):
        _unpack(spec, path, folder)
    return home


def _spare_source(path: Path, home: Path) -> None:
    """Refuse a source of which any part lies in the installed folder, or is a link into it."""
    parts = [path, *(path / name for name in (open_source(path).names if path.is_dir() else ()))]
    folders = {folder for part in parts for folder in part.resolve().parents}
    # A link that is itself inside would go too, wherever it leads.
    for link in filter(Path.is_symlink, [path.absolute(), *path.absolute().parents]):
        folders.update([link.parent.resolve(), *link.parent.resolve().parents])
    if any(folder.exists() and folder.samefile(home) for folder in folders):
        raise InputError(
            f"{path} has files in {home}, which --replace would delete. "
            "Copy them to another folder, and add that copy."
        )


def origin_of(name: str, *, plugin: Any = None) -> Origin:
    spec = _named(name, plugin)
    if (origin := getattr(spec.plugin, "origin", None)) is None:
        raise InputError(
            f"{spec.name} is not published for download. "
            f"Install your own copy with `facebench data add {spec.name} PATH`."
        )
    return origin


def fetch_data(
    name: str,
    *,
    url: str | None = None,
    overwrite: bool = False,
    plugin: Any = None,
    progress: Progress | None = None,
) -> Path:
    """Download a named dataset, from a mirror's `url` if one is given, and install it.

    A mirror holds the dataset's other files, if it has any, beside the archive.
    """
    spec, origin = _named(name, plugin), origin_of(name, plugin=plugin)
    with _staging(spec.name, overwrite) as (scratch, folder):
        for file, address, sha256 in origin.beside:
            _download(urljoin(url, file) if url else address, sha256, scratch / file, spec.name)
        archive = scratch / "download"
        _download(url or origin.url, origin.sha256, archive, spec.name, progress)
        _unpack(spec, archive, folder)
    return data_folder() / spec.name


def _named(name: str, plugin: Any) -> Spec:
    registry = Registry(plugin or ())
    known = [entry.name for entry in registry.entries("dataset")]
    if (bare := name.partition(":")[0]) in known and _installable(
        registry.find("dataset", bare).load()
    ):
        return resolve_one(registry, "dataset", name)
    named = [x.name for x in list_data(plugin=plugin) if x.state.endswith(("installed", "add"))]
    raise InputError(
        f"{bare!r} is not a dataset that is installed by name. Those are: {listed(named, 30)}. "
        "Other faces need no installing: use -d folder:path=PATH or -d mat:path=PATH."
    )


@contextmanager
def _staging(name: str, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """A scratch folder, and an empty one that becomes the dataset's only if all goes well."""
    home = data_folder() / name
    if home.exists() and not overwrite:
        raise InputError(f"{name} is already installed at {home}. To replace it, add --replace.")
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{name}-", dir=home.parent) as scratch:
            fresh, former = Path(scratch, name), Path(scratch, ".former")
            fresh.mkdir()
            yield Path(scratch), fresh
            try:
                with suppress(FileNotFoundError):
                    home.rename(former)
                fresh.rename(home)
            finally:
                if former.exists() and not home.exists():
                    former.rename(home)
    except OSError as error:
        raise InputError(
            f"Cannot install {name} in {home.parent}: {error.strerror or error}. "
            "FACEBENCH_DATA chooses the folder."
        ) from error


def _check(spec: Spec, path: Path) -> Survey:
    found = survey(replace(spec, plugin=replace(spec.plugin, path=path)))
    if found.problems:
        raise InputError(found.problems[0])
    return found


def _unpack(spec: Spec, path: Path, folder: Path) -> None:
    if pairs := _check(spec, path).pairs:  # They may lie beside the copy, and not in it.
        shutil.copyfile(pairs, folder / pairs.name)
    if path.suffix.lower() in MATRIX_SUFFIXES:
        shutil.copyfile(path, folder / path.name)
        return
    source = open_source(path)
    for name in source.names:
        target = folder / name
        if not target.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path} holds {name}, which lies outside it.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(source.read(name))


def _download(url: str, sha256: str, to: Path, name: str, progress: Progress | None = None) -> None:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    by_hand = f"If you can get the archive elsewhere, run `facebench data add {name} ARCHIVE`."
    pauses = iter(_PAUSES)
    while True:
        meter = _Meter(url, progress)
        fetch = pooch.HTTPDownloader(meter, chunk_size=1 << 16, hooks={"response": meter.begin})
        try:
            pooch.retrieve(url, f"sha256:{sha256}", to.name, to.parent, None, fetch)
            return
        except InputError:
            raise
        except (OSError, ValueError) as error:
            fault = (
                f"Cannot download {url}: {error}."
                if isinstance(error, OSError)
                else f"What {url} sent is not the published file of {name}: its SHA-256 is "
                f"not {sha256}. Nothing was installed."
            )
            if not _may_pass(error, meter.headers) or (pause := next(pauses, None)) is None:
                raise InputError(f"{fault} {by_hand}") from error
            if (asked := _retry_after(meter.headers)) > _LONGEST_PAUSE:
                raise InputError(
                    f"{fault} The server asks you to try again in {asked:,.0f} seconds. {by_hand}"
                ) from error
            time.sleep(max(pause, asked))


def _may_pass(error: Exception, headers: Mapping[str, str]) -> bool:
    """Whether another try could succeed. Pooch's own retries would repeat a 404 too."""
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    if isinstance(error, OSError):
        cuts = exceptions.ConnectionError, exceptions.ChunkedEncodingError, exceptions.Timeout
        return isinstance(error, cuts)
    # Where nothing marks the end of the file, only a wrong hash shows that it was cut.
    return "content-length" not in headers and "transfer-encoding" not in headers


def _retry_after(headers: Mapping[str, str]) -> float:
    from urllib3 import Retry, exceptions

    try:
        return Retry().parse_retry_after(headers.get("retry-after", "0"))
    except exceptions.InvalidHeader:
        return 0


class _Meter:
    """What pooch takes for a progress bar. It reports kilobytes, and stops an endless download."""

    def __init__(self, url: str, progress: Progress | None) -> None:
        self._url, self._progress = url, progress
        self.total = self._done = 0
        self.headers: Mapping[str, str] = {}

    def begin(self, response: Any, **options: Any) -> None:
        self.headers = response.headers

    def update(self, size: int) -> None:
        self._done += size
        limits.within(max(self._done, self.total), limits.MOST_SET_BYTES, "bytes", self._url)
        if self._progress and self.total:
            self._progress(min(self._done, self.total) // 1000, self.total // 1000)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass
