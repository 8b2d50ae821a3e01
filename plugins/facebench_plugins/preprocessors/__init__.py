"""The built-in preprocessors."""

import facebench


@facebench.hookimpl
def facebench_preprocessors() -> dict[str, str]:
    return {
        "ellipse": f"{__name__}.mask:Ellipse",
        "gamma": f"{__name__}.intensity:Gamma",
        "gradient": f"{__name__}.filters:GradientOrientation",
        "histeq": f"{__name__}.intensity:Equalise",
        "log": f"{__name__}.intensity:Log",
        "median": f"{__name__}.filters:Median",
        "tan-triggs": f"{__name__}.filters:TanTriggs",
        "zscore": f"{__name__}.intensity:ZScore",
    }
