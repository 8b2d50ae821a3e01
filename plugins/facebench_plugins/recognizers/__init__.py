"""The built-in recognizers."""

import facebench


@facebench.hookimpl
def facebench_recognizers() -> dict[str, str]:
    return {
        "eigen": f"{__name__}.eigen:Eigenfaces",
        "euclidean": f"{__name__}.euclidean:Euclidean",
        "fisher": f"{__name__}.fisher:Fisherfaces",
        "subspace": f"{__name__}.subspace:LinearSubspace",
    }
