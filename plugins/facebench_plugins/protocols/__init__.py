"""The built-in protocols."""

import facebench


@facebench.hookimpl
def facebench_protocols() -> dict[str, str]:
    return {
        "split": f"{__name__}.split:Split",
    }
