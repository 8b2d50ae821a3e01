"""Cutting a detected face out as the enrolled crops were cut.

A detector's box may be tighter or taller than those crops, and then nobody would be recognised.
So the detector is shown some of the crops, and where it puts its box on them tells how to undo it.
"""

import numpy as np

from facebench.contracts.arrays import Array
from facebench.images import resize
from facebench.samples.search import Search
from facebench.scanning import crop, overlaps
from facebench.spaces.crops import Crops

_SAME = np.array([[0.0, 0, 1, 1]])
_SAMPLE = 16
_WINDOWS_ACROSS = 2.5  # The crop is enlarged to this, so that a tighter box can be found too.
_ROUGHLY, _NEARLY = 0.25, 0.85  # overlaps


def framing(search: Search, crops: Crops) -> Array:
    """The detector's usual box on a crop: x, y, width and height, as shares of the crop's size."""
    width = round(_WINDOWS_ACROSS * search.window[0])
    size = np.array([width, round(width * np.clip(np.median(crops.aspects), 0.5, 2))])
    margin, boxes = size // 2, []
    for at in np.unique(np.linspace(0, len(crops) - 1, _SAMPLE).astype(int)):
        padded = crop(resize(crops.pixels[at], tuple(size)), [*-margin, *(size + 2 * margin)])
        found = (search.candidates(padded)[:, :4] - [*margin, 0, 0]) / [*size, *size]
        boxes += list(found[overlaps(found, _SAME)[:, 0] > _ROUGHLY][:1])
    usual = np.median(boxes, axis=0) if boxes else _SAME[0]
    # Crops that this detector cut need no change, and the estimate would only add noise.
    return _SAME[0] if overlaps(usual[None], _SAME).item() > _NEARLY else usual


def reframed(box: Array, usual: Array) -> Array:
    """The region in which `box` lies as `usual` lies in a crop."""
    size = box[2:4] / usual[2:]
    return np.array([*(box[:2] - usual[:2] * size), *size])
