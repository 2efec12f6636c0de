"""Log loss: the space in which a formula is the score of one class."""

import copy
from typing import Any

import numpy as np

from .._engine.samples import Sample
from .._expressions.primitives import Array
from .space import Memo, Space, blocks, usable_steps

# Added to the curvature, so that a Newton step stays finite on separable classes.
_DAMPING = 0.01


class LogisticSpace(Space):
    """`target` is 1 for the class and 0 for the rest, and the log odds are semantics + `offset`.

    The error is the mean log loss. The error deviation is the standard deviation of the signed
    residuals, label minus probability. That of their sizes would not do: it is zero for a model
    that knows nothing, so every real improvement would raise it.
    """

    offset: Array | float = 0.0

    def with_offset(self, offset: Array | float) -> "LogisticSpace":
        """The same data with other fixed log odds, such as the other classes' scores."""
        shifted = copy.copy(self)
        shifted.offset = offset
        return shifted

    def probabilities(self, semantics: Array) -> Array:
        return (1 + np.tanh((semantics + self.offset) / 2)) / 2

    def measure(self, semantics: Array) -> tuple[float, float]:
        sums = self._loss_sums((semantics + self.offset)[None], slice(None))
        errors, deviations = self._finish(sums)
        return float(errors[0]), float(deviations[0])

    def score(
        self, sample: Sample, memo: Memo, steps: Array, roughly: bool = False
    ) -> tuple[Array, Array]:
        odds = memo.semantics + self.offset
        change = np.zeros((3, len(sample)))
        for outputs, rows in blocks(sample, self.columns):
            with np.errstate(all="ignore"):
                moved = odds[rows] + steps[:, None] * outputs
            change += self._loss_sums(moved, rows) - self._loss_sums(odds[None, rows], rows)
        return self._finish(self._loss_sums(odds[None], slice(None)) + change)

    def _optimal_steps(
        self, sample: Sample, columns: Array, memo: Memo, negligible: float
    ) -> Array:
        """One damped Newton step."""
        chance = self.probabilities(memo.semantics)
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        slope, bend = weights * (self.target - chance), weights * (chance * (1 - chance) + _DAMPING)
        along, curvature = np.zeros((2, len(sample)))
        for outputs, rows in blocks(sample, columns):
            along += np.einsum("kn,n->k", outputs, slope[rows])
            curvature += np.einsum("kn,kn,n->k", outputs, outputs, bend[rows])
        return usable_steps(along, curvature, curvature > negligible**2 * bend.sum())

    def _loss_sums(self, odds: Array, rows: slice) -> Any:
        """Σ loss, Σ residual and Σ residual² for each row of `odds`."""
        sign = 2 * self.target[rows] - 1
        with np.errstate(all="ignore"):
            margin = np.where(np.isfinite(odds), odds * sign, np.nan)
            small = np.exp(-np.abs(margin))
            loss = np.log1p(small) - np.minimum(margin, 0.0)
            residual = sign * np.where(margin > 0, small, 1.0) / (1 + small)
            weights = 1.0 if self.weights is None else self.weights[rows]
            return np.array([(weights * part).sum(1) for part in (loss, residual, residual**2)])

    def _finish(self, sums: Array) -> tuple[Array, Array]:
        loss, mean, square = sums / self.n_rows
        deviations = np.sqrt(np.maximum(square - mean**2, 0.0) * self._bessel)
        return np.fmin(loss, np.inf), np.fmin(deviations, np.inf)
