"""The built-in preprocessors."""

import facebench


@facebench.hookimpl
def facebench_preprocessors() -> dict[str, str]:
    return {
        "zscore": f"{__name__}.intensity:ZScore",
    }
