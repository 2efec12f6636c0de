"""The space for any loss. Squared error has a quicker one, whose sums are in the interpreter."""

import copy
from typing import Any

import numpy as np

from .._core.primitives import Array
from .._data.losses import Loss
from .._engine.samples import Sample
from .space import Memo, Space, blocks, usable_steps

# Added to the curvature, so that a Newton step stays finite on separable classes.
_DAMPING = 0.01


class LossSpace(Space):
    """The scores are semantics + `offset`.

    The error deviation is the standard deviation of the rows' losses, each signed as a residual
    would be. That of the bare losses would not do: it is zero for a classifier that knows
    nothing, so every real improvement would raise it.
    """

    def __init__(self, loss: Loss, *data: Any, **options: Any) -> None:
        super().__init__(*data, **options)
        self._loss = loss

    def with_offset(self, offset: Array | float) -> "LossSpace":
        """The same data with other fixed scores, such as those of the other classes."""
        shifted = copy.copy(self)
        shifted._offset = offset
        return shifted

    def measure(self, semantics: Array) -> tuple[float, float]:
        errors, deviations = self._finish(self._sums_of(semantics))
        return float(errors[0]), float(deviations[0])

    def score(
        self, sample: Sample, memo: Memo, steps: Array, roughly: bool = False
    ) -> tuple[Array, Array]:
        lightest = 1.0 if self.weights is None else self.weights.min()
        if self._loss.mean_deviance(memo.error) * self.n_rows < lightest * self._loss.negligible:
            return np.full(len(sample), memo.error), np.full(len(sample), memo.deviation)
        precision = np.float32 if roughly else np.float64
        scores, sums = memo.semantics + self._offset, self._sums_of(memo.semantics)
        with np.errstate(all="ignore"):
            for outputs, rows in blocks(sample, self.columns):
                # The first row is the model itself, so that its rounding cancels out.
                moved = np.zeros((len(sample) + 1, outputs.shape[1]), precision)
                np.multiply(outputs, steps[:, None], out=moved[1:])
                moved += scores[rows].astype(precision)
                block = self._loss_sums(moved, rows)
                sums = sums + (block[:, 1:] - block[:, :1])
        return self._finish(sums)

    def _best_steps(self, sample: Sample, columns: Array, memo: Memo, negligible: float) -> Array:
        """One damped Newton step."""
        slope, bend = self._loss.derivatives(self.target, memo.semantics + self._offset)
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        slope, bend = weights * slope, weights * (bend + _DAMPING)
        along, curvature = np.zeros((2, len(sample)))
        for outputs, rows in blocks(sample, columns):
            along += np.einsum("kn,n->k", outputs, slope[rows])
            curvature += np.einsum("kn,kn,n->k", outputs, outputs, bend[rows])
        return usable_steps(along, curvature, curvature > negligible**2 * bend.sum())

    def _sums_of(self, semantics: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._loss_sums((semantics + self._offset)[None], slice(None))

    def _loss_sums(self, scores: Any, rows: slice) -> Array:
        """Σ deviance, Σ signed deviance and Σ deviance² for each row of `scores`."""
        target = self.target[rows].astype(scores.dtype)
        weighted = each = self._loss.deviances(target, scores)
        if self.weights is not None:
            weighted = each * self.weights[rows].astype(scores.dtype)
        signed = np.einsum("...n,...n->...", weighted, self._loss.signs(target, scores))
        squared = np.einsum("kn,kn->k", weighted, each)
        return np.array([weighted.sum(axis=1), signed, squared], np.float64)

    def _finish(self, sums: Array) -> tuple[Array, Array]:
        deviance, mean, square = sums / self.n_rows
        with np.errstate(all="ignore"):
            spread = np.sqrt(np.maximum(square - mean**2, 0.0) * self._bessel)
            errors, deviations = self._loss.error(deviance), self._loss.error(spread)
        return np.fmin(errors, np.inf), np.fmin(deviations, np.inf)
