"""Faces in one photograph share its light and its camera, so the sure ones vouch for others."""

import numpy as np

from facebench import Array
from facebench.scanning import intersections, suppress
from facebench_plugins.detectors.hog.templates import Background

_SURE = 6.0  # a score
_MOST_SURE = 20
# Likeness is the score on a template of one sure face, in standard deviations of the background.
_CHANCE = 1.5  # that of a typical false alarm, which so gains nothing
_MOST_LIKENESS = 5.0  # or one mistake in a repeating pattern would make faces of all of it


def with_context(found: Array, features: Array, background: Background) -> Array:
    """Rows of box and score, each score moved by the window's likeness to the sure faces.

    No window vouches for its own place, and without a sure face nothing changes.
    """
    rescored = found.copy()
    for _ in range(2):  # Those who were vouched for may vouch in turn.
        sure = suppress(rescored[rescored[:, 4] >= _SURE], most=_MOST_SURE)
        if not len(sure):
            break
        rows = (rescored == sure[:, None]).all(axis=2).argmax(axis=1)
        likeness = background.templates(features[rows]).score(features)
        likeness = np.minimum(likeness, _MOST_LIKENESS) - _CHANCE
        apart = intersections(found, sure) == 0
        # The mean, with one more voice that says nothing: a lone witness counts by half.
        rescored[:, 4] = found[:, 4] + (likeness * apart).sum(axis=1) / (apart.sum(axis=1) + 1)
    return rescored
