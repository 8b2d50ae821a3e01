"""The flags of the commands that search photographs."""

from typing import Annotated

from facebench.cli.options import option

Detector = Annotated[
    str | None, option("--detector", value="SPEC", help="The detector: by default, hog.")
]
Faces = Annotated[
    str | None, option("--faces", value="SPEC", help="The crops to fit it on: by default, dome.")
]
Scale = Annotated[
    str | None,
    option("--scale", value="RANGE", help="Resize the photo by only these, as 0.45..0.55+0.01."),
]
MinFace = Annotated[
    float | None,
    option("--min-face", value="PIXELS", help="The width of the smallest face to look for."),
]
