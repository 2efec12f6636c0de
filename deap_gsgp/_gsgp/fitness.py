"""The errors of a space's models and of their neighbours: by squared error, or by any loss."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.graph import Node
from .._core.primitives import CONST, GATES, INPUT, Array
from .._data.losses import Loss
from .._engine import bits, evaluation
from .._engine.interpreter import Against
from .._engine.program import Program
from .._engine.samples import Sample, Trees
from .._engine.vectors import error_moments, least_squares_step, neighbour_errors

if TYPE_CHECKING:
    from .memos import Memo
    from .space import Space

Scores = tuple[Array, Array]

_MATRIX_VALUES = 2**16
_UNWEIGHTED = np.empty((0, 0))
_OF_BITS = bytes([INPUT, CONST, *GATES.values()])
# Added to the curvature, so that a Newton step stays finite on separable classes. Where the
# curvature depends on the target's units, it is a share of the mean curvature.
_DAMPING = 0.01


def _blocks(sample: Sample, columns: Array) -> Iterator[tuple[Array, slice]]:
    """The sample's outputs, a bounded number of rows at a time."""
    length = max(64, _MATRIX_VALUES // len(sample))
    for start in range(0, columns.shape[1], length):
        rows = slice(start, start + length)
        yield sample.outputs(columns[:, rows]), rows


def changes_of(sample: Sample, columns: Array, memo: "Memo") -> Iterator[tuple[Array, slice]]:
    """As `_blocks`, of what each member adds to the model at a step of 1."""
    for outputs, rows in _blocks(sample, columns):
        yield outputs * memo.semantics[rows] if sample.multiplies else outputs, rows


@np.errstate(all="ignore")
def _usable_steps(along: Array, hessian: Array, least: Any, multiplied: Array | None) -> Array:
    """0 where the curvature is at most `least`, which is for a term that is only added."""
    steps, scale = along / hessian, 1.0 if multiplied is None else np.mean(multiplied**2)
    return np.where((hessian > least * scale) & np.isfinite(steps), steps, 0.0)


class ZeroOneLoss(Loss):
    """The share of wrong rows, for Boolean functions and rules."""

    name, metric = "zero_one", "share of wrong rows"

    def deviances(self, target: Array, scores: Array) -> Array:
        return (target != scores) * 1.0

    def signs(self, target: Array, scores: Array) -> Array:
        return np.ones_like(scores)


ZERO_ONE_LOSS = ZeroOneLoss()


class Scoring:
    """How a space keeps a model's outputs in a memo's vector, and scores it and its neighbours."""

    rows_per_value = 1

    def __init__(self, space: "Space") -> None:
        self.space = space

    def can_store(self, tree: Node) -> bool:
        return True

    def read(self, vector: Array) -> Array:
        return vector[: self.space.n_rows]

    def write(self, vector: Array, outputs: Array) -> None:
        vector[: self.space.n_rows], vector[self.space.n_rows : self.space.width] = outputs, 0.0

    def store(self, program: Program, homes: Any, shift: int) -> Array:
        """Put each output in its vector. Return a row of errors and one of deviations, or none."""
        against, space = Against(None, homes=homes, shift=shift), self.space
        evaluation.score(program, space.columns, against, np.float64, space.n_jobs)
        return np.empty((0, len(homes)))

    def measure(self, outputs: Array) -> list[float]:
        """The error and the deviation, where `store` gave none; what is not finite is the worst."""
        raise NotImplementedError

    def best_steps(self, sample: Sample, columns: Array, memo: "Memo", negligible: float) -> Array:
        raise NotImplementedError

    def score(self, sample: Sample, memo: "Memo", steps: Array, roughly: bool) -> Scores:
        raise NotImplementedError


class SquaredScoring(Scoring):
    """Its sums are in the interpreter, so a sample's outputs are never stored."""

    def store(self, program: Program, homes: Any, shift: int) -> Array:
        space, scores = self.space, np.empty((2, len(homes)))
        against = Against(None, space.target, weights=space.weights, homes=homes, shift=shift)
        sums = evaluation.score(program, space.columns, against, np.float64, space.n_jobs)
        weights = _UNWEIGHTED if space.weights is None else space.weights[None]
        error_moments(sums, homes, shift, space.target, weights, space._bessel, scores)
        return scores

    def best_steps(self, sample: Sample, columns: Array, memo: "Memo", negligible: float) -> Array:
        against = self._against(np.zeros(len(sample)), sample, memo, 1.0)
        along, energy, _ = self._sums(sample, columns, against, np.float64).T
        multiplied = memo.semantics if sample.multiplies else None
        return _usable_steps(along, energy, negligible**2 * self.space.n_rows, multiplied)

    def best_step(self, term: Array, outputs: Array, negligible: float, multiplies: bool) -> float:
        space = self.space
        weights = _UNWEIGHTED if space.weights is None else space.weights[None]
        return least_squares_step(term, outputs, space.target, weights, negligible, multiplies)

    def score(self, sample: Sample, memo: "Memo", steps: Array, roughly: bool) -> Scores:
        error, deviation = memo.scores()[:2]
        if error == math.inf:  # no mutation can mend an output that is not finite
            return np.full(len(sample), math.inf), np.full(len(sample), math.inf)
        space, unit, scores = self.space, error or 1.0, np.empty((2, len(sample)))
        relative = steps if sample.multiplies else steps / unit
        # Near-equal errors would lose their deviation to rounding.
        rough = roughly and space.suits_float32 and deviation > 0.01 * error
        rough = rough and 1e-12 < abs(relative.item(0)) < 1e12
        against, sums = self._against(relative, sample, memo, unit), None
        if rough and space._resident:
            sums = space._resident.score(sample, against)
        if sums is None:
            sums = self._sums(sample, space.columns, against, np.float32 if rough else np.float64)
        model = (float(space.n_rows), unit, error, deviation, space._bessel)
        if neighbour_errors(sums, relative, *model, scores) and rough:
            overflowed = np.flatnonzero(np.isinf(scores[0]))
            nodes = [sample.node(index) for index in overflowed.tolist()]
            again = Trees.of(nodes, space.n_inputs, sample.multiplies)
            scores[:, overflowed] = self.score(again, memo, steps[overflowed], False)
        return scores[0], scores[1]

    def _against(self, steps: Array, sample: Sample, memo: "Memo", unit: float) -> Against:
        space = self.space
        return Against(steps, space.target, memo.semantics, space.weights, unit, sample.multiplies)

    def _sums(self, sample: Sample, columns: Array, against: Against, precision: Any) -> Array:
        if sample.program is not None:
            return evaluation.score(sample.program, columns, against, precision, self.space.n_jobs)
        given = Trees.of_inputs(len(sample))
        parts = _blocks(sample, columns)
        return np.sum([self._sums(given, h, against.on(rows), precision) for h, rows in parts], 0)


class LossScoring(Scoring):
    """The scores are the semantics plus the space's offset.

    The error deviation is the standard deviation of the rows' losses, each signed as a residual
    would be. That of the bare losses would not do: it is zero for a classifier that knows
    nothing, so every real improvement would raise it.
    """

    def __init__(self, space: "Space") -> None:
        super().__init__(space)
        self._loss, self._offset, self._bessel = space._loss, space._offset, space._bessel
        self.columns, self.target, self.weights = space.columns, space.target, space.weights
        self.n_rows = space.n_rows

    @np.errstate(all="ignore")
    def measure(self, outputs: Array) -> list[float]:
        return np.ravel(self._finish(self._loss_sums(outputs[None] + self._offset))).tolist()

    @np.errstate(all="ignore")
    def score(self, sample: Sample, memo: "Memo", steps: Array, roughly: bool) -> Scores:
        lightest = 1.0 if self.weights is None else self.weights.min()
        if self._loss.mean_deviance(memo.error) * self.n_rows < lightest * self._loss.negligible:
            return np.full(len(sample), memo.error), np.full(len(sample), memo.deviation)
        precision = np.float32 if roughly else np.float64
        scores = memo.semantics + self._offset
        sums = self._loss_sums(scores[None])
        for changes, rows in changes_of(sample, self.columns, memo):
            # The first row is the model itself, so that its rounding cancels out.
            moved = np.zeros((len(sample) + 1, changes.shape[1]), precision)
            np.multiply(changes, steps[:, None], out=moved[1:])
            moved += scores[rows].astype(precision)
            block = self._loss_sums(moved, rows)
            sums = sums + (block[:, 1:] - block[:, :1])
        return self._finish(sums)

    @np.errstate(all="ignore")
    def best_steps(self, sample: Sample, columns: Array, memo: "Memo", negligible: float) -> Array:
        """One damped Newton step, which changes no row's logarithm of an amount by over 1."""
        loss = self._loss
        gradient, hessian = loss.derivatives(self.target, memo.semantics + self._offset)
        weights = np.ones(self.n_rows) if self.weights is None else self.weights
        unit = np.mean(weights * hessian) if loss.has_dispersion else 1.0
        gradient, hessian = weights * gradient, weights * (hessian + _DAMPING * unit)
        along, curvature, peak = np.zeros((3, len(sample)))
        for changes, rows in changes_of(sample, columns, memo):
            along += np.einsum("kn,n->k", changes, gradient[rows])
            curvature += np.einsum("kn,kn,n->k", changes, changes, hessian[rows])
            if loss.takes_exposure:
                peak = np.maximum(peak, np.abs(changes).max(axis=1))
        multiplied = memo.semantics if sample.multiplies else None
        steps = _usable_steps(along, curvature, negligible**2 * hessian.sum(), multiplied)
        return np.fmin(np.fmax(steps, -1 / peak), 1 / peak)

    def _loss_sums(self, scores: Any, rows: slice = slice(None)) -> Array:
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
        deviation = np.sqrt(np.maximum(square - mean**2, 0.0) * self._bessel)
        errors, deviations = self._loss.error(deviance), self._loss.error(deviation)
        return np.fmin(errors, np.inf), np.fmin(deviations, np.inf)


class PackedScoring(LossScoring):
    """Boolean outputs, 64 rows to a word."""

    rows_per_value = 64

    def can_store(self, tree: Node) -> bool:
        return not tree.ops.translate(None, _OF_BITS)

    def read(self, vector: Array) -> Array:
        return bits.unpack(vector, self.n_rows).astype(np.float64)

    def write(self, vector: Array, outputs: Array) -> None:
        words = bits.pack(outputs)
        vector.view(np.uint64)[: len(words)] = words

    def store(self, program: Program, homes: Any, shift: int) -> Array:
        shares = bits.store_bits(program, self.space._packed, homes, shift) / self.n_rows
        if self.weights is not None:
            return np.empty((0, len(homes)))
        return np.array([shares, np.sqrt(shares * (1 - shares) * self._bessel)])
