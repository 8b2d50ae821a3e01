"""The built-in protocols."""

import facebench


@facebench.hookimpl
def facebench_protocols() -> dict[str, str]:
    return {
        "disjoint": f"{__name__}.by_people:Disjoint",
        "kfold": f"{__name__}.cross_validation:KFold",
        "leave-one-out": f"{__name__}.cross_validation:LeaveOneOut",
        "open-set": f"{__name__}.by_people:OpenSet",
        "random": f"{__name__}.splits:RandomSplit",
        "split": f"{__name__}.splits:FixedSplit",
    }
