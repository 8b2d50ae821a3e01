"""The built-in perturbations."""

import facebench


@facebench.hookimpl
def facebench_perturbations() -> dict[str, str]:
    return {
        "salt-pepper": f"{__name__}.noise:SaltPepper",
    }
