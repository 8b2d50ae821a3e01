from dataclasses import dataclass

import numpy as np

from facebench import Array, Recognizer, parameter
from facebench.linalg import blocks
from facebench_plugins.recognizers.dictionary import Dictionary, unit_images

MOST_STEPS = 20_000
_STEPS_BETWEEN_CHECKS = 10
_PROBES_AT_ONCE = 64
# These two change how soon ADMM converges, not what it converges to.
_PENALTY = 4.0
_STRETCH = 0.25


@dataclass(frozen=True)
class SparseRepresentation(Recognizer):
    """Sparse representation with an error term: min |x|_1 + |e|_1 such that y = A x + e.

    Wright et al., "Robust face recognition via sparse representation", IEEE TPAMI 31(2), 2009.
    """

    tolerance: float = parameter(3e-5, "the solver's final residual", low=3e-6, high=0.1)

    def enroll(self, images: Array, labels: Array) -> "SparseCoder":
        return SparseCoder(Dictionary(images, labels), self.tolerance)


class SparseCoder:
    """Solves the linear program by ADMM, as least absolute deviations of [A; I] x from [y; 0].

    Boyd et al., "Distributed optimization and statistical learning via the alternating direction
    method of multipliers", 2011, section 6.1. Each step is pulled towards a recent anchor (Halpern
    iteration with restarts), which reaches a small residual several times sooner.
    """

    def __init__(self, dictionary: Dictionary, tolerance: float) -> None:
        self._dictionary, self._tolerance = dictionary, tolerance
        count, pixels = dictionary.atoms.shape
        # Weights are far larger than pixels, so their rows are scaled down and their cost up.
        stacked = np.hstack([dictionary.atoms, _STRETCH * np.eye(count)])
        costs = np.concatenate([np.ones(pixels), np.full(count, 1 / _STRETCH)])
        self._limits = (costs / (_PENALTY * np.sqrt(pixels))).astype(np.float32)
        # In an orthonormal basis, the least-squares step is well conditioned enough for float32.
        lower = np.linalg.cholesky(dictionary.gram + _STRETCH**2 * np.eye(count))
        self._to_weights = np.linalg.inv(lower)
        self._basis = (self._to_weights @ stacked).astype(np.float32)

    def distances(self, probes: Array) -> Array:
        """|y - e - A x|, with only that person's weights."""
        weights = self.weights(probes)
        products = weights @ self._dictionary.gram  # of y - e, which is A x
        return self._dictionary.residuals(weights, products, np.vecdot(weights, products))

    def weights(self, probes: Array) -> Array:
        """The x of each probe."""
        parts = blocks(len(probes), _PROBES_AT_ONCE)
        return np.concatenate([self._solved(unit_images(probes[part])) for part in parts])

    def _solved(self, rows: Array) -> Array:
        targets = np.pad(rows.astype(np.float32), ((0, 0), (0, len(self._basis))))
        state = anchor = np.zeros_like(targets)  # the errors plus the scaled dual variables
        solutions = np.empty((len(rows), len(self._basis)))
        live, anchored = np.arange(len(rows)), 0
        for step in range(1, MOST_STEPS + 1):
            duals = np.clip(state, -self._limits, self._limits)
            cleaned = targets - state + duals  # y - e, where e is the state after soft thresholding
            coordinates = (cleaned + duals) @ self._basis.T
            gaps = cleaned - coordinates @ self._basis
            state = state + 2 * gaps
            state += (anchor - state) / (step - anchored + 1)
            if step - anchored >= max(20, anchored // 4):
                anchor, anchored = state, step
            if step % _STEPS_BETWEEN_CHECKS == 0:
                # Each probe stops by its own residual, whatever else is in the batch.
                solutions[live] = coordinates
                going = np.vecdot(gaps, gaps) > self._tolerance**2
                live, targets, state, anchor = (a[going] for a in (live, targets, state, anchor))
                if not len(live):
                    return solutions @ self._to_weights
        raise ArithmeticError(f"no convergence in {MOST_STEPS:,} steps. Raise tolerance")
