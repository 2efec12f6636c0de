"""The data that individuals are measured on, and their memoised outputs on it."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128

from .._core.graph import Node
from .._core.primitives import PRIMITIVES, Array
from .._data.arrays import Inputs, as_matrix, column_names, copy_inputs, copy_vector, copy_weights
from .._data.losses import SQUARED_ERROR, Loss
from .._engine import evaluation
from .._engine.interpreter import Against
from .._engine.resident import ResidentTable
from .._engine.samples import Sample, Trees
from .._engine.threads import check_n_jobs
from .._engine.vectors import error_moments, neighbour_errors
from .language import Language, language_of

_MATRIX_VALUES = 2**16
_TERM_CACHE_BYTES = 2**26
_UNWEIGHTED = np.empty(0)


class Memo(NamedTuple):
    """A model's outputs on a space's training rows and then its holdout rows, and its errors."""

    space: "Space"
    outputs: Array
    error: float
    deviation: float

    @property
    def semantics(self) -> Array:
        return self.outputs[: self.space.n_rows]

    @property
    def measures(self) -> dict[str, float]:
        """What the logbook records of this model."""
        measures = {"error": self.error, "deviation": self.deviation}
        if self.space.holdout is not None:
            held = self.outputs[self.space.n_rows :]
            measures["holdout_error"] = self.space.holdout.measure(held)[0]
        return measures


class Space:
    """Checked data under squared loss. `columns` has shape (inputs, rows)."""

    names: tuple[str, ...] | None = None
    _loss: Loss = SQUARED_ERROR
    _offset: Array | float = 0.0  # added to the semantics, it gives the scores

    def __init__(
        self,
        language: Language,
        inputs: Inputs,
        target: Array,
        weights: Array | None = None,
        holdout: "Space | None" = None,
        n_jobs: int | None = None,
    ) -> None:
        self._language, self.holdout, self.n_jobs = language, holdout, n_jobs
        self.columns, self.target = inputs.columns, target
        self.n_inputs, self.n_rows = inputs.columns.shape
        self.suits_float32 = inputs.suits_float32
        # Weights count as repeated rows. Scaled to a mean of one, their size cannot overflow.
        self.weights, self.repeats = None, float(self.n_rows)
        if weights is not None:
            relative = weights / weights.max()
            self.weights = relative / relative.mean()
            self.repeats = float(relative.sum()) * weights.max()
        self._bessel = 1 / (1 - 1 / self.repeats) if self.repeats > 1 else 1.0
        self._term_outputs: dict[Node, Array] = {}

    @property
    def language(self) -> Language:
        return self._language

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "_resident"}
        return kept | {"_term_outputs": {}}

    @cached_property
    def fingerprint(self) -> str:
        """Tells a resumed run whether it has the data that it began with."""
        content = xxh3_128(repr(self.columns.shape).encode())
        for array in (self.columns, self.target, self.weights):
            content.update(b"" if array is None else np.ascontiguousarray(array).data)
        content.update(self.holdout.fingerprint.encode() if self.holdout else b"")
        return content.hexdigest()

    @cached_property
    def _resident(self) -> ResidentTable | None:
        return ResidentTable(self.columns) if ResidentTable.can_hold(self.columns) else None

    def evaluate(self, node: Node) -> Array:
        outputs = evaluation.evaluate([node], self.columns, self.n_jobs)[0]
        return np.append(outputs, self.holdout.evaluate(node)) if self.holdout else outputs

    def evaluate_again(self, node: Node) -> Array:
        """`evaluate`, for the parts that deflation sums over and over; not to be written to."""
        outputs = self._term_outputs.pop(node, None)
        outputs = self._term_outputs[node] = self.evaluate(node) if outputs is None else outputs
        while len(self._term_outputs) * outputs.nbytes > _TERM_CACHE_BYTES:
            del self._term_outputs[next(iter(self._term_outputs))]
        return outputs

    def memoize(self, outputs: Array) -> Memo:
        outputs.setflags(write=False)
        return Memo(self, outputs, *self.measure(outputs[: self.n_rows]))

    def measure(self, semantics: Array) -> tuple[float, float]:
        """The error and the error deviation; what is not finite is the worst."""
        weights = _UNWEIGHTED if self.weights is None else self.weights
        square, variance = error_moments(self.target, semantics, weights)
        if not square < math.inf:
            return math.inf, math.inf
        return math.sqrt(square), math.sqrt(variance * self._bessel)

    def optimal_step(self, change: Array, memo: Memo, negligible: float) -> float:
        """The best step along one change vector that is already evaluated."""
        column = change[None, : self.n_rows]
        return self._best_steps(Trees.of_inputs(1), column, memo, negligible).item()

    def optimal_steps(self, sample: Sample, memo: Memo, negligible: float) -> Array:
        """The best step for each member; 0 where its root mean square is at most `negligible`."""
        return self._best_steps(sample, self.columns, memo, negligible)

    def _best_steps(self, sample: Sample, columns: Array, memo: Memo, negligible: float) -> Array:
        against = Against(np.zeros(len(sample)), self.target, memo.semantics, self.weights)
        along, energy, _ = self._sums(sample, columns, against, np.float64).T
        return usable_steps(along, energy, energy > negligible**2 * self.n_rows)

    def score(
        self, sample: Sample, memo: Memo, steps: Array, roughly: bool = False
    ) -> tuple[Array, Array]:
        """The error and deviation of `semantics + steps[k] * sample[k]` for each k.

        `roughly` allows float32 where the data survives it, which is enough to rank a sample.
        """
        # Near-equal errors would lose their deviation to rounding.
        rough = roughly and self.suits_float32 and memo.deviation > 0.01 * memo.error
        rough = rough and 1e-12 * memo.error < abs(steps.item(0)) < 1e12 * memo.error
        if memo.error == math.inf:  # adding a term cannot mend an output that is not finite
            return np.full(len(sample), math.inf), np.full(len(sample), math.inf)
        unit = memo.error or 1.0
        relative, scores = steps / unit, np.empty((2, len(sample)))
        against, sums = Against(relative, self.target, memo.semantics, self.weights, unit), None
        if rough and self._resident and isinstance(sample, Trees) and not sample.functions:
            sums = self._resident.score(sample, against)
        if sums is None:
            sums = self._sums(sample, self.columns, against, np.float32 if rough else np.float64)
        model = (float(self.n_rows), unit, memo.error, memo.deviation, self._bessel)
        if neighbour_errors(sums, relative, *model, scores) and rough:
            overflowed = np.flatnonzero(np.isinf(scores[0]))
            again = Trees.of([sample.node(index) for index in overflowed.tolist()], self.n_inputs)
            scores[:, overflowed] = self.score(again, memo, steps[overflowed])
        return scores[0], scores[1]

    def _sums(self, sample: Sample, columns: Array, against: Against, precision: Any) -> Array:
        if sample.program is not None:
            return evaluation.score(sample.program, columns, against, precision, self.n_jobs)
        given = Trees.of_inputs(len(sample))
        parts = blocks(sample, columns)
        return np.sum([self._sums(given, h, against.on(rows), precision) for h, rows in parts], 0)


def usable_steps(along: Array, curvature: Array, sizeable: Any) -> Array:
    with np.errstate(all="ignore"):
        steps = along / curvature
    return np.where(sizeable & np.isfinite(steps), steps, 0.0)


def blocks(sample: Sample, columns: Array) -> Iterator[tuple[Array, slice]]:
    """The sample's outputs, a bounded number of rows at a time."""
    length = max(64, _MATRIX_VALUES // len(sample))
    for start in range(0, columns.shape[1], length):
        rows = slice(start, start + length)
        yield sample.outputs(columns[:, rows]), rows


class SemanticSpace(Space):
    """The training data of a run, checked and copied once.

    :param pset: The primitive set, with one argument for each column of `X`.
    :param sample_weight: Counts as repeated rows. Rows of weight zero are dropped.
    :param holdout: `(X, y)` that are only watched: the logbook gets their `holdout_error`.
    :param n_jobs: Threads for large tables. The result does not depend on it.
    """

    def __init__(
        self,
        pset: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        holdout: tuple[Any, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        language = language_of(pset)
        check_n_jobs(n_jobs)
        self.pset, self.names = pset, column_names(X)
        n_rows, n_inputs = as_matrix(X).shape
        if n_inputs != language.n_inputs:
            raise ValueError(
                f"X has {n_inputs} columns, but the primitive set has {language.n_inputs} inputs."
            )
        target, weights = copy_vector(y, n_rows, "y"), copy_weights(sample_weight, n_rows)
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        if weights is not None and rows is not None:
            target, weights = target[rows], weights[rows]
        watched = None if holdout is None else self._watch(holdout, language, n_jobs)
        super().__init__(language, copy_inputs(X, rows, n_jobs), target, weights, watched, n_jobs)

    def _watch(self, holdout: Any, language: Language, n_jobs: int | None) -> Space:
        if not isinstance(holdout, tuple | list) or len(holdout) != 2:
            raise TypeError("holdout must be a pair (X, y).")
        check_same_columns(holdout[0], self.names, language.n_inputs, "The holdout's X")
        inputs = copy_inputs(holdout[0], what="the holdout's X")
        target = copy_vector(holdout[1], inputs.columns.shape[1], "The holdout's y")
        return Space(language, inputs, target, n_jobs=n_jobs)

    @property
    def language(self) -> Language:
        return language_of(self.pset)

    @property
    def compile_pset(self) -> Any:
        """A copy of the set in which `gp.compile` also finds what the operators add, such as σ."""
        extended = copy.copy(self.pset)
        spell = self.language.vocabulary.spell
        ours = {spell(op): primitive.numpy for op, primitive in PRIMITIVES.items()}
        extended.context = ours | self.pset.context
        return extended

    def __repr__(self) -> str:
        return f"<SemanticSpace of {self.n_rows} rows and {self.n_inputs} inputs>"


def check_same_columns(X: Any, names: tuple[str, ...] | None, count: int, what: str = "X") -> None:
    given, width = column_names(X), as_matrix(X, what).shape[1]
    if width != count:
        raise ValueError(f"{what} has {width} columns, but the model takes {count} inputs.")
    if names and given and names != given:
        got, wanted = next(pair for pair in zip(given, names, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"{what} has the column {got!r} where the training data had {wanted!r}: "
            "the columns must have the same names and order."
        )
