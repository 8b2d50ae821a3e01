"""Rebuild every report from FACEBENCH_DATA. Pictures of real people go to `illustrated/` only."""

import sys
from pathlib import Path

from facebench.cli.main import invoke
from facebench.io.files import data_folder

HERE = Path(__file__).parent


def illustrations() -> list[list[str]]:
    """The command lines for the pictures that are not the output of an experiment file."""
    out, photo = HERE / "illustrated", data_folder() / "course" / "group" / "group01.tga"
    lines: list[list[str | Path]] = [
        [*["basis", "-d", "course", "-k", "10", "-o"], out / "expression-eigenfaces.png"],
        [*["morph", "01", "02", "-d", "course", "-o"], out / "morph.png", "-o", out / "morph.gif"],
    ]
    for name in ("eigen", "fisher", "subspace"):
        for subset in "13":
            picture = out / f"lighting-{name}-trained-on-{subset}.png"
            lines.append([*f"basis -d yaleb -r {name} --train {subset} -o".split(), picture])
    detectors = {
        "as-taught": "facespace-course",
        "facespace": "facespace",
        "hog": "hog",
        "haar": "haar",
    }
    for name, spec in detectors.items():
        find = ["find", photo, *f"--faces course --detector {spec} --mark 4".split()]
        heat = [] if name == "haar" else ["--heatmap", out / f"finding-{name}-heat.png"]
        lines.append([*find, "-o", out / f"finding-{name}.png", *heat])
    return [[str(word) for word in line] for line in lines]


if __name__ == "__main__":
    configs = sorted(HERE.glob("*.toml"))
    if not (HERE / "dlib-models").exists():
        print("lfw.toml is passed over: it needs dlib's models in reports/dlib-models.")
        configs.remove(HERE / "lfw.toml")
    experiments = [["run", "--config", str(path)] for path in configs]
    for line in [*experiments, *illustrations()]:
        if status := invoke(line):
            sys.exit(status)
