"""Log loss: the space in which a formula is the score of one class."""

import copy
import math
from typing import Any

import numpy as np

from .._core.primitives import Array
from .._engine.samples import Sample
from .space import Memo, Space, blocks, usable_steps

# Added to the curvature, so that a Newton step stays finite on separable classes.
_DAMPING = 0.01


class LogisticSpace(Space):
    """`target` is 1 for the class and 0 for the rest, and the log odds are semantics + `offset`.

    The error is the mean log loss. The error deviation is the standard deviation of the rows'
    losses, each signed by its class as a residual would be. That of the bare losses would not
    do: it is zero for a model that knows nothing, so every real improvement would raise it.
    """

    offset: Array | float = 0.0

    def with_offset(self, offset: Array | float) -> "LogisticSpace":
        """The same data with other fixed log odds, such as the other classes' scores."""
        shifted = copy.copy(self)
        shifted.offset = offset
        return shifted

    def measure(self, semantics: Array) -> tuple[float, float]:
        errors, deviations = self._finish(self._sums_of(semantics))
        return float(errors[0]), float(deviations[0])

    def score(
        self, sample: Sample, memo: Memo, steps: Array, roughly: bool = False
    ) -> tuple[Array, Array]:
        lightest = 1.0 if self.weights is None else self.weights.min()
        if memo.error * self.n_rows < lightest * math.log(2):
            # Less than any row's loss on the border: the classes are separated, and all that is
            # left to gain is confidence without end. No neighbour counts as an improvement.
            return np.full(len(sample), memo.error), np.full(len(sample), memo.deviation)
        precision = np.float32 if roughly else np.float64
        odds, sums = memo.semantics + self.offset, self._sums_of(memo.semantics)
        with np.errstate(all="ignore"):
            for outputs, rows in blocks(sample, self.columns):
                # The first row is the model itself, so that its rounding cancels out.
                moved = np.zeros((len(sample) + 1, outputs.shape[1]), precision)
                np.multiply(outputs, steps[:, None], out=moved[1:])
                moved += odds[rows].astype(precision)
                block = self._loss_sums(moved, rows)
                sums = sums + (block[:, 1:] - block[:, :1])
        return self._finish(sums)

    def _optimal_steps(
        self, sample: Sample, columns: Array, memo: Memo, negligible: float
    ) -> Array:
        """One damped Newton step."""
        chance = (1 + np.tanh((memo.semantics + self.offset) / 2)) / 2
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        slope, bend = weights * (self.target - chance), weights * (chance * (1 - chance) + _DAMPING)
        along, curvature = np.zeros((2, len(sample)))
        for outputs, rows in blocks(sample, columns):
            along += np.einsum("kn,n->k", outputs, slope[rows])
            curvature += np.einsum("kn,kn,n->k", outputs, outputs, bend[rows])
        return usable_steps(along, curvature, curvature > negligible**2 * bend.sum())

    def _sums_of(self, semantics: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._loss_sums((semantics + self.offset)[None], slice(None))

    def _loss_sums(self, odds: Any, rows: slice) -> Array:
        """Σ loss, Σ signed loss and Σ loss² for each row of `odds`, which is overwritten."""
        sign = (2 * self.target[rows] - 1).astype(odds.dtype)
        odds *= sign
        size = np.abs(odds)
        odds -= size  # twice the margin of a row on the wrong side; NaN if it is infinite
        loss = np.exp(-np.minimum(size, 80, out=size), out=size)
        # NumPy vectorises log but not log1p, which float32 is too coarse to need.
        loss = np.log1p(loss) if odds.dtype == np.float64 else np.log(loss + 1)
        loss -= odds / 2
        weighted = loss if self.weights is None else loss * self.weights[rows].astype(odds.dtype)
        signed, squared = (
            np.einsum("kn,n->k", weighted, sign),
            np.einsum("kn,kn->k", weighted, loss),
        )
        return np.array([weighted.sum(axis=1), signed, squared], np.float64)

    def _finish(self, sums: Array) -> tuple[Array, Array]:
        loss, mean, square = sums / self.n_rows
        with np.errstate(all="ignore"):
            deviations = np.sqrt(np.maximum(square - mean**2, 0.0) * self._bessel)
        return np.fmin(loss, np.inf), np.fmin(deviations, np.inf)
