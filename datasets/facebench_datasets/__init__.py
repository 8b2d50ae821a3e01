"""The built-in datasets."""

import facebench


@facebench.hookimpl
def facebench_datasets() -> dict[str, str]:
    return {
        "course": f"{__name__}.course:Course",
        "deck": f"{__name__}.deck:Deck",
        "dome": f"{__name__}.dome:Dome",
        "folder": f"{__name__}.folder:Folder",
        "ijb": f"{__name__}.ijb:Ijb",
        "lfw": f"{__name__}.lfw:Lfw",
        "mat": f"{__name__}.mat:Mat",
        "pack": f"{__name__}.pack:Pack",
        "scenes": f"{__name__}.scenes:SceneFiles",
        "yaleb": f"{__name__}.yaleb:YaleB",
    }
