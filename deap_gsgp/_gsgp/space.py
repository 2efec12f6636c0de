"""The data that individuals are measured on, and their memoised outputs on it."""

import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_128

from .._core.checks import unknown_name
from .._core.columns import column_name
from .._core.graph import Node
from .._core.primitives import PRIMITIVES, Array
from .._data.arrays import (
    Inputs,
    as_matrix,
    check_aligned,
    column_names,
    copy_inputs,
    copy_vector,
    copy_weights,
    names_of,
)
from .._data.losses import (
    LOG_LOSS,
    REGRESSION_LOSSES,
    SQUARED_ERROR,
    Loss,
    SquaredError,
    regression_loss,
)
from .._engine import evaluation
from .._engine.resident import ResidentTable
from .._engine.samples import Sample, Trees
from .._engine.threads import check_n_jobs
from .fitness import LossScoring, SquaredScoring
from .language import Language, language_of

_TERM_CACHE_BYTES = 2**26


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
    """Checked data and its loss. `columns` has shape (inputs, rows)."""

    names: tuple[str, ...] | None = None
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
        self._loss = loss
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

    def with_offset(self, offset: Array | float) -> Self:
        """The same data with other fixed scores, such as those of the other classes."""
        shifted = copy.copy(self)
        shifted._offset = offset
        return shifted

    @property
    def _scoring(self) -> "SquaredScoring | LossScoring":
        return SquaredScoring(self) if isinstance(self._loss, SquaredError) else LossScoring(self)

    def measure(self, semantics: Array) -> tuple[float, float]:
        """The error and the error deviation; what is not finite is the worst."""
        scores = self._scoring.measure(semantics[None])
        return scores.item(0), scores.item(1)

    def optimal_step(
        self, change: Array, memo: Memo, negligible: float, multiplies: bool = False
    ) -> float:
        """The best step for one term that is already evaluated."""
        given, column = Trees.of_inputs(1, multiplies), change[None, : self.n_rows]
        return self._scoring.best_steps(given, column, memo, negligible).item()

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


class SemanticSpace(Space):
    """The training data of a run, checked and copied once.

    :param pset: The primitive set, with one argument for each column of `X`.
    :param sample_weight: Counts as repeated rows. Rows of weight zero are dropped.
    :param holdout: `(X, y)` that are only watched: the logbook gets their `holdout_error`.
    :param n_jobs: Threads for large tables. The result does not depend on it.
    :param loss: "log_loss" for two classes, or any loss of `SemanticRegressor`, with its
        `quantile` or `power`. An individual's outputs are then scores: the log odds of
        `classes[1]`, or under "poisson", "gamma" and "tweedie" the logarithm of the mean.
    """

    #: Under "log_loss", the two labels of y in sorted order.
    classes: Any = None

    def __init__(
        self,
        pset: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        holdout: tuple[Any, Any] | None = None,
        n_jobs: int | None = None,
        loss: str | None = None,
        quantile: float | None = None,
        power: float | None = None,
    ) -> None:
        language = language_of(pset)
        check_n_jobs(n_jobs)
        check_aligned(X, y=y, sample_weight=sample_weight)
        n_rows, n_inputs = as_matrix(X).shape
        is_labelled = column_names(X) or names_of(X) not in ((), _by_place(n_inputs))
        self.pset, self.names = pset, names_of(X) if is_labelled else None
        if n_inputs != language.n_inputs:
            raise ValueError(
                f"X has {n_inputs} columns, but the primitive set has {language.n_inputs} inputs."
            )
        self._loss = _named_loss(loss, {"quantile": quantile, "power": power})
        target, weights = self._target(y, n_rows, "y"), copy_weights(sample_weight, n_rows)
        rows = None if weights is None or weights.all() else np.flatnonzero(weights)
        if weights is not None and rows is not None:
            target, weights = target[rows], weights[rows]
        self._loss.check(target)
        watched = None if holdout is None else self._watch(holdout, language, n_jobs)
        inputs = copy_inputs(X, rows, n_jobs)
        super().__init__(language, inputs, target, weights, watched, n_jobs, self._loss)

    def _target(self, y: Any, n_rows: int, what: str) -> Array:
        if self._loss is not LOG_LOSS:
            return copy_vector(y, n_rows, what)
        from .._data.targets import two_classes  # pandas is slow to import

        self.classes, is_second = two_classes(y, self.classes, what)
        return copy_vector(is_second, n_rows, what)

    def _watch(self, holdout: Any, language: Language, n_jobs: int | None) -> Space:
        if not isinstance(holdout, tuple | list) or len(holdout) != 2:
            raise TypeError("holdout must be a pair (X, y).")
        check_same_columns(holdout[0], self.names, language.n_inputs, "The holdout's X")
        check_aligned(holdout[0], y=holdout[1])
        inputs = copy_inputs(holdout[0], what="the holdout's X")
        target = self._target(holdout[1], inputs.columns.shape[1], "The holdout's y")
        self._loss.check(np.append(target, 1.0))  # a few rows may well hold no event
        return Space(language, inputs, target, n_jobs=n_jobs, loss=self._loss)

    @cached_property
    def fingerprint(self) -> str:
        loss, data = self._loss, super().fingerprint
        return data if isinstance(loss, SquaredError) else f"{data} {loss.name} {loss.level}"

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


def _named_loss(name: Any, settings: dict[str, Any]) -> Loss:
    names = [*REGRESSION_LOSSES, LOG_LOSS.name]
    if name is not None and (not isinstance(name, str) or name not in names):
        raise unknown_name("loss", name, names)
    if name != LOG_LOSS.name:
        return regression_loss(name, settings)
    if given := [key for key, level in settings.items() if level is not None]:
        raise ValueError(f'{given[0]} is for a regression, but the loss is "{name}".')
    return LOG_LOSS


def _by_place(count: int) -> tuple[str, ...]:
    return tuple(map(column_name, range(count)))


def check_same_columns(X: Any, names: tuple[str, ...] | None, count: int, what: str = "X") -> None:
    given, width = names_of(X), as_matrix(X, what).shape[1]
    if width != count:
        raise ValueError(f"{what} has {width} columns, but the model takes {count} inputs.")
    if given and not names and set(given) == set(_by_place(count)):
        names = _by_place(count)
    if names and given and names != given:
        got, wanted = next(pair for pair in zip(given, names, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"{what} has the column {got!r} where the training data had {wanted!r}: "
            "the columns must have the same names and order."
        )
