"""Recognizers that wrap other libraries' models."""

import facebench


@facebench.hookimpl
def facebench_recognizers() -> dict[str, str]:
    return {
        "onnx": f"{__name__}.network:Onnx",
        "sklearn": f"{__name__}.estimator:Sklearn",
    }
