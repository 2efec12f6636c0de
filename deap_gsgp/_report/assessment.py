"""How far to trust an estimator: its error on held-back rows, beside two baselines."""

import copy
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, QuantileRegressor, RidgeCV, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from .._core.model import Model
from .._core.primitives import Array
from .._data.arrays import some_rows
from .._data.encoding import UnseenGapWarning
from .._data.losses import Loss, Quantile, Tweedie
from .._export.views import PlainView, plainest_view
from .._search.uncertainty import intervals
from .._sklearn.sizes import written
from .certainty import LEVEL
from .effects import predictions

Rows = NDArray[np.intp]

# One row in this many is held back.
_ONE_IN = 4
_QUANTILE_ROWS = 5000  # a linear quantile regression is slow on more
READABLE_LENGTH = 25
# A quarter of fewer rows says too little, and a fit to the rest is unlike one to all.
FEWEST_TO_SPLIT = 24


@dataclass(frozen=True)
class Split:
    """Row numbers; `description` says how the held-back ones were chosen.

    If they were held back `in_turn`, each was judged by a fit to all the other rows.
    """

    train: Rows
    test: Rows
    description: str
    notices: tuple[str, ...] = ()
    in_turn: bool = False


class Short(NamedTuple):
    """An estimator that holds a plain formula or a law, and the held-back error of its like."""

    estimator: Any
    length: int
    test_error: float
    is_the_model: bool


def _at_readable_length(estimator: Any) -> Any:
    try:
        return estimator.at_length(READABLE_LENGTH) if hasattr(estimator, "at_length") else None
    except ValueError:  # it was interrupted before it had one
        return None


@dataclass(frozen=True)
class Assessment:
    """Errors on the held-back rows, by `metric`, of models fitted on the others.

    `trial` is that estimator, and `actual` and `predicted` belong to the held-back rows, as do a
    classifier's `probabilities`. `front` is the trial's `front_` with a `test_error` column.
    `short_error` is that of its best plain formula of a readable length, or NaN if it has none.
    A formula that is undefined on a held-back row has an infinite error, and with no such rows
    every error is NaN. `coverage` is the share of them within their intervals, or NaN.
    """

    split: Split
    metric: str
    test_error: float
    constant_error: float
    linear_error: float
    trial: Any
    actual: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Array | None
    front: pd.DataFrame | None
    short_error: float
    coverage: float

    @property
    def accuracy(self) -> float:
        return float((self.actual == self.predicted).mean())

    def short(self, estimator: Any) -> Short | None:
        """The plain formula to show for a model: itself if it is one. None if it has none."""
        if not hasattr(estimator, "at_length") or estimator.model_.is_template:
            return None
        state = estimator._fitted
        if state.candidates[state.chosen].is_plain:
            length = written(estimator.model_).length
            limit = estimator.max_length or max(length, READABLE_LENGTH)
            return Short(
                copy.copy(estimator).set_params(max_length=limit), length, self.test_error, True
            )
        if not (short := _at_readable_length(estimator)):
            return None
        return Short(short, written(short.model_).length, self.short_error, False)

    def plain_view(self, estimator: Any, X: Any) -> PlainView:
        """The plainest view whose distance from the model is small beside the model's error."""
        error = self.test_error if math.isfinite(self.test_error) else self.constant_error
        negligible, columns = 0.02 * error + 1e-9 * self.constant_error, encoded_rows(estimator, X)
        if math.isnan(negligible):
            negligible = 1e-4 * float(np.ptp(predictions(estimator.model_, columns)))
        return plainest_view(estimator.model_, columns, negligible)


def split_rows(
    y: Any,
    *,
    classes: bool = False,
    groups: Any = None,
    times: Any = None,
    kinds: Any = None,
    seed: int | None = None,
) -> Split:
    """Hold back about a quarter of the rows: whole groups, the latest, or else random ones.

    Random rows are drawn evenly from the classes, and each class keeps a row for training. A
    held-back class that training lacks is left out of the test with a notice, because its log
    loss would be infinite for every model. The rows' `kinds`, from 0, are spread like classes.
    """
    if groups is not None and times is not None:
        raise ValueError("Hold back rows by groups or by times, not by both.")
    target, rng = np.ravel(y), np.random.default_rng(seed)
    labels = pd.factorize(target)[0] if classes else np.zeros(len(target), dtype=np.intp)
    if groups is not None:
        held, how = _whole_groups(_keys(groups, "group", len(target)), rng), "in whole groups"
    elif times is not None:
        held, how = _latest(_keys(times, "time", len(target))), "the latest"
    else:
        held, how = _at_random(labels if kinds is None else kinds, rng), "at random"
    known = np.isin(labels, labels[~held])
    train, test = np.flatnonzero(~held), np.flatnonzero(held & known)
    if len(train) < 2 or not len(test):
        raise ValueError(f"Too few rows ({len(held)}) or kinds of row to hold some back ({how}).")
    if classes and np.ptp(labels[~held]) == 0:
        raise ValueError(f"With rows held back ({how}), training has only one class.")
    notices = tuple(
        f"The class {str(label)!r} occurs only among the held-back rows, so its {count} row(s) "
        "do not count in the errors."
        for label, count in pd.Series(target[~known]).value_counts().items()
    )
    return Split(train, test, how, notices)


def _keys(column: Any, what: str, count: int) -> NDArray[np.intp]:
    """Each row's rank among the column's distinct values."""
    if len(column) != count:
        raise ValueError(f"There are {count} rows but {len(column)} {what} values.")
    values = pd.Series(column)
    if what == "time" and values.dtype.kind not in "iufMm":
        raise ValueError("The time column must hold dates or numbers, not text.")
    if values.isna().any():
        raise ValueError(f"The {what} column lacks a value in {values.isna().sum()} row(s).")
    keys, distinct = pd.factorize(values, sort=what == "time")
    if len(distinct) < 2:
        raise ValueError(f"The {what} column needs at least two different values.")
    return keys


def _at_random(labels: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    order = np.lexsort((rng.random(len(labels)), labels))
    first_of_class = np.diff(labels[order], prepend=-1) != 0
    spare = order[~first_of_class]
    count = min(len(spare), max(1, round(len(labels) / _ONE_IN)))
    held = np.zeros(len(labels), dtype=bool)
    held[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(int)]] = True
    return held


def _latest(keys: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The rows past the boundary between two keys that leaves nearest to a quarter of them."""
    later = len(keys) - np.cumsum(np.bincount(keys))[:-1]
    return keys > np.argmin(np.abs(later - len(keys) / _ONE_IN))


def _whole_groups(keys: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    places = rng.permutation(keys.max() + 1)
    # The largest group comes first and so stays, or it could leave next to nothing to train on.
    places[np.bincount(keys).argmax()] = -1
    return _latest(places[keys] + 1)


def take(table: Any, rows: Rows) -> Any:
    return table.iloc[rows] if hasattr(table, "iloc") else np.asarray(table)[rows]


def encoded_rows(estimator: Any, X: Any) -> Array:
    """A column's only gaps may lie in held-back rows, which says nothing of the final model."""
    with warnings.catch_warnings(action="ignore", category=UnseenGapWarning):
        return estimator._columns(X)


def left_out(count: int, rows: Rows) -> Split:
    """Each of these rows is held back in turn. There may be none."""
    return Split(np.arange(count), rows, "one at a time", in_turn=True)


def _outputs(model: Model, columns: Array) -> Array:
    rows = predictions(model, columns)
    return rows[0] if model.classes is None else rows.T


class _Guesses(NamedTuple):
    """What each model says of the held-back rows. `short` is None if there is no such formula."""

    own: Array
    constant: Array
    linear: Array
    bounds: Array
    short: Array | None


def _guess(trial: Any, X: Any, values: NDArray[Any], weights: Array, split: Split) -> _Guesses:
    model, state, columns = trial.model_, trial._fitted, encoded_rows(trial, X)
    held, short = columns[:, split.test], _at_readable_length(trial)
    weights = weights / weights[split.train].mean()
    baselines = _baselines(model, state.frame.loss, columns.T, values, weights, split)
    bounds = intervals(state, held, LEVEL)
    return _Guesses(
        _outputs(model, held), *baselines, bounds, short and _outputs(short.model_, held)
    )


def _guess_in_turn(
    fits: Sequence[Any], X: Any, values: NDArray[Any], weights: Array, split: Split
) -> _Guesses:
    each = [
        _guess(fit, X, values, weights, Split(np.delete(split.train, row), np.array([row]), ""))
        for fit, row in zip(fits, split.test, strict=True)
    ]
    if not each:
        return _Guesses(np.empty(0), np.empty(0), np.empty(0), np.empty((0, 2)), None)
    *parts, shorts = zip(*each, strict=True)
    short = None if any(x is None for x in shorts) else np.concatenate(shorts)
    return _Guesses._make([*map(np.concatenate, parts), short])


def measure(
    trial: Any, X: Any, y: Any, split: Split, sample_weight: Any = None, fits: Sequence[Any] = ()
) -> Assessment:
    """Assess an estimator that was fitted on the split's training rows.

    If rows were held back in turn, `fits` has an estimator that was fitted without each.
    """
    model, target, loss = trial.model_, np.ravel(y), trial._fitted.frame.loss
    weights = np.ones(len(target)) if sample_weight is None else np.asarray(sample_weight, float)
    is_regression = model.classes is None
    values = target.astype(float) if is_regression else pd.Index(model.classes).get_indexer(target)
    given, actual = (X, values, weights, split), values[split.test]
    guesses = _guess_in_turn(fits, *given) if split.in_turn else _guess(trial, *given)

    def error(predicted: Array | None) -> float:
        if predicted is None or not len(predicted):
            return math.nan
        if not np.isfinite(predicted).all():
            return math.inf
        scores = loss.scores_of(np.atleast_2d(predicted.T))
        return loss.measure(actual, scores, weights[split.test] / weights[split.train].mean())

    front, own, (low, high) = None, guesses.own, guesses.bounds.T
    if hasattr(trial, "at_length") and not (split.in_turn or model.is_template):
        front, held = trial._front(), encoded_rows(trial, X)[:, split.test]
        front["test_error"] = [error(_outputs(x.model, held)) for x in front.pop("member")]
    is_within = (low <= actual) & (actual <= high)
    return Assessment(
        split=split,
        metric=loss.metric,
        test_error=error(own),
        constant_error=error(guesses.constant),
        linear_error=error(guesses.linear),
        trial=trial,
        actual=target[split.test],
        predicted=own if is_regression else trial.classes_[own.argmax(axis=1)],
        probabilities=None if is_regression else own,
        front=front,
        short_error=error(guesses.short),
        coverage=float(is_within.mean()) if np.isfinite(low).any() else math.nan,
    )


def _baselines(
    model: Model, loss: Loss, encoded: Array, values: NDArray[Any], weights: Array, split: Split
) -> tuple[Array, Array]:
    """What the best constant, and a linear model under the same loss, say of the held-back rows."""
    target, mass = values[split.train], weights[split.train]
    features = _linear_features(model)
    train = features.fit_transform(encoded[split.train])
    test = features.transform(encoded[split.test])
    if model.classes is not None:
        logistic = LogisticRegression(max_iter=1000).fit(train, target, sample_weight=mass)
        constant = np.tile(np.bincount(target, mass) / mass.sum(), (len(split.test), 1))
        return constant, logistic.predict_proba(test)
    (level,) = loss.predictions(np.array(loss.best_constants(target, mass)))
    origin, unit = (
        (level, np.abs(target - level).max() or 1.0) if loss.keeps_units else (0.0, level)
    )
    rows = some_rows(len(target), _QUANTILE_ROWS if isinstance(loss, Quantile) else len(target))
    linear = _linear_model(loss, len(rows))
    linear.fit(train[rows], (target[rows] - origin) / unit, sample_weight=mass[rows])
    return np.full(len(split.test), level), origin + unit * linear.predict(test)


def _linear_model(loss: Loss, n_rows: int) -> Any:
    if isinstance(loss, Quantile):
        return QuantileRegressor(quantile=loss.level, alpha=0.1 / n_rows)
    if isinstance(loss, Tweedie):
        return TweedieRegressor(power=loss.level, link="log", alpha=10 / n_rows, max_iter=1000)
    return RidgeCV(np.logspace(-6, 4, 11))


def _linear_features(model: Model) -> ColumnTransformer:
    def places(*kinds: str) -> list[int]:
        return [place for place, column in enumerate(model.columns) if column.kind in kinds]

    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    # Scaling by the largest value first keeps the variance of huge numbers finite.
    numbers = make_pipeline(imputer, MaxAbsScaler(), StandardScaler())
    return make_column_transformer(
        (numbers, places("number", "boolean", "date")),
        (OneHotEncoder(handle_unknown="ignore"), places("category")),
    )
