"""The built-in exporters."""

import facebench


@facebench.hookimpl
def facebench_exporters() -> dict[str, str]:
    return {
        "csv": f"{__name__}.records:Csv",
        "json": f"{__name__}.records:Json",
        "markdown": f"{__name__}.tables:Markdown",
        "latex": f"{__name__}.tables:Latex",
        "html": f"{__name__}.tables:Html",
        "report": f"{__name__}.report:Report",
        "png": f"{__name__}.plots:Png",
        "svg": f"{__name__}.plots:Svg",
        "pdf": f"{__name__}.plots:Pdf",
        "embeddings": f"{__name__}.records:Npz",
        "bob": f"{__name__}.records:Bob",
    }
