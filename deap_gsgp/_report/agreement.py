"""How held-back rows agree with their predictions: AUC, calibration and deciles."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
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


def by_prediction(
    predicted: Array, actual: Any, weights: Array, counts: Any = 1, bins: int = 10
) -> pd.DataFrame:
    """The `rows`, `weight`, and `expected` and `observed` totals of bins of about equal size.

    Each has its `least` prediction. Equal ones stay in one bin, so there may be fewer. A row
    stands for its `counts`.
    """
    counts, ties = np.broadcast_to(counts, len(predicted)), np.unique(predicted, False, True)[1]
    sizes = np.bincount(ties, counts)
    places = ((sizes.cumsum() - sizes / 2) * bins // sizes.sum())[ties]
    totals = {"expected": weights * predicted, "observed": weights * actual}
    table = pd.DataFrame({"rows": counts, "weight": weights, **totals})
    least = pd.Series(predicted).groupby(places).min()
    return table.groupby(places).sum().assign(least=least).reset_index(drop=True)


def calibration(
    truth: NDArray[Any], chances: Array, weights: Array, positive: int | None, observations: Any
) -> pd.DataFrame:
    """Of the `positive` class's probability, or else of that of each row's likeliest class.

    Copies, which share a number in `observations`, count as one row with all their weight. `size`
    is Kish's effective count of rows.
    """
    _, firsts, same = np.unique(observations, True, True)
    truth, chances = truth[firsts], chances[firsts]
    masses: Any = np.bincount(same, weights)
    named = chances.argmax(axis=1) if positive is None else np.full(len(truth), positive)
    rows = chances[np.arange(len(truth)), named], truth == named
    bins = min(max(len(truth) // _ROWS_IN_A_BIN, 2), 10)
    table = by_prediction(*rows, masses, bins=bins)
    squares = by_prediction(*rows, (masses / masses.max()) ** 2, bins=bins)["weight"]
    return table.assign(size=(table["weight"] / masses.max()) ** 2 / squares)
