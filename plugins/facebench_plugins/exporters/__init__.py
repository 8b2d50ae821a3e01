"""The built-in exporters."""

import facebench


@facebench.hookimpl
def facebench_exporters() -> dict[str, str]:
    return {
        "csv": f"{__name__}.records:Csv",
        "json": f"{__name__}.records:Json",
        "latex": f"{__name__}.tables:Latex",
        "markdown": f"{__name__}.tables:Markdown",
    }
