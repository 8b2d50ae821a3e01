"""A picture with no face in it, on which to set a threshold."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from facebench import Array
from facebench.images import to_unit

_SIDE, _LEAVES = 400, 4000


@cache
def dead_leaves() -> Array:
    """Overlapping ellipses. Their sizes follow a power law, as things in photographs do."""
    rng = np.random.default_rng(0)
    radii = np.sort(2 / np.sqrt(rng.uniform(0.001, 1, _LEAVES)))[::-1]
    centres = rng.uniform(0, _SIDE, (2, _LEAVES))
    stretch = rng.uniform(0.5, 2, _LEAVES)
    reach = np.array([radii * stretch, radii / stretch])
    boxes = np.vstack([centres - reach, centres + reach]).T
    picture = Image.new("L", (_SIDE, _SIDE), 128)
    draw = ImageDraw.Draw(picture)
    for box, grey in zip(boxes.tolist(), rng.integers(0, 255, _LEAVES).tolist(), strict=True):
        draw.ellipse(box, grey)
    return to_unit(np.asarray(picture.filter(ImageFilter.GaussianBlur(0.8))))
