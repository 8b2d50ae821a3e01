"""ONNX networks as recognizers."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facebench import Array, Embedder, Frame, InputError, parameter
from facebench.errors import require, unknown
from facebench.images import resize, to_colour, to_grey
from facebench.linalg import blocks, flatten
from facebench_plugins.adapters.files import stamp
from facebench_plugins.adapters.graph import RAW, Graph, check_present, read_graph
from facebench_plugins.adapters.hub import fetch_model

_BATCH = 32
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
# InsightFace's template, in a square crop of this side.
_SIDE = 112
_ARCFACE = {
    "left_eye": (38.29, 51.70),
    "right_eye": (73.53, 51.50),
    "nose": (56.03, 71.74),
    "left_mouth": (41.55, 92.37),
    "right_mouth": (70.73, 92.20),
}


@dataclass(frozen=True)
class Onnx(Embedder):
    """Embed with your own ONNX model. The defaults suit InsightFace's models."""

    path: Path = parameter(help="the model, whose input gives the size and the layout")
    channels: Literal["rgb", "bgr"] = parameter("rgb", "the order that it was trained on")
    mean: tuple[float, ...] | None = parameter(
        None, "taken from 0..255 pixels: one, or one a channel; by default, as the graph implies"
    )
    std: tuple[float, ...] | None = parameter(None, "then divides them", low=1e-6)
    metric: Literal["cosine", "l2"] = parameter("cosine", "between embeddings")
    frame_: Literal["auto", "arcface", "none"] = parameter(
        "auto", "its crop with a --detector; auto is arcface for an input of 112x112"
    )
    mirror: bool = parameter(False, "add the embedding of the mirrored image, as papers do")
    provider: str = parameter("cpu", "ONNX Runtime's execution provider, such as cuda or coreml")
    repo: str | None = parameter(None, "a Hugging Face repository, OWNER/NAME, that holds path")
    revision: str | None = parameter(None, "its branch, tag or commit; by default, main")

    colour = third_party = True

    def __post_init__(self) -> None:
        if self.revision and not self.repo:
            raise InputError("revision is that of a repository, so give repo= too")
        depth = (network := self._network()).depth
        if {each.size for each in self._scaling(network)} - {1, depth}:
            raise InputError(f"mean and std need one value, or one for each of {depth} channels")

    @property
    def frame(self) -> Frame | None:
        size = self._network().size
        if self.frame_ == "none" or (self.frame_ == "auto" and size != (_SIDE, _SIDE)):
            return None
        width, height = size or (_SIDE, _SIDE)
        scale = height / _SIDE
        margin = (width - height) / 2  # Narrower inputs, such as 96x112, lose the sides.
        places = {name: (scale * x + margin, scale * y) for name, (x, y) in _ARCFACE.items()}
        return Frame((width, height), places)

    def embed(self, images: Array) -> Array:
        features = self._features(images)
        if self.mirror:  # In floats, because a quantised model's output would overflow.
            return np.add(features, self._features(images[:, :, ::-1]), dtype=np.float32)
        return features

    def extra_files(self) -> list[Path]:
        """For the cache: a model that was downloaded, and weights that are stored beside one."""
        return [*self._graph().weight_files, *([self._file()] if self.repo else [])]

    def _features(self, images: Array) -> Array:
        network = self._network()
        parts = blocks(len(images), network.batch or _BATCH)
        return np.concatenate([network.run(self._input(images[at], network)) for at in parts])

    def _scaling(self, network: "Network") -> tuple[Array, Array]:
        mean, std = (RAW if network.type is np.uint8 else self._graph().wanted) or (None, None)
        given = mean if self.mean is None else self.mean, std if self.std is None else self.std
        if any(each is None for each in given):
            raise InputError(
                f"{self.path} may normalise its own input, and its graph does not show which "
                "pixels it wants. Give both mean and std: mean=0,std=1 for 0 to 255, "
                "mean=0,std=255 for 0 to 1, or mean=127.5,std=127.5 for -1 to 1"
            )
        return np.array(given[0], np.float32), np.array(given[1], np.float32)

    def _input(self, images: Array, network: "Network") -> Array:
        size = network.size or images.shape[2:0:-1]
        if network.depth == 1:
            batch = np.stack([resize(to_grey(image), size) for image in images])[..., None]
        else:
            batch = np.stack([resize(to_colour(image), size) for image in images])
        if self.channels == "bgr":
            batch = batch[..., ::-1]
        mean, std = self._scaling(network)
        return (255 * batch - mean) / std

    def _file(self) -> Path:
        if self.repo:
            return fetch_model(self.repo, self.revision or "main", Path(self.path).as_posix())
        return Path(self.path)

    def _graph(self) -> Graph:
        path = self._file()
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        graph = _read(path.resolve(), stamp(path))
        check_present(path, graph.weight_files)
        return graph

    def _network(self) -> "Network":
        files = [*self._graph().weight_files, self._file()]
        return _opened(files[-1].resolve(), self.provider, tuple(map(stamp, files)))


class Network:
    """A model with one image input, (n, c, h, w) or (n, h, w, c). Its first output is used."""

    def __init__(self, path: Path, provider: str) -> None:
        runtime = require("onnxruntime", "onnx", "The onnx recognizer")
        options = runtime.SessionOptions()
        options.log_severity_level = 3
        # Workers are given their share of the cores through this variable.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0])
        offered = {_short(name): name for name in runtime.get_available_providers()}
        if (chosen := offered.get(_short(provider))) is None:
            raise unknown("provider in this build of ONNX Runtime", provider, offered)
        try:
            self._session = runtime.InferenceSession(path, options, [chosen])
        except Exception as error:
            raise InputError(f"{path} is not a usable ONNX model: {error}") from error
        if chosen not in self._session.get_providers():  # It falls back on the CPU by itself.
            raise InputError(f"{chosen} did not start. Check its drivers, or write provider=cpu")
        inputs = self._session.get_inputs()
        shape: list[Any] = [n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape]
        self._name, self.type = inputs[0].name, _TYPES.get(inputs[0].type[len("tensor(") : -1])
        if (
            len(inputs) != 1
            or len(shape) != 4
            or not {shape[1], shape[3]} & {1, 3}
            or not self.type
        ):
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise InputError(f"{path} must take one batch of grey or colour images, not {found}")
        self._channels_first = shape[1] in (1, 3)
        if self._channels_first:
            shape.append(shape.pop(1))
        self.batch, height, width, self.depth = shape
        self.size = (width, height) if width and height else None

    def run(self, batch: Array) -> Array:
        count = len(batch)
        if self.type is np.uint8:
            if batch.min() < 0 or batch.max() > 255.5:
                raise ValueError("the model takes 8-bit pixels, so write mean=0,std=1")
            batch = np.rint(batch)
        if self.batch:
            batch = np.resize(batch, (self.batch, *batch.shape[1:]))
        if self._channels_first:
            batch = batch.transpose(0, 3, 1, 2)
        output = self._session.run(None, {self._name: np.ascontiguousarray(batch, self.type)})[0]
        return flatten(output)[:count]


def _short(provider: str) -> str:
    return provider.lower().removesuffix("executionprovider")


@lru_cache(maxsize=2)
def _opened(path: Path, provider: str, stamps: object) -> Network:
    return Network(path, provider)


@lru_cache(maxsize=8)
def _read(path: Path, stamp: object) -> Graph:
    return read_graph(path)
