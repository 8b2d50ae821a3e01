import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from facebench.cli.main import invoke
from support import Finished

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # The slowest go first, so that parallel workers finish together.
    items.sort(key=lambda item: item.path.name != "test_reports.py")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FACEBENCH_CACHE", str(folder))
    monkeypatch.setenv("COLUMNS", "80")
    return folder


@pytest.fixture(scope="session")
def data():
    """`data("deck")` is that folder of real data. Without it a test skips, or in CI fails."""
    root = os.environ.get("FACEBENCH_DATA")

    def folder(name):
        if not root or not (Path(root) / name).exists():
            in_ci = os.environ.get("CI") and root and Path(root).is_dir()
            (pytest.fail if in_ci else pytest.skip)(
                f"needs the real data '{name}' in FACEBENCH_DATA"
            )
        return Path(root).resolve() / name

    return folder


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process: text is split at spaces, and paths are kept whole."""

    def run(line, *more):
        status = invoke([*line.split(), *map(str, more)])
        return Finished(status, *capsys.readouterr())

    return run
