"""What the adapters share about the files of a model."""

from pathlib import Path


def stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file, so that a notebook never keeps an older model in memory."""
    status = path.stat()
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size
