"""What a constant, a linear model and gradient boosting say of held-back rows."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, QuantileRegressor, RidgeCV, TweedieRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler, TargetEncoder
from threadpoolctl import threadpool_limits

from .._core.columns import COMMON_LABELS, Column
from .._core.primitives import Array
from .._data.arrays import some_rows
from .._data.dates import date_columns
from .._data.losses import Loss, Quantile, Tweedie
from .._engine.evaluation import evaluate
from .._model.model import Model
from .splits import Rows, Split, split_rows

BASELINES = "boosting", "linear", "constant"
_QUANTILE_ROWS = 5000  # a linear quantile regression is slow on more
_BOOSTED_LOSSES = "absolute_error", "quantile", "poisson", "gamma"
# Boosting's trees are counted in these stages, until its best count lies well behind it.
_TREES = 25, 100
_FEWEST_BOOSTED = 24
# On fewer rows one validation set is mostly noise, so there are folds.
_FEW_ROWS, _FOLDS = 2000, 3


class Training(NamedTuple):
    """Encoded rows. Classes are numbers, and `blocks` numbers the rows that must stay together."""

    X: Array
    y: NDArray[Any]
    weights: Array
    blocks: Rows

    def take(self, rows: Rows) -> "Training":
        return Training(self.X[rows], self.y[rows], self.weights[rows], self.blocks[rows])

    def fit(self, peer: Any) -> Any:
        # Even equal weights make boosting ten times slower.
        weights = self.weights / self.weights.mean() if np.ptp(self.weights) else None
        return peer.fit(self.X, self.y, sample_weight=weights)


def baselines(model: Model, loss: Loss, train: Training, test: Array) -> dict[str, Array]:
    """Each is fitted under the model's loss. Those that lack the rows for it are left out."""
    constant, origin, unit = _constant(model, loss, train, len(test)), 0.0, 1.0
    if len(train.y) < 2:
        return {"constant": constant}
    if model.classes is None:
        scale = np.abs(train.y - constant[0]).max() or 1.0
        origin, unit = (constant[0], scale) if loss.keeps_units else (0.0, constant[0])
        train = train._replace(y=(train.y - origin) / unit)

    model, train, test = _as_inputs(model, train, test)

    def guesses(peer: Any, held: Any) -> Array:
        return peer.predict_proba(held) if model.classes else origin + unit * peer.predict(held)

    rows = some_rows(len(train.y), _QUANTILE_ROWS if isinstance(loss, Quantile) else len(train.y))
    features = _linear_features(model)
    peer = LogisticRegression(max_iter=1000) if model.classes else _linear_model(loss, len(rows))
    train._replace(X=features.fit_transform(train.X)).take(rows).fit(peer)
    found = {"linear": guesses(peer, features.transform(test)), "constant": constant}
    if len(train.y) >= _FEWEST_BOOSTED:
        # Its threads spin, and on a busy machine take many times longer than one.
        with threadpool_limits(1, "openmp"):
            peer, kept = _boosting(model, loss, train)
            found["boosting"] = constant if peer is None else guesses(peer, test[:, kept])
    return found


def _as_inputs(model: Model, train: Training, test: Array) -> tuple[Model, Training, Array]:
    """With the calendar that the search has, and very many labels as their mean targets."""
    columns, both, count = list(model.columns), np.vstack([train.X, test]).T, len(train.y)
    inputs = list(both)
    for date in date_columns(columns, train.X.T):
        for kind, node in date.fields.items():
            is_amount = kind in ("season", "minute_of_day")
            columns.append(Column(kind) if is_amount else Column(kind, "category", levels=("",)))
            inputs += [*evaluate([node], both)]
    for place in (at for at, x in enumerate(model.columns) if len(x.levels) > COMMON_LABELS):
        inputs[place], *others = _mean_targets(both[place, :, None], train.y, bool(model.classes))
        inputs += others
        columns[place] = Column("mean")
        columns += [Column("mean")] * len(others)
    table = np.transpose(inputs)
    return replace(model, columns=tuple(columns)), train._replace(X=table[:count]), table[count:]


def _mean_targets(codes: Array, y: Any, are_classes: bool) -> Array:
    """Shrunken, and for each of the first rows, whose targets are `y`, from other rows alone."""
    if are_classes:
        y = y[:, None] == np.unique(y)[1:]
    means = np.empty((len(targets := np.reshape(y.T, (-1, len(y))) * 1.0), len(codes)))
    # No way to seed the folds of TargetEncoder.fit_transform suits every supported scikit-learn.
    pairs = [*KFold(5, shuffle=True, random_state=0).split(y)]
    for known, new in [*pairs, (np.arange(len(y)), np.arange(len(y), len(codes)))]:
        for own, target in zip(means, targets, strict=True):
            encoder = TargetEncoder(target_type="continuous").fit(codes[known], target[known])
            own[new] = encoder.transform(codes[new])[:, 0]
    return means


def _constant(model: Model, loss: Loss, train: Training, count: int) -> Array:
    if model.classes:
        return np.tile(np.bincount(train.y, train.weights) / train.weights.sum(), (count, 1))
    return np.repeat(loss.predictions(np.array(loss.best_constants(train.y, train.weights))), count)


def _boosting(model: Model, loss: Loss, train: Training) -> tuple[Any, Any]:
    """With the count of trees that validates best, or None if that is 0; and the columns it reads.

    scikit-learn's own early stopping would part copies and groups, refuses a class of one row,
    and keeps the trees that came after the best.
    """
    # Boosting would fail on nothing but zeros under a log link, and on an empty column.
    turns = [x for x in _validation(train, bool(model.classes)) if np.ptp(train.y[x.train])]
    is_empty = [np.isnan(train.X[turn.train]).all(axis=0) for turn in turns]
    if not turns or not len(kept := np.flatnonzero(~np.any(is_empty, axis=0))):
        return None, None
    train, peer = train._replace(X=train.X[:, kept]), _booster(model, loss, kept, len(train.y))
    trials = [(clone(peer), train.take(turn.train), train.take(turn.test)) for turn in turns]
    for count in _TREES:
        errors = sum(_staged_errors(model, loss, *trial, count) for trial in trials)
        if (best := int(np.nanargmin(errors))) <= count / 2:
            break
    return train.fit(peer.set_params(max_iter=best)) if best else None, kept


def _validation(train: Training, classes: bool) -> Sequence[Split]:
    groups = train.blocks if len(np.unique(train.blocks)) < len(train.y) else None
    folds = _FOLDS if len(train.y) < _FEW_ROWS else None
    for together in (groups, None):  # there may be too few groups
        with suppress(ValueError):
            split = split_rows(train.y, classes=classes, groups=together, seed=0, folds=folds)
            return split.turns or [split]
    return []


def _staged_errors(
    model: Model, loss: Loss, peer: Any, train: Training, held: Training, count: int
) -> Array:
    """With each count of trees from 0. The `peer` goes on from those that it has."""
    if model.classes:  # some may be missing here
        present, codes = np.unique(train.y, return_inverse=True)
        train, held = train._replace(y=codes), held._replace(y=present.searchsorted(held.y))
    train.fit(peer.set_params(max_iter=count, warm_start=True))
    stages = peer.staged_predict_proba(held.X) if model.classes else peer.staged_predict(held.X)
    stages = chain([_constant(model, loss, train, len(held.y))], stages)
    return np.array([error_of(loss, held.y, each, held.weights) for each in stages])


def error_of(loss: Loss, target: NDArray[Any], predicted: Array, weights: Array | None) -> float:
    """Of a value for each row, or a row of probabilities. Infinite if any is undefined."""
    if not np.isfinite(predicted).all():
        return math.inf
    return loss.measure(target, loss.scores_of(np.atleast_2d(predicted.T)), weights)


def _booster(model: Model, loss: Loss, places: Any, n_rows: int) -> Any:
    """It has no Tweedie loss, for which Poisson's or the gamma loss stands in."""
    settings: dict[str, Any] = {
        "categorical_features": [bool(model.columns[place].levels) for place in places],
        "early_stopping": False,
        "min_samples_leaf": min(20, n_rows // 8),
        # Without it, a leaf with one row of a rare class or event takes a huge step.
        "l2_regularization": 1.0,
        "random_state": 0,
    }
    if model.classes is not None:
        return HistGradientBoostingClassifier(**settings)
    nearest = "squared_error"
    if isinstance(loss, Tweedie):
        nearest = "poisson" if loss.level < 2 else "gamma"
    name = loss.name if loss.name in _BOOSTED_LOSSES else nearest
    level = loss.level if name == "quantile" else None
    return HistGradientBoostingRegressor(loss=name, quantile=level, **settings)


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
        sparse_threshold=0.1,  # a sparse ridge fit is less exact
    )
