"""The built-in detectors."""

import facebench


@facebench.hookimpl
def facebench_detectors() -> dict[str, str]:
    return {
        "facespace": f"{__name__}.facespace:FaceSpace",
        "facespace-course": f"{__name__}.facespace:AsTaught",
        "haar": f"{__name__}.haar:Haar",
        "hog": f"{__name__}.hog:Hog",
    }
