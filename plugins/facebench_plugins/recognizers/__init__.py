"""The built-in recognizers."""

import facebench


@facebench.hookimpl
def facebench_recognizers() -> dict[str, str]:
    return {
        "crc": f"{__name__}.crc:CollaborativeRepresentation",
        "eigen": f"{__name__}.eigen:Eigenfaces",
        "euclidean": f"{__name__}.euclidean:Euclidean",
        "fisher": f"{__name__}.fisher:Fisherfaces",
        "harmonic": f"{__name__}.harmonic:Harmonic",
        "lbp-pca": f"{__name__}.lbp_pca:WhitenedPatterns",
        "lbph": f"{__name__}.lbph:LocalBinaryPatterns",
        "lighting": f"{__name__}.lighting:Lighting",
        "lrc": f"{__name__}.lrc:LinearRegression",
        "nearest": f"{__name__}.nearest:Nearest",
        "robust": f"{__name__}.robust:Robust",
        "src": f"{__name__}.src:SparseRepresentation",
        "subspace": f"{__name__}.subspace:LinearSubspace",
    }
