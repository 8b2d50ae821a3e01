"""A plugin in pure Python, serial and with two workers; and `--help` beside its imports."""

import sys

import facebench


class PurePython(facebench.Embedder):
    """Sum each row's powers in an interpreted loop."""

    def embed(self, images: facebench.Array) -> list[list[float]]:
        return [
            [sum(pixel**power for pixel in row) for row in image for power in range(1, 41)]
            for image in images.tolist()
        ]


@facebench.hookimpl
def facebench_recognizers() -> dict[str, type]:
    return {"pure-python": PurePython}


if __name__ == "__main__":
    from tabulate import tabulate
    from timing import FACEBENCH, race

    run = [*FACEBENCH, "run", "--plugin", __file__, "-r", "pure-python", "--repeats", "2"]
    serial, two = race({"serial": run, "two": [*run, "--jobs", "2"]}, 3).values()
    imports = [sys.executable, "-c", "import typer, rich"]
    helped, imported = race({"help": [*FACEBENCH, "--help"], "imports": imports}, 15).values()
    rows = [
        ["serial / --jobs 2", serial, two, f"{serial.seconds / two.seconds:.2f}"],
        [
            "--help / import typer, rich",
            helped,
            imported,
            f"{helped.seconds / imported.seconds:.2f}",
        ],
    ]
    print(tabulate(rows, ["A / B", "A", "B", "Ratio"], "github"))
