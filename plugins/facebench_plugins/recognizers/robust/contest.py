"""Spending the steps of a fit on the probes and people that are still in doubt, for `robust`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facebench import Array
from facebench_plugins.recognizers.robust.mixture import Fits, Mixture


class Round(NamedTuple):
    """Who takes part in a round, and for how many steps."""

    steps: int
    share: float = 1  # of the people, at most
    fewest: int = 1  # but the share is never fewer than these
    nats: float = math.inf  # Someone drops out who trails the leader by so much evidence in all,
    lag: float = 0  # and by this share of the leader's besides.
    is_final: bool = False  # If so, it is on every pixel, and only where two or more are left.


ROUNDS = (
    Round(1),
    Round(1, nats=40, lag=0.6),
    Round(3, nats=30, lag=0.4),
    Round(4, 0.2, 8, nats=20, lag=0.5),
    Round(7, 0.2, 8, nats=10, lag=0.5, is_final=True),
    Round(7, 0.05, 3, nats=10, lag=0.5, is_final=True),
    Round(14, 0.05, 3, nats=5, lag=0.25, is_final=True),
)
# The warm-up stops when a turn of so many steps gains less than a nat.
_TURNS, _STEPS_A_TURN = 10, 5
# Until the finals, a probe is fitted on every second pixel, if that leaves so many inliers.
_ENOUGH_INLIERS = 700


class Contest:
    """`models` are that of anyone, and then each person's. Their pixels lie tile after tile."""

    def __init__(self, models: Sequence[Array], tiles: int) -> None:
        self._models, self._tiles = [model.astype(np.float32, order="C") for model in models], tiles
        self._mixtures: dict[int, list[Mixture]] = {}

    def evidence(self, probes: Array, rarities: Array) -> Array:
        """(probes, people), in nats a pixel."""
        rough = self._warmed_up(probes, rarities)
        inliers = rough.shares.mean(axis=1) * probes.shape[1]
        strides = np.where(inliers > 2 * _ENOUGH_INLIERS, 2, 1)
        evidence = np.empty((len(probes), len(self._models) - 1))
        for stride in set(strides.tolist()):
            own = strides == stride
            evidence[own] = self._rounds(rough[own], probes[own], rarities[own], stride)
        return evidence

    def _warmed_up(self, probes: Array, rarities: Array) -> Fits:
        """Light and noise are found once, with the model of anyone."""
        anyone, going = self._mixtures_at(1)[0], np.arange(len(probes))
        fits, before = (
            Fits.vague(len(probes), len(anyone.axes), self._tiles),
            np.full(len(probes), -np.inf),
        )
        for _ in range(_TURNS):
            nats = anyone.improve(fits, probes, rarities, going, _STEPS_A_TURN) * probes.shape[1]
            going, before = going[nats - before > 1], nats[nats - before > 1]
        return fits

    def _rounds(self, rough: Fits, probes: Array, rarities: Array, stride: int) -> Array:
        anyone, *people = self._mixtures_at(stride)
        faces = anyone.faces(rough.weights)
        fits = [model.starting_at(faces, rough) for model in people]
        pixels = {x: (self._thinned(probes, x), self._thinned(rarities, x)) for x in {stride, 1}}
        evidence = np.zeros((len(probes), len(people)))
        likely, counted = np.ones(evidence.shape, bool), 1
        for each in ROUNDS:
            most = min(max(math.ceil(each.share * len(people)), each.fewest), len(people))
            ranked = np.sort(np.where(likely, evidence, -np.inf), axis=1)
            near = ranked[:, -1] - each.lag * np.abs(ranked[:, -1]) - each.nats / counted
            likely &= evidence >= np.maximum(ranked[:, -most], near)[:, None]
            going, step = likely.sum(axis=1) > each.is_final, 1 if each.is_final else stride
            for person, (model, fit) in enumerate(
                zip(self._mixtures_at(step)[1:], fits, strict=True)
            ):
                chosen = np.flatnonzero(likely[:, person] & going)
                evidence[chosen, person] = model.improve(fit, *pixels[step], chosen, each.steps)
            counted = pixels[step][0].shape[1]
        return evidence

    def _mixtures_at(self, stride: int) -> list[Mixture]:
        if stride not in self._mixtures:
            self._mixtures[stride] = [
                Mixture(self._thinned(x, stride), self._tiles) for x in self._models
            ]
        return self._mixtures[stride]

    def _thinned(self, rows: Array, stride: int) -> Array:
        tiled = rows.reshape(len(rows), self._tiles, -1)
        return np.ascontiguousarray(tiled[..., ::stride]).reshape(len(rows), -1)
