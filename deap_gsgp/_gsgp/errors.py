"""An individual's errors, as DEAP's fitness values."""

import math
import warnings
from operator import mul
from typing import Any

import numpy as np
from deap import base

from .._core.primitives import Array
from .._data.losses import SQUARED_ERROR, LogLoss, Loss, SquaredError
from .individual import SemanticTree, check_whole, memo_of
from .memos import Memo
from .space import Space
from .vocabulary import REAL


def evalLoss(individual: SemanticTree, space: Space, rows: Any = None) -> tuple[float]:
    """Return `(error,)` by the space's loss; infinity if it is not finite.

    :param rows: By default all the training rows. "holdout" is the space's holdout, and row
        numbers, a mask or a slice are a batch of the training rows. All come from the memo.
    """
    memo = memo_of(individual, space)
    check_whole(space, individual)
    if rows is None:
        return (memo.error,)
    if _is_holdout(rows, space):
        return (memo.scores()[2],)
    return _measured(space._loss, memo, rows)


def evalRMSE(individual: SemanticTree, space: Space, rows: Any = None) -> tuple[float]:
    """Return `(RMSE,)`; infinity if an output is not finite. `rows` is as in `evalLoss`."""
    memo = memo_of(individual, space)
    if isinstance(space._loss, SquaredError):
        return (memo.error,) if rows is None else evalLoss(individual, space, rows)
    if not space._loss.keeps_units:
        outputs = f"Under {space._loss.name} the outputs are scores, which"
        outputs = outputs if space.domain == REAL else "Truth values and labels"
        raise ValueError(f"{outputs} have no RMSE: use evalLoss.")
    return _measured(SQUARED_ERROR, memo, rows)


def evalErrors(individual: SemanticTree, space: Space, rows: Any = None) -> tuple[float, ...]:
    """Return each row's absolute error, or else its loss, for a `CaseFitness` and lexicase.

    `rows` is as in `evalLoss`.
    """
    (target, outputs, weights), loss = _chosen(memo_of(individual, space), rows), space._loss
    check_whole(space, individual)
    with np.errstate(all="ignore"):
        if isinstance(loss, SquaredError):  # whose squares could overflow
            errors = np.abs(outputs - target)
        else:
            errors = loss.error(loss.deviances(target, outputs))
    fitness: Any = getattr(individual, "fitness", None)
    if type(fitness).__lt__ is base.Fitness.__lt__ and len(fitness.weights) == len(errors) > 1:
        warnings.warn(
            "base.Fitness orders these values by the first row alone, so HallOfFame, selBest and "
            "tournaments would pick the wrong individual. Create the fitness from gs.CaseFitness.",
            stacklevel=1,
        )
    cases = _Cases(np.fmin(errors, np.inf).tolist())
    cases.row_weights = weights
    return cases


class _Cases(tuple[float, ...]):
    """Errors that bring their rows' weights to a `CaseFitness`."""

    row_weights: Array | None


def _is_holdout(rows: Any, space: Space) -> bool:
    if not isinstance(rows, str):
        return False
    if rows != "holdout":
        raise ValueError(f'rows must be "holdout", row numbers, a mask or a slice, not {rows!r}.')
    if space.holdout is None:
        raise ValueError('rows="holdout" needs a SemanticSpace made with holdout=(X, y).')
    return True


def _chosen(memo: Memo, rows: Any) -> tuple[Array, Array, Array | None]:
    """The target, the outputs and the weights on those rows."""
    space = memo.space
    if _is_holdout(rows, space):
        return space.row_sets[1][0].target, memo.outputs_on(1), None
    at = slice(None) if rows is None else _places(rows, space)
    weights = None if space.weights is None else space.weights[at]
    return space.target[at], memo.semantics[at], weights


def _places(rows: Any, space: Space) -> Any:
    """Among the space's rows, which lack those of X that have no weight."""
    count = space.n_rows if space.kept is None else len(space.kept)
    if isinstance(rows, tuple) and any(map(np.ndim, rows)):
        raise TypeError('For other rows, give the space holdout=(X, y) and pass rows="holdout".')
    at = np.arange(*rows.indices(count)) if isinstance(rows, slice) else np.asarray(rows)
    if at.dtype == bool and at.shape == (count,):
        at = np.flatnonzero(at)
    if at.size and (at.ndim != 1 or at.dtype.kind not in "iu"):
        raise TypeError(f'rows must be "holdout", row numbers, a mask of {count} rows or a slice.')
    if at.size == count > 2 and 0 <= at.min() <= at.max() <= 1:
        raise TypeError("rows holds only 0 and 1. If it is a mask, pass it as truth values.")
    if at.size and not -count <= at.min() <= at.max() < count:
        raise ValueError(f"rows has a number outside the {count} training rows.")
    if at.size and space.kept is not None:
        at = (np.cumsum(space.kept) - 1)[at[space.kept[at]]]
    if not at.size:
        raise ValueError("rows chooses no row that has a weight.")
    return at


@np.errstate(all="ignore")
def _measured(loss: Loss, memo: Memo, rows: Any) -> tuple[float]:
    target, outputs, weights = _chosen(memo, rows)
    # For an estimator, log loss is measured on a score for each class.
    kind = Loss if isinstance(loss, LogLoss) else type(loss)
    error = kind.measure(loss, target, outputs[None], weights)
    return (math.inf if math.isnan(error) else error,)


class CaseFitness(base.Fitness):
    """A value for each row, for lexicase selection. Fitnesses are ordered by their mean.

    Use it in the place of `base.Fitness`. Lower is better unless you give `weights`, of which one
    serves for any number of rows.
    """

    weights: Any = (-1.0,)
    _values: tuple[float, ...] = ()
    #: The weighted values' mean, so higher is better.
    mean = -math.inf

    @property
    def values(self) -> tuple[float, ...]:
        return self._values  # lexicase reads it for every candidate and row

    @values.setter
    def values(self, values: Any) -> None:
        row_weights = getattr(values, "row_weights", None)
        weights, values = type(self).weights, tuple(values)
        if len(set(weights)) == 1:
            weights = (weights[0],) * len(values)
        if not values or len(values) != len(weights):
            raise ValueError(f"The fitness has {len(weights)} weights, but {len(values)} values.")
        self.weights, self._values = weights, values
        self.wvalues = tuple(map(mul, values, weights))
        mean = sum(self.wvalues) / len(values)
        if row_weights is not None:
            mean = float(np.average(self.wvalues, weights=row_weights))
        self.mean = -math.inf if math.isnan(mean) else mean

    @values.deleter
    def values(self) -> None:
        self.wvalues, self._values, self.mean = (), (), -math.inf

    def __lt__(self, other: Any) -> bool:
        return (self.mean, self.wvalues) < (other.mean, other.wvalues)

    def __le__(self, other: Any) -> bool:
        return (self.mean, self.wvalues) <= (other.mean, other.wvalues)

    def __deepcopy__(self, memo: dict[int, Any]) -> "CaseFitness":
        twin = type(self)()
        twin.__dict__.update(self.__dict__)
        return twin
