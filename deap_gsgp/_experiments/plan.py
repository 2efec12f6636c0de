"""Check an experiment's arguments and lay out its runs, before any of them starts."""

from collections.abc import Iterator, Mapping
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import indexable

from .datasets import load_dataset
from .functions import ToolboxFunction
from .worker import Measure, PlannedRun


def plan(datasets: Any, estimators: Any, splits: Any, measures: Any) -> list[PlannedRun]:
    """List the runs by data set, then estimator, then split."""
    measures = _checked_measures(measures)
    if isinstance(splits, Iterator):
        splits = list(splits)  # every data set needs them
    first = next(iter(signature(estimators).parameters), None) if callable(estimators) else None
    if first in ("X", "X_train"):
        raise TypeError('Give the function a name: estimators={"name": function}.')
    tasks = []
    for name, X, y in _checked_datasets(datasets):
        models = _checked_estimators(estimators(name, X, y) if callable(estimators) else estimators)
        if not models:
            continue
        # A function does not say what it is for, so it goes along with the estimators.
        known = [model for model in models.values() if not isinstance(model, ToolboxFunction)]
        stratify = bool(known) and all(map(is_classifier, known))
        pairs = _row_pairs(splits(name, X, y) if callable(splits) else splits, name, X, y, stratify)
        tasks += [
            PlannedRun(name, label, number, model, X, y, train, test, measures)
            for label, model in models.items()
            for number, (train, test) in enumerate(pairs)
        ]
    if not tasks:
        raise ValueError("Nothing to run: an experiment needs a data set and an estimator.")
    return tasks


def _checked_measures(measures: Any) -> list[Measure]:
    if isinstance(measures, Mapping):
        raise TypeError("measures must be a list; a function names the columns that it returns.")
    listed = [measures] if isinstance(measures, str) or callable(measures) else list(measures)
    for measure in listed:
        if not callable(measure) and measure not in ["score", "history", *get_scorer_names()]:
            raise ValueError(
                f"The measure {measure!r} is not a function, 'score', 'history' or one of "
                "sklearn.metrics.get_scorer_names()."
            )
    return listed


def _checked_datasets(datasets: Any) -> Iterator[tuple[str, Any, Any]]:
    if not isinstance(datasets, Mapping):
        names = [datasets] if isinstance(datasets, str) else list(datasets)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("datasets must be a list of names, or a dict from names to (X, y).")
        datasets = {name: load_dataset(name) for name in names}
    for name, pair in datasets.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"Data set {name!r} must be a pair (X, y).")
        try:
            X, y = indexable(*pair)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Data set {name!r} is not a table and its target: {error}") from error
        yield name, X, y


def _checked_estimators(estimators: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping):
        raise TypeError(
            "estimators must be a dict from names to estimators, or a function of (name, X, y) "
            "that returns one."
        )
    return {label: _checked_estimator(label, each) for label, each in estimators.items()}


def _checked_estimator(label: str, estimator: Any) -> Any:
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") or callable(estimator)):
        raise TypeError(
            f"{label!r} must be an instance of an estimator, or a function that runs a toolbox, "
            f"not {estimator!r}."
        )
    return clone(estimator) if hasattr(estimator, "fit") else ToolboxFunction.of(estimator, label)


def _row_pairs(splits: Any, name: str, X: Any, y: Any, stratify: bool) -> list[list[np.ndarray]]:
    if isinstance(splits, Integral):
        splits = (StratifiedKFold if stratify else KFold)(splits, shuffle=True, random_state=0)
    try:
        listed = splits.split(X, y) if hasattr(splits, "get_n_splits") else splits
        pairs = [[_rows(train, len(y)), _rows(test, len(y))] for train, test in listed]
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot split data set {name!r}: {error}. splits must be a number of folds, a "
            "scikit-learn splitter, or pairs of training and test row numbers."
        ) from error
    if not pairs:
        raise ValueError(f"There are no splits for data set {name!r}.")
    return pairs


def _rows(numbers: Any, count: int) -> np.ndarray:
    rows = np.asarray(numbers)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.size == 0:
        raise ValueError("one side of a split is not a list of row numbers")
    if rows.min() < 0 or rows.max() >= count:
        raise ValueError(f"a row number lies outside 0 to {count - 1}")
    return rows.astype(np.int64)
