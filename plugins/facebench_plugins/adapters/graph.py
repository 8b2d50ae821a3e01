"""What an ONNX model's graph tells: where its weights are, and which pixels it wants."""

from collections.abc import Iterator
from math import nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facebench import InputError
from facebench.errors import require


class Scaling(NamedTuple):
    """(value - mean) / std. Of constants that differ by channel, the average stands for all."""

    mean: float
    std: float


RAW, _UNIT, _SIGNED = Scaling(0, 1), Scaling(0, 255), Scaling(127.5, 127.5)
_UNKNOWN = Scaling(nan, nan)

_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
_KEEP_VALUES = {
    *("Identity", "Cast", "CastLike", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"),
    "Expand",
}
_KEEP_SCALE = _KEEP_VALUES | {
    *("Slice", "Split", "Gather", "Concat", "Tile", "Pad", "ReverseSequence", "SpaceToDepth"),
    *("Resize", "Upsample", "AveragePool", "GlobalAveragePool", "MaxPool", "ReduceMean"),
    *("Clip", "Min", "Max", "Round", "Dropout", "QuantizeLinear", "DequantizeLinear"),
}
_RESCALE_OTHERWISE = {
    *("InstanceNormalization", "LayerNormalization", "GroupNormalization", "Neg", "Sum", "Pow"),
    *("MeanVarianceNormalization", "Scaler", "ImageScaler", "QLinearAdd", "QLinearMul"),
}


class Graph(NamedTuple):
    weight_files: tuple[Path, ...]
    wanted: Scaling | None  # of pixels on 0 to 255; None if that cannot be told


def read_graph(path: Path) -> Graph:
    if (model := _parsed(path)) is None:
        return Graph((), None)
    from onnx.inliner import inline_local_functions

    files = tuple(path.parent / name for name in sorted(set(_locations(model))))
    check_present(path, files)
    graph = (inline_local_functions(model) if model.functions else model).graph
    wanted = {_wanted(own) for own in _own_scalings(graph, path.parent)}
    return Graph(files, wanted.pop() if len(wanted) == 1 else None)


def weight_names(path: Path) -> set[str]:
    """The files in which a model keeps weights, relative to its folder."""
    return set() if (model := _parsed(path)) is None else set(_locations(model))


def _parsed(path: Path) -> Any:
    onnx = require("onnx", "onnx", "The onnx recognizer")
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        return onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError:  # ONNX Runtime also runs a format of its own, and refuses the rest.
        return None


def check_present(model: Path, weight_files: tuple[Path, ...]) -> None:
    for file in weight_files:
        if not file.is_file():
            raise InputError(f"{model} keeps weights in {file}, which is missing. Copy it there")


def _locations(message: Any) -> Iterator[str]:
    """Of every external tensor, be it in a constant, a subgraph, a function or a sparse tensor."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(part)


def _wanted(own: Scaling | None) -> Scaling | None:
    """A graph's own scaling is meant for the pixels whose mid-grey it takes to about zero."""
    if own is None:
        return _SIGNED
    if (32 <= own.mean <= 224 and own.std >= 1) or (own.mean == 0 and 254 < own.std < 257):
        return RAW
    return _UNIT if 0.25 <= own.mean <= 0.75 and 0 < own.std <= 1 else None


def _own_scalings(graph: Any, folder: Path) -> Iterator[Scaling | None]:
    """What has been done to the input, if anything, wherever it reaches a layer or an output."""
    from onnx import TensorProto, helper, numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    pixels: dict[str, Scaling | None] = {
        x.name: None for x in graph.input if x.name not in constants
    }

    def number(name: str) -> float:
        value = constants.get(name, nan)
        if isinstance(value, TensorProto):
            value = numpy_helper.to_array(value, str(folder))
        return float(np.mean(value, dtype=np.float64))

    for node in graph.node:  # The format keeps them in the order of their use.
        kind, used = node.op_type, [name for name in node.input if name in pixels]
        if kind == "Constant" and node.attribute[0].name != "sparse_value":
            constants[node.output[0]] = helper.get_attribute_value(node.attribute[0])
        elif kind in _KEEP_VALUES and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        elif not used or kind in ("Shape", "Size"):
            continue
        elif kind in _KEEP_SCALE:
            # Channels may be scaled apart and then joined, if they all want the same pixels.
            agree = len({_wanted(pixels[name]) for name in used}) == 1
            pixels |= dict.fromkeys(node.output, pixels[used[0]] if agree else _UNKNOWN)
        elif kind in _ARITHMETIC:
            first = node.input[0] in pixels
            operand = number(node.input[1 if first else 0])
            pixels[node.output[0]] = _after(pixels[used[0]] or RAW, kind, operand, first)
        elif kind == "BatchNormalization":
            own = pixels[used[0]]
            # Its running statistics describe the input that it was trained on.
            centred = _after(own or RAW, "Sub", number(node.input[3]), True)
            scaled = _after(centred, "Div", abs(number(node.input[4])) ** 0.5, True)
            yield own if own and _wanted(own) else scaled
        else:
            yield _UNKNOWN if kind in _RESCALE_OTHERWISE else pixels[used[0]]
    yield from (pixels[x.name] for x in graph.output if x.name in pixels)


def _after(own: Scaling, kind: str, operand: float, pixels_first: bool) -> Scaling:
    if kind == "Add" or (kind == "Sub" and pixels_first):
        return Scaling(own.mean + own.std * (operand if kind == "Sub" else -operand), own.std)
    if operand and (kind == "Mul" or (kind == "Div" and pixels_first)):
        return Scaling(own.mean, own.std * (operand if kind == "Div" else 1 / operand))
    return _UNKNOWN
