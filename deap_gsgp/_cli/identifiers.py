"""Columns that name who or what a row is about, and the error for those that training lacked."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .._core.columns import level_label
from .._core.substitution import used_inputs
from .._data.describing import FEW_LEVELS
from .._report.assessment import NewGroups, encoded_rows, outputs_of, target_values
from .._report.baselines import error_of
from .._report.splits import split_rows
from .._settings import ROWS
from .._tables.messages import Notify, quote

_SERIAL_NAME = re.compile(
    r"(?i:(?:^|[_ .])id|^(?:row|index|no\.?|nr\.?|#|unnamed: 0))$|[a-z]I[dD]$"
)
_MANY_LABELS, _AMPLE_LABELS = 25, 200


def without_serials(X: pd.DataFrame, notify: Notify) -> pd.DataFrame:
    """Whole numbers under an identifier's name are left out, or if they repeat are labels."""
    for name in filter(_SERIAL_NAME.search, X.columns):
        values = X[name]
        if values.dtype != float or (values.dropna() % 1).any() or values.nunique() <= FEW_LEVELS:
            continue
        said = "its name and values look like an identifier"
        if values.is_unique and X.shape[1] > 1:
            notify(f"Column {quote(name)} is left out: {said}. Rename it to keep it.")
            X = X.drop(columns=name)
        elif 2 * values.nunique() <= len(values):
            notify(
                f"Column {quote(name)} is read as labels: {said}. Rename it to keep it a number."
            )
            X = X.assign(**{name: values.map(level_label, na_action="ignore").astype("category")})
    return X


def repeated_identifier(estimator: Any) -> str | None:
    """The column of most labels that the model reads, if they are many or it is named like one."""
    model = estimator.model_
    read = (model.columns[at] for at in used_inputs(model.outputs))
    sizes = {
        x.name: len(x.levels)
        for x in read
        if len(x.levels) > (FEW_LEVELS if _SERIAL_NAME.search(x.name) else _MANY_LABELS)
    }
    return None if model.is_template else max(sizes, key=sizes.__getitem__, default=None)


def on_new_groups(
    name: str, X: pd.DataFrame, y: pd.Series, weights: Any, fitted: Callable[[Any], Any], seed: Any
) -> NewGroups:
    """`fitted` gives an estimator for the rows at some places."""
    groups = pd.factorize(X[name], use_na_sentinel=False)[0]
    # A quarter of a few labels says little, so a small table holds back each quarter in turn.
    is_small = groups.max() < _AMPLE_LABELS and len(y) <= ROWS.table
    split = split_rows(y, groups=groups, seed=seed, folds=4 if is_small else None)
    places, targets, predicted = [], [], []
    for turn in split.turns or [split]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fit = fitted(turn.train)
        model, target = fit.model_, target_values(fit.model_, y)
        if model.classes is not None and len(model.classes) < y.nunique():
            raise ValueError("A class lies within the held-back labels.")
        places.append(turn.test)
        targets.append(target[turn.test])
        predicted.append(outputs_of(model, encoded_rows(fit, X.iloc[turn.test])))
    rows, target, outputs = map(np.concatenate, (places, targets, predicted))
    own = None if weights is None else weights[rows]
    error = error_of(fit._fitted.frame.loss, target, outputs, own)
    return NewGroups(name, len(np.unique(groups[rows])), error)
