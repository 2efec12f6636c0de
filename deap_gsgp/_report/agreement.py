"""How held-back rows agree with their predictions: AUC, calibration and deciles."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from .._core.primitives import Array

_ROWS_IN_A_BIN = 10


def auc(truth: NDArray[Any], chances: Array, weights: Array, positive: int | None) -> float:
    """Of the `positive` class against the rest, or else the mean over the classes that occur."""
    present = np.unique(truth)
    wanted = present if positive is None else [positive]
    if len(present) < 2 or wanted[0] not in present or not np.isfinite(chances).all():
        return math.nan
    each = [roc_auc_score(truth == k, chances[:, k], sample_weight=weights) for k in wanted]
    return float(np.mean(each))


def by_prediction(predicted: Array, actual: Any, weights: Array, bins: int = 10) -> pd.DataFrame:
    """The `rows`, `weight`, and `expected` and `observed` totals of bins of about equal size.

    Equal predictions stay in one bin, so there may be fewer.
    """
    places = (rankdata(predicted) - 0.5) * bins // len(predicted)
    totals = {"expected": weights * predicted, "observed": weights * actual}
    table = pd.DataFrame({"rows": 1, "weight": weights, **totals})
    return table.groupby(places).sum().reset_index(drop=True)


def calibration(
    truth: NDArray[Any], chances: Array, weights: Array, positive: int | None
) -> pd.DataFrame:
    """Of the `positive` class's probability, or else of that of each row's likeliest class."""
    named = chances.argmax(axis=1) if positive is None else np.full(len(truth), positive)
    bins = min(max(len(truth) // _ROWS_IN_A_BIN, 2), 10)
    return by_prediction(chances[np.arange(len(truth)), named], truth == named, weights, bins)
