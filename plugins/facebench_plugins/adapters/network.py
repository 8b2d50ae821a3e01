"""ONNX networks as recognizers."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facebench import Array, Embedder, InputError, parameter
from facebench.errors import require
from facebench.images import resize, to_colour, to_grey
from facebench.linalg import blocks, flatten
from facebench_plugins.adapters.graph import RAW, Graph, check_present, read_graph

_BATCH = 32
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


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

    colour = third_party = True

    def __post_init__(self) -> None:
        depth = (network := self._network()).depth
        if {each.size for each in self._scaling(network)} - {1, depth}:
            raise InputError(f"mean and std need one value, or one for each of {depth} channels")

    def embed(self, images: Array) -> Array:
        network = self._network()
        parts = blocks(len(images), network.batch or _BATCH)
        return np.concatenate([network.run(self._input(images[at], network)) for at in parts])

    def extra_files(self) -> list[Path]:
        """For the cache: weights that are stored beside the model, which then names them."""
        return list(self._graph().weight_files)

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

    def _graph(self) -> Graph:
        path = Path(self.path)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        graph = _read(path.resolve(), _stamp(path))
        check_present(path, graph.weight_files)
        return graph

    def _network(self) -> "Network":
        files = [*self.extra_files(), Path(self.path)]
        return _opened(files[-1].resolve(), tuple(map(_stamp, files)))


class Network:
    """A model with one image input, (n, c, h, w) or (n, h, w, c). Its first output is used."""

    def __init__(self, path: Path) -> None:
        runtime = require("onnxruntime", "onnx", "The onnx recognizer")
        options = runtime.SessionOptions()
        options.log_severity_level = 3
        # Workers are given their share of the cores through this variable.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0").split(",")[0])
        try:
            self._session = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"{path} is not a usable ONNX model: {error}") from error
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


def _stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file, so that a notebook never keeps an older model in memory."""
    status = path.stat()
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=2)
def _opened(path: Path, stamps: object) -> Network:
    return Network(path)


@lru_cache(maxsize=8)
def _read(path: Path, stamp: object) -> Graph:
    return read_graph(path)
