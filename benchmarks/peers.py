"""CatBoost, XGBoost and Operon as their recorded scores have them, and InterpretML."""

import time
from typing import Any

import pandas as pd
from real_tables import Split
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

XGBOOST = {"n_estimators": 500, "learning_rate": 0.03, "max_depth": 4, "n_jobs": 1}
XGBOOST |= {"subsample": 0.7, "colsample_bytree": 0.8}


def labels_of(X: pd.DataFrame) -> list[str]:
    return X.select_dtypes(exclude="number").columns.tolist()


def encoder_for(X: pd.DataFrame) -> Any:
    labels = OneHotEncoder(handle_unknown="ignore", drop="if_binary", max_categories=100)
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    return make_column_transformer((labels, labels_of(X)), remainder=numbers, sparse_threshold=0)


def _seconds(model: Any, X: Any, y: Any) -> float:
    started = time.process_time()
    model.fit(X, y)
    return time.process_time() - started


def operon(seed: int | None = None) -> Any:
    from pyoperon.sklearn import SymbolicRegressor

    search = SymbolicRegressor(
        allowed_symbols="add,sub,mul,aq,sin,tanh,square,constant,variable",
        max_length=50,
        population_size=500,
        pool_size=500,
        optimizer_iterations=5,
        max_evaluations=500_000,
        max_time=10,
        n_threads=1,
        random_state=seed,
    )
    scaled = make_pipeline(StandardScaler(), search)
    return TransformedTargetRegressor(scaled, transformer=StandardScaler())


def catboost(split: Split) -> Any:
    """It reads the tables that `for_catboost` gives."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if split.task == "classification" else CatBoostRegressor
    labels = labels_of(split.X)
    return kind(thread_count=1, verbose=0, allow_writing_files=False, cat_features=labels)


def explainable_boosting(split: Split) -> Any:
    """InterpretML's, at its defaults but for one process."""
    from interpret import glassbox

    kind = "Classifier" if split.task == "classification" else "Regressor"
    return getattr(glassbox, f"ExplainableBoosting{kind}")(n_jobs=1)


def for_catboost(X: pd.DataFrame) -> pd.DataFrame:
    return X.fillna(dict.fromkeys(labels_of(X), ""))


def catboost_seconds(split: Split) -> float:
    return _seconds(catboost(split), for_catboost(split.X), split.y)


def xgboost_seconds(split: Split) -> float:
    from xgboost import XGBClassifier, XGBRegressor

    X = encoder_for(split.X).fit_transform(split.X)
    if split.task == "classification":
        return _seconds(XGBClassifier(**XGBOOST), X, pd.factorize(split.y)[0])
    return _seconds(XGBRegressor(**XGBOOST), X, split.y)
