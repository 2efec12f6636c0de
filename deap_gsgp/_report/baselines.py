"""What a constant, a linear model and gradient boosting say of held-back rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, QuantileRegressor, RidgeCV, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from .._core.model import Model
from .._core.primitives import Array
from .._data.arrays import some_rows
from .._data.losses import Loss, Quantile, Tweedie

BASELINES = "boosting", "linear", "constant"
_QUANTILE_ROWS = 5000  # a linear quantile regression is slow on more
_BOOSTED_LOSSES = "absolute_error", "quantile", "poisson", "gamma"


def baselines(
    model: Model, loss: Loss, train: Array, target: NDArray[Any], mass: Array, test: Array
) -> dict[str, Array]:
    """Each is fitted under the model's loss, to the encoded rows `train`. Classes are numbers."""
    is_regression, origin, unit = model.classes is None, 0.0, 1.0
    if is_regression:
        (level,) = loss.predictions(np.array(loss.best_constants(target, mass)))
        spread = np.abs(target - level).max() or 1.0
        origin, unit = (level, spread) if loss.keeps_units else (0.0, level)
        constant, target = np.full(len(test), level), (target - origin) / unit
    else:
        constant = np.tile(np.bincount(target, mass) / mass.sum(), (len(test), 1))

    def guesses(peer: Any, fitted: Any, held: Any, rows: Any = slice(None)) -> Array:
        # Even equal weights make boosting ten times slower.
        peer.fit(fitted[rows], target[rows], sample_weight=mass[rows] if np.ptp(mass) else None)
        return origin + unit * peer.predict(held) if is_regression else peer.predict_proba(held)

    rows = some_rows(len(target), _QUANTILE_ROWS if isinstance(loss, Quantile) else len(target))
    features = _linear_features(model)
    peer = _linear_model(loss, len(rows)) if is_regression else LogisticRegression(max_iter=1000)
    linear = guesses(peer, features.fit_transform(train), features.transform(test), rows)
    # Boosting would fail on a column of nothing but gaps.
    kept = np.flatnonzero(~np.isnan(train).all(axis=0))
    # Its threads spin, and on a busy machine take many times longer than one.
    with threadpool_limits(1, "openmp"):
        peer = _boosting(model, loss, kept, target)
        boosting = guesses(peer, train[:, kept], test[:, kept]) if len(kept) else constant
    return dict(zip(BASELINES, (boosting, linear, constant), strict=True))


def _boosting(model: Model, loss: Loss, places: Any, target: NDArray[Any]) -> Any:
    """At scikit-learn's defaults. It has no Tweedie loss, for which Poisson's stands in."""
    labelled = [bool(model.columns[place].levels) for place in places]
    settings: dict[str, Any] = {"categorical_features": labelled, "random_state": 0}
    if model.classes is not None:
        # Its own validation split needs two rows of each class.
        stops = "auto" if np.bincount(target).min() > 1 else False
        return HistGradientBoostingClassifier(early_stopping=stops, **settings)
    nearest = "poisson" if isinstance(loss, Tweedie) else "squared_error"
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
    )
