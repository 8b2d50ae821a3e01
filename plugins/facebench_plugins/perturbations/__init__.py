"""The built-in perturbations."""

import facebench


@facebench.hookimpl
def facebench_perturbations() -> dict[str, str]:
    return {
        "blur": f"{__name__}.quality:Blur",
        "corrupt": f"{__name__}.noise:Corrupt",
        "gaussian": f"{__name__}.noise:Gaussian",
        "jpeg": f"{__name__}.quality:Jpeg",
        "low-res": f"{__name__}.quality:LowResolution",
        "occlude": f"{__name__}.occlusion:Occlude",
        "rotate": f"{__name__}.geometry:Rotate",
        "salt-pepper": f"{__name__}.noise:SaltPepper",
        "shift": f"{__name__}.geometry:Shift",
        "speckle": f"{__name__}.noise:Speckle",
    }
