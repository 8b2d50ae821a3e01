"""ONNX networks as recognizers."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facebench import Array, Embedder, InputError, parameter
from facebench.extras import require
from facebench.images import resize, to_colour, to_grey
from facebench.linalg import blocks, flatten

_BATCH = 32
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


@dataclass(frozen=True)
class Onnx(Embedder):
    """Embed with your own ONNX model. The defaults suit InsightFace's ArcFace."""

    path: Path = parameter(help="the model, whose input gives the size and the layout")
    channels: Literal["rgb", "bgr"] = parameter("rgb", "the order that it was trained on")
    mean: tuple[float, ...] = parameter((127.5,), "taken from 0..255 pixels: one, or one a channel")
    std: tuple[float, ...] = parameter((127.5,), "then divides them", low=1e-6)
    metric: Literal["cosine", "l2"] = parameter("cosine", "between embeddings")

    colour = True

    def __post_init__(self) -> None:
        depth = self._network().depth
        if {np.size(self.mean), np.size(self.std)} - {1, depth}:
            raise InputError(f"mean and std need one value, or one for each of {depth} channels")

    def embed(self, images: Array) -> Array:
        network = self._network()
        parts = blocks(len(images), network.batch or _BATCH)
        return np.concatenate([network.run(self._input(images[at], network)) for at in parts])

    def extra_files(self) -> list[Path]:
        """For the cache: weights that are stored beside the model, which then names them."""
        return list(_weight_files(Path(self.path).resolve(), _stamp(Path(self.path))))

    def _input(self, images: Array, network: "Network") -> Array:
        size = network.size or images.shape[2:0:-1]
        if network.depth == 1:
            batch = np.stack([resize(to_grey(image), size) for image in images])[..., None]
        else:
            batch = np.stack([resize(to_colour(image), size) for image in images])
        if self.channels == "bgr":
            batch = batch[..., ::-1]
        return (255 * batch - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)

    def _network(self) -> "Network":
        path = Path(self.path)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        return _opened(path.resolve(), tuple(map(_stamp, [path, *self.extra_files()])))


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
        self._name, self._type = inputs[0].name, _TYPES.get(inputs[0].type[len("tensor(") : -1])
        if (
            len(inputs) != 1
            or len(shape) != 4
            or not {shape[1], shape[3]} & {1, 3}
            or not self._type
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
        if self._type is np.uint8:
            if batch.min() < 0 or batch.max() > 255.5:
                raise ValueError("the model takes 8-bit pixels, so write mean=0,std=1")
            batch = np.rint(batch)
        if self.batch:
            batch = np.resize(batch, (self.batch, *batch.shape[1:]))
        if self._channels_first:
            batch = batch.transpose(0, 3, 1, 2)
        output = self._session.run(None, {self._name: np.ascontiguousarray(batch, self._type)})[0]
        return flatten(output)[:count]


def _stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file, so that a notebook never keeps an older model in memory."""
    status = path.stat()
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=2)
def _opened(path: Path, stamps: object) -> Network:
    return Network(path)


@lru_cache(maxsize=8)
def _weight_files(path: Path, stamp: object) -> tuple[Path, ...]:
    # In the model's protobuf, such a file is the entry {key: "location", value: its name}.
    content, names = path.read_bytes(), set()
    for found in re.finditer(rb"\x0a\x08location\x12([\x01-\x7f])", content):
        names.add(os.fsdecode(content[found.end() : found.end() + found[1][0]]))
    return tuple(path.parent / name for name in sorted(names) if (path.parent / name).is_file())
