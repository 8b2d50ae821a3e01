"""The built-in detectors."""

import facebench


@facebench.hookimpl
def facebench_detectors() -> dict[str, str]:
    return {}
