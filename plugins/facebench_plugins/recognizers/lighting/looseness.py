"""How far a gallery's faces are out of line, which tells how much movement to allow a probe."""

import numpy as np

from facebench import Array
from facebench_plugins.recognizers.lighting.patches import (
    COARSE,
    COARSE_REACH,
    edges,
    patches,
    shifted_products,
)

_ALIGNED = 0.1  # Mild changes of light alone stay below this.
_MOST_IMAGES = 128  # of one person, since every pair is compared


def looseness(people: list[Array]) -> float:
    """The share of the likeness of a person's images that is lost if patches may not move.

    It is 0 for aligned faces. With one image of each person there is no telling: it is one half.
    """
    still = moving = 0.0
    for images in people:
        sample = images[:: 1 + len(images) // _MOST_IMAGES]
        features = edges(sample if sample.ndim == 3 else sample.mean(axis=3), COARSE)
        likeness = shifted_products(patches(features), features, COARSE_REACH) ** 2
        pairs = likeness[:, :, ~np.eye(len(features), dtype=bool)]
        still += float(pairs[len(pairs) // 2].sum())
        moving += float(pairs.max(axis=0).sum())
    lost = 1 - still / moving if moving else 0.5
    return lost if lost > _ALIGNED else 0
