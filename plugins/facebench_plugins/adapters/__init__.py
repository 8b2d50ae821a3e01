"""Recognizers that wrap other libraries' models."""

import facebench


@facebench.hookimpl
def facebench_recognizers() -> dict[str, str]:
    return {}
