"""A synthetic scene without faces: dead leaves, strokes and stripes, under uneven light."""

import numpy as np
from PIL import Image, ImageDraw

from facebench import Array

SIDE = 512
_LEAVES = 2500
_LEAST_RADIUS = 18  # on the canvas
_GRAINS = (16, 2), (32, 4), (2, 16), (8, 4), (2, 2)  # of textures, as (width, height) in pixels


def clutter(rng: np.random.Generator) -> Array:
    """(SIDE, SIDE) float32 in 0..1."""

    def noise(width: int, height: int) -> Array:
        coarse = rng.standard_normal((SIDE // height, SIDE // width), np.float32)
        return np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BICUBIC))

    scene = _dead_leaves(rng) - 0.5
    for grain in _GRAINS:
        cover = np.clip(4 * (noise(32, 32) - 1.2), 0, 1)  # about a twentieth of the scene
        scene += cover * (0.4 * np.tanh(noise(*grain)) - scene)
    contrast = np.clip(0.6 + 0.3 * noise(64, 64), 0.05, 1)
    shading = sum(0.02 * size**0.5 * noise(size, size) for size in (2, 4, 8, 16, 32))
    return np.clip((0.5 + contrast * scene) * np.exp(shading), 0, 1)


def _dead_leaves(rng: np.random.Generator) -> Array:
    """Shapes that hide one another. With sizes of density 1/r^3, every scale looks alike."""
    canvas = Image.new("L", (2 * SIDE, 2 * SIDE), 128)  # It is halved, to smooth the edges.
    draw = ImageDraw.Draw(canvas)
    # Mostly the large ones first, or they would bury the rest.
    order = np.argsort(np.arange(_LEAVES) + rng.normal(0, 0.15 * _LEAVES, _LEAVES))
    radii = _LEAST_RADIUS / np.sqrt(np.linspace(0.002, 1, _LEAVES)[order, None, None])
    centres = rng.uniform(0, 2 * SIDE, (_LEAVES, 1, 2))
    boxes = centres + radii * rng.lognormal(0, 0.5, (_LEAVES, 1, 2)) * [[-1], [1]]
    paths = centres + radii * rng.normal(0, 1, (_LEAVES, 4, 2))
    styles = rng.integers((0, 10, 2, 0), (7, 250, 7, 360), (_LEAVES, 4))
    for leaf in (
        np.hstack([styles, boxes.reshape(-1, 4), paths.reshape(-1, 8)]).astype(int).tolist()
    ):
        (kind, grey, stroke, angle), box, path = leaf[:4], leaf[4:8], leaf[8:]
        match kind:
            case 0 | 1:
                draw.ellipse(box, grey)
            case 2 | 3:
                draw.polygon(path, grey)
            case 4:
                draw.rectangle(box, grey)
            case 5:
                draw.arc(box, angle, angle + 200, grey, stroke)
            case _:
                draw.line(path, grey, stroke)
    return np.asarray(canvas.reduce(2), np.float32) / 255
