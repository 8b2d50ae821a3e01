"""Perturbing a photograph. Its marks follow any step that shifts, turns or flips it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facebench.contracts.arrays import Array
from facebench.contracts.draws import Draws
from facebench.contracts.steps import Perturbation
from facebench.engine.feed import Pipeline
from facebench.metrics.detection import as_boxes
from facebench.registry.specs import Chain

# The value of a plane that only a change of brightness or colour would alter.
_CONSTANT = 0.3


class Scene(NamedTuple):
    pixels: Array
    faces: Array
    ignored: Array


def applied(chain: Chain, pixels: Array, index: int, seed: int) -> Array:
    """One image of a set, perturbed. Its index in the set picks its noise."""
    pipeline = Pipeline(np.broadcast_to(pixels, (index + 1, *pixels.shape)), (), seed)
    return pipeline.perturbed(np.array([index]), chain, 0)[0]


def perturbed(chain: Chain, scene: Scene, index: int, seed: int) -> Scene:
    if not chain:
        return scene
    (height, width), faces, ignored = scene.pixels.shape[:2], scene.faces, scene.ignored
    # A picture of its own coordinates shows where a step takes each pixel from.
    span = max(height, width)
    down, across = (np.indices((height, width), np.float32) + 0.5) / span
    places = np.dstack([across, down, np.full_like(down, _CONSTANT)])
    for at, step in enumerate(chain):
        # Idle steps stand in for the earlier ones, so that this one draws the same numbers.
        alone = (*(replace(earlier, plugin=_Idle()) for earlier in chain[:at]), step)
        if motion := _rigid_motion(applied(alone, places, index, seed), places, span):
            faces, ignored = _moved(faces, *motion), _moved(ignored, *motion)
    boxes = as_boxes(faces)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    gone = ((centres < 0) | (centres > (width, height))).any(axis=1)
    pixels = applied(chain, scene.pixels, index, seed)
    return Scene(pixels, faces[~gone], np.vstack([ignored, boxes[gone]]))


class _Idle(Perturbation):
    def apply(self, images: Array, draws: Draws) -> Array:
        return images


def _rigid_motion(sources: Array, places: Array, span: int) -> tuple[Array, Array] | None:
    """The turn and the shift that take a point to its new place, if nothing else happened."""
    step = max(min(places.shape[:2]) // 32, 1)
    before, after = (x[::step, ::step].reshape(-1, 3).astype(float) for x in (sources, places))
    # Elsewhere the edge was repeated into a gap, or the gap was filled.
    inside = ((before > places[0, 0] + 1 / span) & (before < places[-1, -1] - 1 / span))[:, :2]
    kept = inside.all(axis=1) & np.isclose(before[:, 2], _CONSTANT, atol=1e-6)
    if kept.sum() < 6:
        return None
    before, after = np.column_stack([before[kept, :2], np.ones(kept.sum())]), after[kept, :2]
    motion = np.linalg.lstsq(before, after)[0]
    turn, shift = motion[:2], span * motion[2]
    exact = np.abs(before @ motion - after).max() * span < 1
    if not (exact and np.allclose(turn @ turn.T, np.eye(2), atol=0.01)):
        return None
    still = np.abs(before[:, :2] - after).max() * span < 0.01
    return None if still else (turn, shift)


def _moved(marks: Array, turn: Array, shift: Array) -> Array:
    """Landmarks move with the picture. A box stays upright, and its centre moves."""
    if marks.ndim == 3:
        return marks @ turn + shift
    halves = marks[:, 2:] / 2
    return np.hstack([(marks[:, :2] + halves) @ turn + shift - halves, marks[:, 2:]])
