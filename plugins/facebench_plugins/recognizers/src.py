from dataclasses import dataclass

import numpy as np

from facebench import Array, Recognizer, parameter
from facebench.linalg import blocks, energies
from facebench_plugins.recognizers.dictionary import Dictionary, unit_images

MOST_STEPS = 20_000
_STEPS_BETWEEN_CHECKS = 10
_PROBES_AT_ONCE = 64
# These three change how soon ADMM converges, not what it converges to.
_PENALTY = 10.0
_STRETCH = 0.25
_RELAXATION = 1.8


@dataclass(frozen=True)
class SparseRepresentation(Recognizer):
    """Sparse representation with an error term: min |x|_1 + |e|_1 such that y = A x + e.

    Wright et al., "Robust face recognition via sparse representation", IEEE TPAMI 31(2), 2009.
    """

    tolerance: float = parameter(3e-4, "residuals at which the solver stops", low=1e-6, high=0.1)

    def enroll(self, images: Array, labels: Array) -> "SparseCoder":
        return SparseCoder(Dictionary(images, labels), self.tolerance)


class SparseCoder:
    """Solves the linear program by ADMM, as least absolute deviations of [A; I] x from [y; 0].

    Boyd et al., "Distributed optimization and statistical learning via the alternating direction
    method of multipliers", 2011, section 6.1.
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
        errors, duals = np.zeros_like(targets), np.zeros_like(targets)
        solutions = np.empty((len(rows), len(self._basis)))
        live = np.arange(len(rows))
        for step in range(1, MOST_STEPS + 1):
            coordinates = (targets - errors + duals) @ self._basis.T
            gaps = targets - coordinates @ self._basis - errors
            before, errors = errors, errors + duals + _RELAXATION * gaps
            duals = np.clip(errors, -self._limits, self._limits)
            errors -= duals  # Soft thresholding leaves what clipping took off.
            if step % _STEPS_BETWEEN_CHECKS == 0:
                # Each probe stops by its own residuals, whatever else is in the batch.
                solutions[live] = coordinates
                going = energies(gaps) + energies(errors - before) > self._tolerance**2
                live, targets, errors, duals = (a[going] for a in (live, targets, errors, duals))
                if not len(live):
                    return solutions @ self._to_weights
        raise ArithmeticError(f"no convergence in {MOST_STEPS:,} steps. Raise tolerance")
