"""ONNX models from Hugging Face."""

import posixpath
from functools import cache
from pathlib import Path, PureWindowsPath
from urllib.parse import quote

from facebench import InputError
from facebench.errors import require
from facebench.io.files import cache_folder
from facebench_plugins.adapters.graph import weight_names


def fetch_model(repo: str, revision: str, name: str) -> Path:
    """A model's file, with any weights that it keeps beside it."""
    folder = cache_folder() / "models" / quote(f"{repo}@{revision}", safe="@")
    if not (folder / name).is_file():
        _model.cache_clear()
    return _model(repo, revision, name, folder)


@cache  # The hub is asked once, so the model cannot change in the middle of a run.
def _model(repo: str, revision: str, name: str, folder: Path) -> Path:
    path = _download(repo, revision, name, folder)
    for weights in weight_names(path):
        _download(repo, revision, posixpath.join(posixpath.dirname(name), weights), folder)
    return path


def _download(repo: str, revision: str, name: str, folder: Path) -> Path:
    hub = require("huggingface_hub", "onnx", "A model on Hugging Face")
    name = posixpath.normpath(name)
    if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
        raise InputError(f"{name} lies outside the repository {repo}")
    try:
        # The client's own cache is made of links, and ONNX refuses weights that are behind one.
        return Path(hub.hf_hub_download(repo, name, revision=revision, local_dir=folder))
    except Exception as error:  # The client's errors differ between its versions.
        # It blames the connection for a refusal too, and only the cause tells them apart.
        hidden = isinstance(error, FileNotFoundError) and error.__cause__
        cause = " ".join(str(hidden or error).split()).rstrip(".")
        raise InputError(
            f"cannot download {name} from {repo} on Hugging Face: {cause}. "
            "If you have the file, give its path= and no repo="
        ) from error
