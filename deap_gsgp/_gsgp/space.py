"""The data that individuals are measured on."""

import copy
import threading
from collections import deque
from functools import cached_property
from typing import Any, Self

import numpy as np
from xxhash import xxh3_128

from .._core.graph import Node
from .._core.primitives import Array
from .._data.arrays import Inputs
from .._data.losses import SQUARED_ERROR, Loss, SquaredError
from .._engine import evaluation
from .._engine.bits import Words, packed_table
from .._engine.resident import ResidentTable
from .._engine.samples import Sample, Trees
from .._engine.vectors import LANES
from .fitness import LossScoring, PackedScoring, Scoring, SquaredScoring
from .language import Language
from .memos import Lease, Memo, most_vectors

_NOT_COPIED = "_resident", "_packed", "places", "lock", "pending", "parts", "idle"
_MOST_LOOKED_UP = 2**23  # values, each of which becomes a Python object


class Space:
    """Checked data and its loss. `columns` has shape (inputs, rows).

    `pending` holds the memos that wait to be worked out, `parts` those kept for deflation, and
    `idle` the vectors of dead ones.
    """

    names: tuple[str, ...] | None = None
    #: Whether each row of the user's X is here, unless all are.
    kept: Any = None
    #: For rules, the codes of the labels in each column and last in y.
    codes: Any = None
    deflates = False  # whether an individual has been rebuilt from its parts here
    _offset: Array | float = 0.0  # added to the semantics, it gives the scores

    def __init__(
        self,
        language: Language,
        inputs: Inputs,
        target: Array,
        weights: Array | None = None,
        holdout: "Space | None" = None,
        n_jobs: int | None = None,
        loss: Loss = SQUARED_ERROR,
    ) -> None:
        self._loss, self.domain = loss, language.domain
        self._language, self.holdout, self.n_jobs = language, holdout, n_jobs
        self.columns, self.target = inputs.columns, np.ascontiguousarray(target, np.float64)
        self.n_inputs, self.n_rows = inputs.columns.shape
        self.suits_float32 = inputs.suits_float32
        # Weights count as repeated rows. Scaled to a mean of one, their size cannot overflow.
        self.weights, self.repeats = None, float(self.n_rows)
        if weights is not None:
            relative = weights / weights.max()
            self.weights = relative / relative.mean()
            self.repeats = float(relative.sum()) * weights.max()
        self._bessel = 1 / (1 - 1 / self.repeats) if self.repeats > 1 else 1.0
        self._kind: type[Scoring] = PackedScoring if language.is_packed else LossScoring
        if isinstance(loss, SquaredError):
            self._kind = SquaredScoring
        # The values that these rows take in a memo's vector, in whole cache lines.
        self.width = -(-self.n_rows // (self._kind.rows_per_value * LANES)) * LANES
        self.vector_length = self.width + (holdout.width if holdout else 0) + LANES
        self.most_vectors = most_vectors(self.vector_length)
        self.__setstate__({})

    @property
    def language(self) -> Language:
        return self._language

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _NOT_COPIED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.lock, self.pending, self.parts = threading.Lock(), list[Any](), dict[Node, Memo]()
        self.idle: deque[Lease] = deque(maxlen=self.most_vectors)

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

    @cached_property
    def _packed(self) -> Words:
        return packed_table(self.columns, self.target)

    @cached_property
    def places(self) -> dict[tuple[Any, ...], int]:
        """That of each row, as its user would write it, among the training rows and the holdout."""
        if self.columns.size > _MOST_LOOKED_UP:
            return {}
        columns = np.hstack([rows.columns for rows, _ in self.row_sets]).tolist()
        if labels := self.language.vocabulary.labels:
            pairs = zip(labels.known, columns, strict=False)
            columns = [[known[int(x)] if x >= 0 else None for x in own] for known, own in pairs]
        return {row: place for place, row in enumerate(zip(*columns, strict=True))}

    @property
    def row_sets(self) -> list[tuple["Space", int]]:
        """The training rows and the holdout, each with its place in a memo's vector."""
        return [(self, 0), (self.holdout, self.width)] if self.holdout else [(self, 0)]

    def evaluate(self, node: Node) -> list[Array]:
        """On each of the `row_sets`."""
        return [evaluation.evaluate([node], x.columns, self.n_jobs)[0] for x, _ in self.row_sets]

    def memoize(self, outputs: Array) -> Memo:
        return Memo.of(self, outputs)

    def with_offset(self, offset: Array | float) -> Self:
        """The same data with other fixed scores, such as those of the other classes."""
        shifted = copy.copy(self)
        shifted._offset = offset
        return shifted

    @property
    def _scoring(self) -> Scoring:
        return self._kind(self)

    def optimal_step(
        self, change: Array, memo: Memo, negligible: float, multiplies: bool = False
    ) -> float:
        """The best step for one term that is already evaluated."""
        if isinstance(scoring := self._scoring, SquaredScoring):
            return scoring.best_step(change, memo.semantics, negligible, multiplies)
        given = Trees.of_inputs(1, multiplies)
        return scoring.best_steps(given, change[None], memo, negligible).item()

    def optimal_steps(self, sample: Sample, memo: Memo, negligible: float) -> Array:
        """The best step for each member; 0 where its root mean square is at most `negligible`."""
        return self._scoring.best_steps(sample, self.columns, memo, negligible)

    def score(
        self, sample: Sample, memo: Memo, steps: Array, roughly: bool = False
    ) -> tuple[Array, Array]:
        """The error and deviation of the model mutated by `sample[k]` and `steps[k]`, for each k.

        `roughly` allows float32 where the data survives it, which is enough to rank a sample.
        """
        return self._scoring.score(sample, memo, steps, roughly)
