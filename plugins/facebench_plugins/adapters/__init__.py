"""Recognizers and detectors that wrap other libraries' models."""

import facebench


@facebench.hookimpl
def facebench_recognizers() -> dict[str, str]:
    return {
        "dlib": f"{__name__}.dlib:DlibNetwork",
        "embeddings": f"{__name__}.embeddings:Embeddings",
        "onnx": f"{__name__}.network:Onnx",
        "sklearn": f"{__name__}.estimator:Sklearn",
    }


@facebench.hookimpl
def facebench_detectors() -> dict[str, str]:
    return {"dlib": f"{__name__}.dlib:DlibDetector"}
